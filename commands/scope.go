package commands

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"bailinghub/core/conversation"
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
			flags:   selecting(), run: withConversation(runScopeSet),
		}, {
			name: "none", summary: "Make the conversation ordinary chat, with no requests and no stored text",
			example: "bailinghub scope none --lock", flags: selecting(), run: withConversation(runScopeSet),
		}, {
			name: "show", summary: "Show the scope, without asking the Hub", example: "bailinghub scope show --get authorizations.0.authorization_ref",
			flags: inConversation(), run: withConversation(func(s *step, id string) (result, error) { return showScope(s.client.Scope(s.ctx, id)) }),
		}, {
			name: "restore", summary: "Ask the Hub again about a frozen scope's members",
			about:   "Lifts a stored block if every original login is valid. It resumes nothing.",
			example: "bailinghub scope restore --history chat.jsonl",
			flags:   inConversation(allFlag("blocked conversation"), historyFlag()), run: oneOrAll(withConversation(runScopeRestore), runScopeRestoreAll),
		}},
	}
}

func runScopeSet(s *step, id string) (result, error) {
	view, err := s.client.SetScope(s.ctx, id, scope.Selection{Keys: s.args, Lock: s.flags.Bool("lock"), Expect: s.revision("expect-revision")})
	return shown(view, writeScope), err
}

func runScopeRestore(s *step, id string) (result, error) {
	history, err := s.history()
	if err != nil {
		return result{}, err
	}
	return showScope(s.client.RestoreScope(s.ctx, id, history))
}

func runScopeRestoreAll(s *step) (result, error) {
	rows, err := s.client.RestoreAllScopes(s.ctx)
	return swept(rows, []string{"MODE"}, func(v *scope.View) []string { return []string{v.Mode} }, words.Count(len(rows), "blocked conversation")+" checked."), err
}

// showScope prints the scope as it now stands, also beside a failure.
func showScope(view *scope.View, failure error) (result, error) {
	if failure != nil {
		// In words, the scope that stays would read like success.
		return shown(view, func(*screen, *scope.View) {}), failure
	}
	return shown(view, writeScope), nil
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
