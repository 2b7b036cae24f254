package commands

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"bailinghub/core/operator"
	"bailinghub/core/words"
)

func conversationCommand() *command {
	return &command{
		name: "conversation", summary: "List, continue, abandon and prune conversations", example: "bailinghub conversation list",
		children: []*command{{
			name: "list", summary: "List every conversation in the home", example: "bailinghub conversation list --state blocked",
			about: "As text, the latest comes last and long ids are shortened.", run: runConversationList,
			flags: []cli.Flag{stringFlag("state", "only those in this `STATE`: open, idle, blocked, abandoned, pruned, draft or chat")},
		}, continueCommand(), {
			name: "abandon", args: "[ID]", summary: "Close a conversation and write off what can never be delivered",
			about:   "Delivers what it can first. The text stays, for `archive export`; open calls stay until they are settled.",
			example: "bailinghub conversation abandon ticket-812",
			flags: inConversation(boolFlag("force", "also write off what might still be delivered, or a damaged conversation"),
				allFlag("conversation that is blocked or refused and, asked once more, still is"), boolFlag("dry-run", "with --all, only list the candidates"),
				stringFlag("folder", "with --force, the `FOLDER` of a damaged conversation whose id cannot be read")),
			run: oneOrAll(runConversationAbandon, runConversationAbandonAll),
		}, {
			name: "prune", summary: "Delete the local text of old conversations in which nothing is open",
			about:   "A pruned conversation takes no new turns, and its calls still replay. The Hub's archive is untouched.",
			example: "bailinghub conversation prune --older-than 30d --dry-run",
			flags: []cli.Flag{
				durationFlag("older-than", "only conversations idle for this `DURATION`"), boolFlag("dry-run", "only show what would go"),
				boolFlag("include-abandoned", "also delete text that the Hub never got, or cannot be asked about"),
			},
			run: runConversationPrune,
		}},
	}
}

func runConversationList(s *step) (result, error) {
	only, err := s.choice("state", "open", "idle", "blocked", "abandoned", "pruned", "draft", "chat")
	if err != nil {
		return result{}, err
	}
	rows, err := s.client.Conversations(s.ctx, only)
	states := map[string]int{}
	for _, r := range rows {
		states[cmp.Or(r.Result.State, "damaged")]++
	}
	var totals []string
	for _, state := range slices.Sorted(maps.Keys(states)) {
		totals = append(totals, fmt.Sprintf("%d %s", states[state], state))
	}
	summary := words.Count(len(rows), "conversation")
	if totals != nil {
		summary += ": " + strings.Join(totals, ", ")
	}
	return swept(rows, []string{"STATE", "TURNS", "WAITING", "ACTIVE"}, func(c operator.Summary) []string {
		return []string{c.State, strconv.Itoa(c.Turns), describeWaiting(c), words.Relative(c.UpdatedAt)}
	}, summary+"."), err
}

func describeWaiting(c operator.Summary) string {
	var waiting []string
	if c.OpenCalls > 0 {
		waiting = append(waiting, words.Count(c.OpenCalls, "call"))
	}
	if c.Pending > 0 && c.State != "abandoned" && c.State != "pruned" {
		waiting = append(waiting, words.Count(c.Pending, "event"))
	}
	return cmp.Or(strings.Join(waiting, ", "), "-")
}

func abandonNamed(s *step) (operator.Summary, error) {
	switch named := s.flags.IsSet("conversation"); {
	case named && len(s.args) > 0, s.flags.IsSet("folder") && (named || len(s.args) > 0):
		return operator.Summary{}, s.usage("name the conversation once")
	case s.flags.Bool("dry-run"):
		return operator.Summary{}, s.usage("--dry-run needs --all")
	case s.flags.IsSet("folder") && !s.flags.Bool("force"):
		return operator.Summary{}, s.usage("--folder needs --force")
	case s.flags.IsSet("folder"):
		return s.client.WriteOff(s.ctx, s.flags.String("folder"))
	case len(s.args) > 0:
		return s.client.Abandon(s.ctx, s.firstArg(), s.flags.Bool("force"))
	}
	id, err := s.conversation()
	if err != nil {
		return operator.Summary{}, err
	}
	return s.client.Abandon(s.ctx, id, s.flags.Bool("force"))
}

func runConversationAbandon(s *step) (result, error) {
	summary, err := abandonNamed(s)
	if err != nil {
		return result{}, err
	}
	return shown(&summary, func(out *screen, c *operator.Summary) {
		if c.Archive == "storage_error" {
			out.line("Written off. Its files stay as they are, and restoring them brings it back.")
			return
		}
		out.line("Abandoned, with %s written off. The text stays on this machine.", words.Count(c.Pending, "event"))
		if c.OpenCalls > 0 {
			out.line("Still to settle: %s. See `bailinghub status`.", words.Count(c.OpenCalls, "call"))
		}
	}), nil
}

func runConversationAbandonAll(s *step) (result, error) {
	if s.flags.Bool("force") || s.flags.IsSet("folder") {
		return result{}, s.usage("--force and --folder take one conversation at a time")
	}
	rows, err := s.client.AbandonAll(s.ctx, s.flags.Bool("dry-run"))
	taken, verb := len(rows)-countFailed(rows), "Abandoned"
	if s.flags.Bool("dry-run") {
		verb = "Would abandon up to"
	}
	return swept(rows, []string{"UNDELIVERED", "OPEN CALLS"}, func(c operator.Summary) []string {
		return []string{words.Count(c.Pending, "event"), strconv.Itoa(c.OpenCalls)}
	}, fmt.Sprintf("%s %s.", verb, words.Count(taken, "conversation"))), err
}

func runConversationPrune(s *step) (result, error) {
	if !s.flags.IsSet("older-than") {
		return result{}, s.usage("missing --older-than")
	}
	options := operator.PruneOptions{OlderThan: s.flags.Duration("older-than"), DryRun: s.flags.Bool("dry-run"), Abandoned: s.flags.Bool("include-abandoned")}
	rows, err := s.client.Prune(s.ctx, options)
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
	}, fmt.Sprintf("%s %s.", verb, words.Count(pruned, "conversation"))), err
}
