package commands

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/operator"
	"bailinghub/core/scope"
)

func statusCommand() *command {
	return &command{
		name: "status", summary: "List everything that needs a person, with the command for each", example: "bailinghub status --check",
		about: "Reads local records only.", flags: []cli.Flag{boolFlag("check", "exit 8 if there is anything")}, run: withHome(runStatus),
	}
}

func runStatus(s *step, home operator.Home) (result, error) {
	items, err := home.Status(s.ctx)
	if err != nil {
		return result{}, err
	}
	if len(items) > 0 && s.flags.Bool("check") {
		err = fault.NeedsAttention.New("found %s", count(len(items), "open item"))
	}
	return result{document: map[string]any{"ok": len(items) == 0, "items": items}, text: func(out *screen) { writeItems(out, items) }}, err
}

// writeItems gives one line to a backlog that one command clears.
func writeItems(out *screen, items []operator.Item) {
	if items == nil {
		out.line("Nothing needs attention.")
	}
	kinds := map[string]int{}
	for _, item := range items {
		kinds[item.Kind]++
	}
	for i, item := range items {
		if i == 0 || items[i-1].Kind != item.Kind {
			if i > 0 {
				out.line("")
			}
			out.line("%s (%d)", strings.ToUpper(strings.ReplaceAll(item.Kind, "_", " ")), kinds[item.Kind])
			if item.Kind == "undelivered" && kinds[item.Kind] > 3 {
				out.line("    bailinghub sync --all")
			}
		}
		if item.Kind != "undelivered" || kinds[item.Kind] <= 3 {
			since := ""
			if !item.Since.IsZero() {
				since = " (" + relative(item.Since) + ")"
			}
			out.line("  %s: %s%s\n    %s", cmp.Or(item.Conversation, item.Connection), item.Summary, since, item.Command)
		}
	}
}

func doctorCommand() *command {
	return &command{
		name: "doctor", summary: "Check the home, keyring, Hub and logins", example: "bailinghub doctor",
		about: "The report holds no URL, name or id, so it is safe to paste. Connections are numbered as in `connection list`.",
		run:   withHome(runDoctor),
	}
}

func runDoctor(s *step, home operator.Home) (result, error) {
	files, err := s.optIn("allow-file-credential-store", "ALLOW_FILE_CREDENTIAL_STORE")
	if err != nil {
		return result{}, err
	}
	dir, _ := s.homeDir()
	checks, err := home.Doctor(s.ctx, operator.Examination{Dir: dir, FileCredentials: files})
	return result{document: map[string]any{"ok": err == nil, "version": version(), "checks": checks}, text: func(out *screen) {
		marks := map[string]string{"ok": "✓", "warning": "!", "failed": "✗"}
		for _, check := range checks {
			if out.line("%s %s: %s", marks[check.Status], check.Name, check.Summary); check.Fix != "" {
				out.line("    %s", check.Fix)
			}
		}
	}}, err
}

func conversationCommand() *command {
	return &command{
		name: "conversation", summary: "List, abandon and prune conversations", example: "bailinghub conversation list",
		children: []*command{{
			name: "list", summary: "List every conversation in the home", example: "bailinghub conversation list", run: withHome(runConversationList),
		}, {
			name: "abandon", args: "[ID]", summary: "Close a conversation and write off what can never be delivered",
			about:   "Delivers what it can first. The text stays, for `archive export`; open calls stay until they are settled.",
			example: "bailinghub conversation abandon ticket-812",
			flags:   inConversation(boolFlag("force", "also write off what might still be delivered, or a damaged conversation")), run: runConversationAbandon,
		}, {
			name: "prune", summary: "Delete the local text of old conversations in which nothing is open",
			about:   "A pruned conversation takes no new turns, and its calls still replay. The Hub's archive is untouched.",
			example: "bailinghub conversation prune --older-than 30d --dry-run",
			flags: []cli.Flag{
				durationFlag("older-than", "only conversations idle for this `DURATION`"), boolFlag("dry-run", "only show what would go"),
				boolFlag("include-abandoned", "also delete abandoned text, which the Hub never got"),
			},
			run: withHome(runConversationPrune),
		}},
	}
}

func runConversationList(s *step, home operator.Home) (result, error) {
	rows, err := operator.Sweep(s.ctx, home, operator.Everything, operator.Summarize)
	return swept(rows, []string{"STATE", "MEMBERS", "TURNS", "OPEN CALLS", "ARCHIVE", "ACTIVE"}, func(c operator.Summary) []string {
		return []string{c.State, strconv.Itoa(c.Members), strconv.Itoa(c.Turns), strconv.Itoa(c.OpenCalls), c.Archive, relative(c.UpdatedAt)}
	}, count(len(rows), "conversation")+"."), err
}

func runConversationAbandon(s *step) (r result, err error) {
	var g scope.Group
	switch {
	case len(s.args) == 0:
		g, err = s.group()
	case s.flags.IsSet("conversation"):
		err = s.usage("name the conversation once")
	default:
		g, err = s.groupNamed(s.arg(0))
	}
	if err != nil {
		return r, err
	}
	summary, err := operator.Abandon(s.ctx, g, s.flags.Bool("force"))
	if err != nil {
		return r, err
	}
	return shown(&summary, func(out *screen, c *operator.Summary) {
		out.line("Abandoned, with %s written off. The text stays on this machine.", count(c.Pending, "event"))
		if c.OpenCalls > 0 {
			out.line("Still to settle: %s. See `bailinghub status`.", count(c.OpenCalls, "call"))
		}
	}), nil
}

func runConversationPrune(s *step, home operator.Home) (result, error) {
	if !s.flags.IsSet("older-than") {
		return result{}, s.usage("missing --older-than")
	}
	options := operator.PruneOptions{OlderThan: s.flags.Duration("older-than"), DryRun: s.flags.Bool("dry-run"), Abandoned: s.flags.Bool("include-abandoned")}
	rows, err := home.Prune(s.ctx, options)
	pruned, verb := 0, "Pruned"
	for _, row := range rows {
		if row.Result.Pruned {
			pruned++
		}
	}
	if options.DryRun {
		verb = "Would prune"
	}
	return swept(rows, []string{"RESULT"}, func(p operator.Pruned) []string {
		if p.Pruned {
			return []string{strings.ToLower(verb)}
		}
		return []string{"kept: " + p.Kept}
	}, fmt.Sprintf("%s %s.", verb, count(pruned, "conversation"))), err
}
