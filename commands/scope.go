package commands

import (
	"cmp"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"bailinghub/core/archive"
	"bailinghub/core/conversation"
	"bailinghub/core/operator"
	"bailinghub/core/scope"
	"bailinghub/core/words"
)

func scopeCommand() *command {
	selecting := func() []cli.Flag {
		return inConversation(boolFlag("lock", "freeze the selection now"), intFlag("expect-revision", "fail unless the scope is at revision `N`"))
	}
	return &command{
		name: "scope", summary: "Choose who a conversation may act as", example: `bailinghub scope set "$key" --lock`,
		children: []*command{{
			name: "set", args: "KEY...", summary: "Select the conversation's authorizations",
			about: "Takes connection keys, never names. The selection is a draft until --lock, or until\n" +
				"`turn start --scope-revision` confirms it. After that it cannot change.",
			example: `bailinghub scope set "$shop_key" "$warehouse_key" --lock --conversation ticket-812`,
			flags:   selecting(), run: withGroup(runScopeSet),
		}, {
			name: "none", summary: "Make the conversation ordinary chat, with no requests and no stored text",
			example: "bailinghub scope none --lock", flags: selecting(), run: withGroup(runScopeSet),
		}, {
			name: "show", summary: "Show the scope, without asking the Hub", example: "bailinghub scope show --get authorizations.0.authorization_ref",
			flags: inConversation(), run: withGroup(func(s *step, g scope.Group) (result, error) { return showScope(s.ctx, g, nil) }),
		}, {
			name: "restore", summary: "Ask the Hub again about a frozen scope's members",
			about:   "Lifts a stored block if every original login is valid. It resumes nothing.",
			example: "bailinghub scope restore --history chat.jsonl",
			flags:   inConversation(allFlag("blocked conversation"), historyFlag()), run: oneOrAll(withGroup(runScopeRestore), runScopeRestoreAll),
		}},
	}
}

func runScopeSet(s *step, g scope.Group) (result, error) {
	view, err := g.Select(s.ctx, scope.Selection{Keys: s.args, Lock: s.flags.Bool("lock"), Expect: s.revision("expect-revision")})
	return shown(view, writeScope), err
}

func runScopeRestore(s *step, g scope.Group) (result, error) {
	history, err := s.history()
	if err != nil {
		return result{}, err
	}
	return showScope(s.ctx, g, g.Restore(s.ctx, archive.HasUserMessage(history)))
}

func runScopeRestoreAll(s *step, home operator.Home) (result, error) {
	rows, err := operator.Sweep(s.ctx, home, operator.OnlyPending, func(g scope.Group) (*scope.View, error) {
		state, err := g.Read(s.ctx)
		if err != nil || state.Head.Block == nil && state.Scope.State != conversation.Lost {
			return nil, err
		}
		failure := g.Restore(s.ctx, false)
		view, err := g.Show(s.ctx)
		return view, cmp.Or(failure, err)
	})
	rows = slices.DeleteFunc(rows, func(row operator.Row[*scope.View]) bool { return row.Result == nil && row.Err == nil })
	return swept(rows, []string{"MODE"}, func(v *scope.View) []string { return []string{v.Mode} }, words.Count(len(rows), "blocked conversation")+" checked."), err
}

// showScope prints the scope as it now stands, also beside a failure.
func showScope(ctx context.Context, g scope.Group, failure error) (result, error) {
	view, err := g.Show(ctx)
	if failure != nil {
		// In words, the scope that stays would read like success.
		return shown(view, func(*screen, *scope.View) {}), failure
	}
	return shown(view, writeScope), err
}

func writeScope(out *screen, v *scope.View) {
	switch {
	case v.State == conversation.Unselected:
		out.line("No scope: the first turn will make this conversation ordinary chat.")
	case v.Mode == "blocked":
		out.line("Blocked (%s), at revision %d.", v.Reason, v.Revision)
	case v.Locked:
		out.line("Frozen as %s, at revision %d.", v.Mode, v.Revision)
	default:
		out.line("Draft for %s. Confirm it with `turn start --scope-revision %d`.", v.Mode, v.Revision)
	}
	var rows [][]string
	for _, a := range v.Authorizations {
		rows = append(rows, []string{a.Ref, a.Label, cmp.Or(a.Name, "(removed)"), a.App + "/" + a.Workspace})
	}
	if rows != nil {
		out.table([]string{"REF", "ACTS AS", "CONNECTION", "SYSTEM"}, rows)
	}
}
