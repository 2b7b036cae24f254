package commands

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/operator"
	"bailinghub/core/words"
)

func statusCommand() *command {
	return &command{
		name: "status", summary: "List everything that needs a person, with the command for each", example: "bailinghub status --check",
		about: "Reads local records only. As text it shows the first few of each kind; JSON always has everything.", run: runStatus,
		flags: []cli.Flag{boolFlag("check", "exit 8 if there is anything"), boolFlag("all", "show every item as text too")},
	}
}

func runStatus(s *step) (result, error) {
	items, err := s.client.Status(s.ctx)
	if err != nil {
		return result{}, err
	}
	if len(items) > 0 && s.flags.Bool("check") {
		err = fault.NeedsAttention.New("found %s", words.Count(len(items), "open item"))
	}
	return result{
		document: map[string]any{"ok": len(items) == 0, "items": items},
		text:     func(out *screen) { writeItems(out, items, s.flags.Bool("all")) },
	}, err
}

// itemsShown is how many items of one kind fit a screen beside the other kinds.
const itemsShown = 3

// writeItems ends with the totals, since that is what stays on the screen.
func writeItems(out *screen, items []operator.Item, all bool) {
	if items == nil {
		out.line("Nothing needs attention.")
		return
	}
	var totals []string
	for len(items) > 0 {
		kind, n := items[0].Kind, 0
		for n < len(items) && items[n].Kind == kind {
			n++
		}
		writeKind(out, kind, items[:n], all)
		totals = append(totals, fmt.Sprintf("%s (%d)", inWords(kind), n))
		items = items[n:]
	}
	writeWrapped(out, "In all: ", strings.Join(totals, ", ")+".")
}

func writeKind(out *screen, kind string, items []operator.Item, all bool) {
	many := len(items) > itemsShown
	listed := items
	if many && !all {
		listed = items[:itemsShown]
	}
	out.line("%s (%d)", strings.ToUpper(inWords(kind)), len(items))
	for _, item := range listed {
		writeItem(out, item)
	}
	if more := len(items) - len(listed); more > 0 {
		out.line("  … and %d more, which `bailinghub status --all` lists.", more)
	}
	sweeps := map[string]string{
		"undelivered": "sync --all", "approval": "invocation resume --all", "blocked_scope": "scope restore --all", "undeliverable": "sync --all --retry-refused",
	}
	if many && sweeps[kind] != "" {
		out.line("  For all at once:\n    bailinghub %s", sweeps[kind])
		if kind == "blocked_scope" || kind == "undeliverable" {
			out.line("    # or, to write off those that stay stuck:\n    bailinghub conversation abandon --all")
		}
	}
	out.line("")
}

func writeItem(out *screen, item operator.Item) {
	summary := item.Summary
	if !item.Since.IsZero() {
		summary += " (" + words.Relative(item.Since) + ")"
	}
	writeWrapped(out, "  ", clipped(cmp.Or(item.Conversation, item.Connection), idCells)+": "+summary)
	out.line("    %s", advise(item.Command))
	if !item.Otherwise.Command.IsZero() {
		out.line("    # or, if %s:\n    %s", item.Otherwise.If, advise(item.Otherwise.Command))
	}
}
