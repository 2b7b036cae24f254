package commands

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/operator"
	"bailinghub/core/text"
	"bailinghub/core/words"
)

func statusCommand() *command {
	return &command{
		name: "status", summary: "List everything that needs a person, with the command for each",
		about:   "Reads local records only, unless --live. As text it shows the first few of each kind; JSON always has everything.",
		example: "bailinghub status --check\nbailinghub status --live --format prometheus", run: runStatus,
		flags: []cli.Flag{
			boolFlag("check", "exit 8 if there is anything"), boolFlag("all", "show every item as text too"),
			boolFlag("live", "also ask the Hub about each login"), stringFlag("format", "print metrics for `prometheus`"),
		},
	}
}

func runStatus(s *step) (result, error) {
	format, err := s.ownFormat("prometheus")
	if err != nil {
		return result{}, err
	}
	status, err := s.client.Status(s.ctx, s.flags.Bool("live"))
	if err == nil && !status.OK && s.flags.Bool("check") {
		err = fault.NeedsAttention.New("found %s", words.Count(len(status.Items), "open item"))
	}
	if format != "" {
		_, writeErr := io.WriteString(s.Stdout, forTerminal(statusMetrics(status)))
		return silence, fault.Worst(err, errUnwritten(writeErr))
	}
	return shown(status, func(out *screen, status *operator.Status) {
		writeLiveLogins(out, status.Logins)
		writeGaps(out, status.Gaps, s.flags.Bool("all"))
		writeItems(out, status.Items, s.flags.Bool("all"))
	}), err
}

func writeLiveLogins(out *screen, logins []operator.Login) {
	var accepted []string
	for _, login := range logins {
		if login.Live != nil && *login.Live {
			accepted = append(accepted, login.Connection)
		}
	}
	if accepted != nil {
		writeWrapped(out, "The Hub accepts: ", strings.Join(accepted, ", ")+".")
		out.line("")
	}
}

func writeGaps(out *screen, gaps []operator.Gap, all bool) {
	if gaps == nil {
		return
	}
	out.line("ARCHIVE GAPS (%d), which nothing can fill", len(gaps))
	writeFirst(out, gaps, all, func(out *screen, gap operator.Gap) {
		writeWrapped(out, "  ", clipped(gap.Conversation, idCells)+": "+words.Count(gap.Missing, "message")+" never reached the archive")
	})
	out.line("")
}

// writeFirst writes the first few of a list, or all of it.
func writeFirst[T any](out *screen, list []T, all bool, write func(*screen, T)) {
	for i, each := range list {
		if i == itemsShown && !all {
			out.line("  … and %d more, which `bailinghub status --all` lists.", len(list)-i)
			return
		}
		write(out, each)
	}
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
	out.line("%s (%d), %s", strings.ToUpper(inWords(kind)), len(items), items[0].Severity)
	writeFirst(out, items, all, writeItem)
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
	if item.ID != "" || item.Reason != "" {
		writeOrigin(out, "    ", item.Person, item.ID, item.Reason)
	}
	pasted := func(command fault.Advice) string {
		return strings.Replace(advise(command), item.InvocationID, ledger.ShortID(item.InvocationID), 1)
	}
	out.line("    %s", pasted(item.Command))
	if !item.Otherwise.Command.IsZero() {
		out.line("    # or, if %s:\n    %s", item.Otherwise.If, pasted(item.Otherwise.Command))
	}
}

// writeOrigin says who made a call and why. The reason is a user's text, so it is kept
// to one quoted line, where it cannot pass for a command to copy.
func writeOrigin(out *screen, indent, person, id, reason string) {
	oneLine := func(prose string) string { return strings.Join(strings.Fields(forTerminal(prose)), " ") }
	origin := indent + "by " + shortened(oneLine(cmp.Or(person, "someone unknown")), idCells)
	if id != "" {
		origin += ", id " + clipped(id, 40)
	}
	out.line("%s", origin)
	if reason != "" {
		out.line("%sfor “%s”", indent, shortened(oneLine(text.Abridge(reason, 4*lineCells)), lineCells-len(indent)-len("for ")-2))
	}
}
