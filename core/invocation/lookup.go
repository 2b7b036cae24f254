package invocation

import (
	"context"
	"slices"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
	"bailinghub/core/text"
)

// lookup finds a tool by name in the members' catalogs. It sends no content,
// and so rides in the proof's round.
type lookup struct {
	scope.Group
	name     string
	turn     string
	members  []conversation.Member
	catalogs []hub.ToolList
	failures []error
}

func (d *driver) newLookup(state *conversation.State, turn *conversation.Turn) *lookup {
	name, ref := d.request.Tool, d.request.Ref
	if d.call != nil {
		name, ref = d.call.Tool, d.call.Ref
	}
	// In one system every member has a say in whether a name is in conflict.
	members := slices.DeleteFunc(slices.Clone(state.Scope.Members), func(m conversation.Member) bool {
		return turn.Runs[m.Ref].ID == "" || state.Scope.CrossSystem() && m.Ref != ref
	})
	return &lookup{
		Group: d.Group, name: name, turn: turn.ID, members: members,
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

func (d *driver) prepareLookedUp(ctx context.Context, proof *scope.Proof, l *lookup) (*conversation.Call, error) {
	for i, failure := range l.failures {
		if failure != nil {
			return nil, d.Observe(ctx, l.members[i].Ref, failure)
		}
	}
	closest := l.closest()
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
	call, err := d.prepare(state, state.Head.Turn)
	switch {
	case !fault.Is(err, fault.ToolNotFound):
	case d.call != nil:
		err = errChanged(d.call)
	case closest != "" && closest != l.name:
		err = fault.ToolNotFound.New("there is no tool %s (did you mean %s?)", l.name, closest)
	}
	return call, err
}

func (l *lookup) closest() string {
	var names []string
	for _, list := range l.catalogs {
		for _, tool := range list.Tools {
			names = append(names, tool.Name)
		}
	}
	return text.Closest(l.name, names)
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
	found.Tools = slices.DeleteFunc(found.Tools, func(t hub.Tool) bool { return !slices.Contains(wanted, t.Name) })
	slices.SortFunc(found.Tools, func(a, b hub.Tool) int { return slices.Index(wanted, a.Name) - slices.Index(wanted, b.Name) })
	window.Merge(found)
}
