package scope

import (
	"context"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
)

// Continued is a conversation that continues another.
type Continued struct {
	*View
	From string `json:"continues"`
	// NeedsTask means that nothing runs until a task is bound.
	NeedsTask bool `json:"needs_task"`
}

// Continue freezes the scope with the current logins of old's people, and gives the
// conversation old's ids and duplicate guard in the same step.
func (g Group) Continue(ctx context.Context, old Group) (*Continued, error) {
	state, err := g.Read(ctx)
	if err == nil && !state.Scope.Locked {
		state, err = g.startFrom(ctx, old)
	}
	if err != nil {
		return nil, err
	}
	if c := state.Head.Continues; c == nil || c.From != old.ID {
		return nil, fault.ScopeFrozen.New("the new conversation has started already, and not as a continuation of this one")
	}
	view, err := g.view(ctx, state)
	if err != nil {
		return nil, err
	}
	return &Continued{view, old.ID, state.Head.Task != nil && state.Head.Task.Binding == nil}, nil
}

func (g Group) startFrom(ctx context.Context, old Group) (*conversation.State, error) {
	before, err := old.Existing(ctx)
	if err != nil {
		return nil, err
	}
	if err := before.Scope.RequireBusiness(); err != nil {
		return nil, err
	}
	if before.Owner() != ledger.ByHost {
		return nil, fault.InvalidInput.New("only a host's conversation can be continued; this one goes on under a new login by itself")
	}
	// From here on, a failure leaves the new conversation blocked and never ordinary chat.
	err = g.Update(ctx, func(tx *conversation.Tx) error {
		if tx.Scope.Locked || tx.Scope.State == conversation.NeedsSelection {
			return nil
		}
		return tx.Select(conversation.Scope{State: conversation.NeedsSelection})
	})
	if err != nil {
		return nil, err
	}
	selection := Selection{Lock: true}
	if selection.Keys, err = g.currentLogins(ctx, before.Scope.Members); err != nil {
		return nil, err
	}
	if selection.inheritance, err = before.HandOver(); err != nil {
		return nil, err
	}
	return g.set(ctx, selection)
}

func (g Group) currentLogins(ctx context.Context, members []conversation.Member) (keys []string, err error) {
	registry, err := g.Connections.Registry(ctx)
	if err != nil {
		return nil, err
	}
	for _, member := range members {
		login, found := registry.CurrentLogin(member.Binding, member.Identity)
		if !found {
			return nil, fault.LoginRequired.New("%s has no login to the workspace %s", member.Label, member.Workspace)
		}
		keys = append(keys, login.Key)
	}
	return keys, nil
}
