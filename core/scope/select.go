package scope

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/digests"
	"bailinghub/core/fault"
)

// Selection is the host's choice of members. No keys means ordinary chat.
type Selection struct {
	Keys []string
	Lock bool
	// Expect, if set, is the revision that the host believes it is replacing.
	Expect *int64
	Owner  conversation.Owner
	// Refs, by key, keeps the refs that a model knows from an earlier conversation.
	Refs map[string]string

	inheritance *conversation.Inheritance
}

// Set replaces the draft. It first stores needs_selection, so that a selection
// which fails or is killed leaves the conversation blocked, and never on its
// earlier members or as chat.
func (g Group) Set(ctx context.Context, selection Selection) error {
	_, err := g.set(ctx, selection)
	return err
}

// Select is Set for a host that will confirm the revision. The view is of this
// very selection, even if another has replaced it since.
func (g Group) Select(ctx context.Context, selection Selection) (*View, error) {
	state, err := g.set(ctx, selection)
	if err != nil {
		view, _ := g.Show(ctx)
		return view, err
	}
	return g.view(ctx, state)
}

func (g Group) set(ctx context.Context, selection Selection) (state *conversation.State, err error) {
	keys := slices.Compact(slices.Sorted(slices.Values(selection.Keys)))
	wanted := conversation.Scope{State: conversation.NeedsSelection, Selecting: digests.Of(keys...), Owner: selection.Owner}
	var frozen bool
	err = g.Update(ctx, func(tx *conversation.Tx) error {
		state, frozen = tx.State, tx.Scope.Locked
		switch {
		case frozen:
			return unlessSame(tx.Scope, keys)
		case selection.Expect != nil && *selection.Expect != tx.Scope.Selection:
			return fault.StaleRevision.New("the scope is at revision %d, not %d", tx.Scope.Selection, *selection.Expect)
		case tx.Scope.Selecting == wanted.Selecting:
			return nil
		}
		return tx.Select(wanted)
	})
	if err != nil || frozen {
		return state, err
	}
	ready := conversation.Scope{State: conversation.Ready, Locked: selection.Lock, Owner: selection.Owner}
	if ready.Members, err = g.validate(ctx, keys); err != nil {
		return nil, err
	}
	for i, member := range ready.Members {
		ready.Members[i].Ref = cmp.Or(selection.Refs[member.Key], member.Ref)
	}
	err = g.Update(ctx, func(tx *conversation.Tx) error {
		state = tx.State
		tx.Inherit(selection.inheritance)
		switch {
		case tx.Scope.Selecting == wanted.Selecting:
			return tx.Select(ready)
		case tx.Scope.Locked:
			return unlessSame(tx.Scope, keys)
		case unlessSame(tx.Scope, keys) != nil:
			return fault.StaleRevision.New("another selection replaced this one while it was being checked")
		case selection.Lock:
			return tx.Freeze()
		}
		return nil
	})
	return state, err
}

func unlessSame(scope conversation.Scope, keys []string) error {
	if scope.State == conversation.Ready && slices.Equal(scope.Keys(), keys) {
		return nil
	}
	return fault.ScopeFrozen.New("this conversation has started, so its scope cannot change")
}

func (g Group) validate(ctx context.Context, keys []string) ([]conversation.Member, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	members, err := g.resolve(ctx, keys)
	if err != nil {
		return nil, err
	}
	var unsupported error
	proofs, failures := g.proveMembers(ctx, members, g.negotiate(ctx, conversation.Scope{Members: members}, &unsupported))
	if err := cmp.Or(fault.Worst(failures...), unsupported); err != nil {
		return nil, err
	}
	for i := range members {
		members[i].Label = Label(i, proofs[i].Subject)
	}
	return members, nil
}

// Label is what a member is called. A local alias never stands in for a name.
func Label(index int, subject connection.Subject) string {
	return cmp.Or(subject.Name, fmt.Sprintf("Authorization %d (no name provided)", index+1))
}

func (g Group) resolve(ctx context.Context, keys []string) (members []conversation.Member, err error) {
	if len(keys) > conversation.MaxMembers {
		return nil, fault.InputTooLarge.New("a scope takes at most %d members", conversation.MaxMembers)
	}
	registry, err := g.Connections.Lookup(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		c, found := registry.ByKey(key)
		aliased, isAlias := registry.ByName(key)
		switch {
		case !found && isAlias:
			return nil, fault.InvalidInput.New("%q is a name, which can move to another login; a scope takes keys", key).Next("Use its key, %s.", aliased.Key)
		case !connection.IsKey(key):
			return nil, fault.InvalidInput.New("%.64q is not a connection key", key).Next(fault.ConnectionNotFound.Advice)
		case !found:
			return nil, fault.ConnectionNotFound.New("there is no connection %s", key)
		case !c.LoggedIn():
			return nil, fault.LoginRequired.New("the connection %q is logged out", c.Name)
		case len(members) > 0 && c.HubURL != members[0].HubURL:
			return nil, fault.CrossHub.New("the members are on different Hubs")
		case slices.ContainsFunc(members, func(m conversation.Member) bool { return strings.EqualFold(m.SessionID, c.SessionID) }):
			return nil, fault.InvalidInput.New("two members share one Agent Session").Next("Log in to each on its own.")
		}
		members = append(members, conversation.Member{Binding: c.Binding, Ref: g.Ref(key), Identity: c.Identity})
	}
	return members, RequireActive(registry, members)
}

// RequireActive refuses new work for a login that is on its way out.
func RequireActive(registry connection.Registry, members []conversation.Member) error {
	for _, member := range members {
		if err := registry.Check(member.Binding); err != nil {
			return err
		}
		if c, _ := registry.ByKey(member.Key); c.Retiring || c.CleanupRequired {
			return fault.ConnectionRetiring.New("the authorization %s is being removed or was replaced", member.Ref).Detailed("connection %q", c.Name)
		}
	}
	return nil
}

// negotiate shares a proof's round, and asks whether the Hub can archive across systems.
func (g Group) negotiate(ctx context.Context, scope conversation.Scope, failure *error) []func() {
	if !scope.CrossSystem() {
		return nil
	}
	return []func(){func() {
		supported, err := g.Client(scope.Members[0]).HasCrossSystemArchive(ctx)
		*failure = err
		if err == nil && !supported {
			*failure = fault.CrossSystem.New("this Hub cannot hold a conversation across systems")
		}
	}}
}

// Confirm freezes the draft whose revision the host names. Every command is a
// new runtime, and so never takes a draft that it merely finds.
func Confirm(tx *conversation.Tx, revision *int64) error {
	switch scope := tx.Scope; {
	case scope.State != conversation.Ready:
		return scope.RequireBusiness()
	case revision != nil && *revision != scope.Selection:
		return fault.StaleRevision.New("the scope is at revision %d, not %d", scope.Selection, *revision)
	case scope.Locked:
		return nil
	case revision == nil:
		return scope.RequireBusiness()
	}
	return tx.Freeze()
}

// RequireMembers refuses a scope, draft or frozen, that has nobody to act as.
func RequireMembers(scope conversation.Scope) error {
	if len(scope.Members) > 0 {
		return nil
	}
	// Confirming a draft for chat would not help, so the advice must not say so.
	scope.Locked = true
	return scope.RequireBusiness()
}
