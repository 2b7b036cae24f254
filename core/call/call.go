// Package call runs one business action from start to finish, in a conversation
// and a turn that it makes for it.
package call

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// Request is one action. Its CallID is unique in the store.
type Request struct {
	invocation.Request
	Connection string
	Reason     string
}

// Result is the business outcome, and whether its audit trail reached the Hub.
type Result struct {
	invocation.Outcome
	Conversation string `json:"conversation,omitempty"`
	Delivered    bool   `json:"delivered"`
}

// Run runs an action, or continues or replays it. After an attempt that provably
// never ran, the next one uses the current login.
func Run(ctx context.Context, connections *connection.Manager, request Request) (Result, error) {
	if err := hostid.Check("id", cmp.Or(request.CallID, "-")); err != nil {
		return Result{Outcome: invocation.Outcome{State: ledger.NotDispatched}}, err
	}
	ctx = scope.ReusingProofs(ctx)
	c := &caller{Login: Login{connections, request.Connection}, request: request}
	outcome, err := invocation.InvokeAs(ctx, connections, c, request.Request)
	err = adviseAnID(err)

	result := Result{Outcome: outcome}
	ran := outcome.State != ledger.NotDispatched && outcome.ID != ""
	if ran {
		if g, err := scope.Open(connections, outcome.Conversation); err == nil {
			result.Conversation, result.Delivered = g.ID, Finish(ctx, g)
		}
	} else if fault.Is(err, fault.IDConflict) {
		if g, err := invocation.Locate(ctx, connections, outcome.DuplicateOf); err == nil {
			result.Conversation = g.ID
		}
	}
	if !ran && c.group.Conversation != nil && !keepsTurnOpen(ctx, c.group, err) {
		result.Delivered = Finish(ctx, c.group)
	}
	return result, err
}

// keepsTurnOpen says whether the next attempt should reuse the turn of one that
// never ran. It finds a run whose start was not answered, and an id that is refused
// again and again adds nothing more to the audit trail.
func keepsTurnOpen(ctx context.Context, g scope.Group, failure error) bool {
	state, err := g.Read(ctx)
	if err != nil || state.Head.Turn == nil {
		return false
	}
	return state.Head.Turns > 1 || !state.Head.Turn.Started() && fault.ClassOf(failure) == fault.Unavailable
}

// caller implements invocation.Caller.
type caller struct {
	Login
	request Request
	id      ledger.ID
	// group is the conversation of this command's own attempt, if it made one.
	group scope.Group
}

func (c *caller) ID(name string) ledger.ID {
	c.id = c.Login.ID(name)
	return c.id
}

func (c *caller) Turn(ctx context.Context, vet invocation.Vet) (invocation.Turn, error) {
	login, catalog, err := c.Catalog(ctx, true)
	if fault.Is(err, fault.HubBadResponse) && login.Key != "" {
		// The turn may still offer a tool of a catalog that is too large or malformed.
		catalog, err = nil, nil
	}
	if err == nil && catalog != nil {
		err = vet(ctx, MemberFor(login), catalog)
	}
	if err != nil {
		return invocation.Turn{}, err
	}
	if c.group, err = c.conversationFor(ctx, login); err != nil {
		return invocation.Turn{}, err
	}
	turnID, err := c.startTurn(ctx)
	return invocation.Turn{Group: c.group, TurnID: turnID, Catalog: catalog}, err
}

// conversationFor finds or makes the id's conversation with this login.
func (c *caller) conversationFor(ctx context.Context, login connection.Connection) (scope.Group, error) {
	owner := conversation.Owner{Command: string(ledger.ByCall), Connection: c.request.Connection}
	for n := 1; ; n++ {
		g, err := scope.Open(c.Connections, conversation.NumberedID(ledger.ByCall, n, c.id.Name))
		if err != nil {
			return scope.Group{}, err
		}
		state, err := g.ReadOwned(ctx, ledger.ByCall)
		switch {
		case err != nil && g.Listed().WrittenOff(ctx):
			continue
		case err != nil:
			// It may hold a call that the ledger has never been given.
			return scope.Group{}, fault.From(err).Dispatched(fault.DispatchUnknown)
		case !state.Scope.Locked:
			return g, g.Set(ctx, scope.Selection{Keys: []string{login.Key}, Lock: true, Owner: owner})
		case state.Scope.Members[0].Binding != login.Binding || state.Head.Block.Permanent() || state.RequireRoom(c.message()) != nil:
			// What an earlier login left open here would otherwise hold up its removal.
			if state.Head.Turn != nil && endTurn(ctx, g) == nil {
				_, _ = delivery.Send(ctx, g, delivery.Options{})
			}
		case state.Head.Block != nil:
			return g, g.Restore(ctx, false)
		default:
			return g, nil
		}
	}
}

// message is archived, so it names the tool and never its arguments.
func (c *caller) message() string {
	return cmp.Or(c.request.Reason, fmt.Sprintf("Run %.64s.", c.request.Tool))
}

// startTurn starts an open turn again if nothing ran in it, so that a run whose
// answer was lost is found. A new turn's id is random, since the Hub may remember
// turns that this store has pruned or lost.
func (c *caller) startTurn(ctx context.Context) (turnID string, err error) {
	state, err := c.group.Read(ctx)
	if err != nil {
		return "", err
	}
	turnID = rand.Text()
	if open := state.Head.Turn; open != nil {
		last, err := lastCall(state)
		if err == nil && last.NeverRan() && open.MessageDigest == state.Head.Digest(c.message()) {
			turnID = open.ID
		} else if err := cmp.Or(err, endTurn(ctx, c.group)); err != nil {
			return "", err
		}
	}
	_, err = turn.Start(ctx, c.group, turn.StartRequest{Turn: turnID, Message: c.message(), RequireScope: true, WithoutModel: true})
	return turnID, err
}
