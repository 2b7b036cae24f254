package invocation

import (
	"context"
	"slices"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/words"
)

// lookup finds a tool by name in the members' catalogs. It sends no content,
// and so shares the proof's round.
type lookup struct {
	scope.Group
	name     string
	turn     string
	members  []conversation.Member
	catalogs []hub.ToolList
	failures []error
}

func (s *sender) newLookup(state *conversation.State, turn *conversation.Turn) *lookup {
	name, ref := s.wanted()
	// In one system every member has a say in whether a name is in conflict.
	members := slices.DeleteFunc(slices.Clone(state.Scope.Members), func(m conversation.Member) bool {
		return turn.Runs[m.Ref].ID == "" || state.Scope.CrossSystem() && m.Ref != ref
	})
	return &lookup{
		Group: s.Group, name: name, turn: turn.ID, members: members,
		catalogs: make([]hub.ToolList, len(members)), failures: make([]error, len(members)),
	}
}

func (l *lookup) round(ctx context.Context) []func() {
	if l == nil {
		return nil
	}
	return scope.ForEach(l.members, func(i int, member conversation.Member) {
		l.catalogs[i], l.failures[i] = l.Client(member).Catalog(ctx)
	})
}

func (s *sender) bindLookedUp(ctx context.Context, proof *scope.Proof, l *lookup) (*ledger.Call, error) {
	for i, failure := range l.failures {
		if failure != nil {
			return nil, s.Observe(ctx, l.members[i].Ref, failure)
		}
	}
	var state *conversation.State
	err := proof.Admit(ctx, func(tx *conversation.Tx) error {
		turn, err := tx.OpenTurn(l.turn)
		if err != nil {
			return err
		}
		window, err := tx.Window(turn)
		if err != nil {
			return err
		}
		for i, member := range l.members {
			l.merge(window, tx.Scope.Found(member, l.catalogs[i].Revision, l.catalogs[i].Tools))
		}
		state = tx.State
		tx.StoreWindow(turn, window)
		return nil
	})
	if err != nil {
		return nil, err
	}
	call, err := s.bind(state, state.Head.Turn, nil)
	if fault.Is(err, fault.ToolNotFound) && s.call != nil {
		return nil, errChanged(s.call)
	}
	return call, withSuggestion(err, l.name, l.catalogs...)
}

// withSuggestion adds the likeliest name to the failure to find a tool.
func withSuggestion(err error, name string, catalogs ...hub.ToolList) error {
	if !fault.Is(err, fault.ToolNotFound) {
		return err
	}
	var names []string
	for _, list := range catalogs {
		for _, tool := range list.Tools {
			names = append(names, tool.Name)
		}
	}
	if closest := words.Closest(name, names); closest != "" && closest != name {
		return fault.ToolNotFound.New("there is no tool %s (did you mean %s?)", name, closest)
	}
	return err
}

// merge loads the one tool. Under a new revision it also reloads what the
// member had, so that one stale call does not take away the model's tools.
func (l *lookup) merge(window *catalog.Window, found catalog.Found) {
	wanted := []string{l.name}
	if window.Members[found.Ref].Revision != found.Revision {
		for _, entry := range window.Entries {
			if slices.Contains(entry.Refs, found.Ref) {
				wanted = append(wanted, entry.Tool.Name)
			}
		}
		window.Forget(found.Ref)
	}
	found.Tools = slices.DeleteFunc(slices.Clone(found.Tools), func(t hub.Tool) bool { return !slices.Contains(wanted, t.Name) })
	slices.SortFunc(found.Tools, func(a, b hub.Tool) int { return slices.Index(wanted, a.Name) - slices.Index(wanted, b.Name) })
	window.Merge(found)
}
