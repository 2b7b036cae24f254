package action

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/scope"
	"bailinghub/core/text"
	"bailinghub/core/turn"
)

// The conversation of a call has one turn with one call.
const (
	onlyTurn = "1"
	onlyCall = "call"
)

// CallRequest is one action from start to finish.
type CallRequest struct {
	Connection string
	// ID is unique in the home, and may be empty for a read.
	ID     string
	Reason string
	// Invocation brings the tool, its arguments and the wait.
	Invocation invocation.Request
}

// Called is the business outcome, and whether its audit trail reached the Hub.
type Called struct {
	invocation.Outcome
	Conversation string `json:"conversation,omitempty"`
	Delivered    bool   `json:"delivered"`
}

// Call runs an action, or continues or replays it. An attempt that provably
// never ran is ended, and the next one starts afresh with the current login.
func Call(ctx context.Context, connections *connection.Manager, request CallRequest) (Called, error) {
	s := series{connections: connections, command: byCall, name: cmp.Or(request.ID, "read-"+rand.Text())}
	nothing := Called{Outcome: invocation.Outcome{State: conversation.NotDispatched}}
	if err := text.CheckID("id", s.name); err != nil {
		return nothing, err
	}
	request.Invocation.Turn, request.Invocation.CallID, request.Invocation.OnlyRead = onlyTurn, onlyCall, request.ID == ""
	request.Invocation.AcrossConversations = true
	for generation := 1; ; generation++ {
		g, err := s.open(generation)
		if err != nil {
			return nothing, err
		}
		called, spent, err := s.attempt(ctx, g, request)
		if spent {
			continue
		}
		if called.State == "" {
			called.State = conversation.NotDispatched
		}
		if called.State != conversation.NotDispatched || fault.Is(err, fault.IDConflict) && called.DuplicateOf != "" {
			called.Conversation = g.ID
		}
		return called, err
	}
}

// attempt works in one conversation of the series. spent means that it never
// ran there and never will, so the next one is to be tried.
func (s series) attempt(ctx context.Context, g scope.Group, request CallRequest) (called Called, spent bool, err error) {
	unlock, lockErr := lockOwner(ctx, g, request.Invocation.Wait)
	if lockErr == nil {
		defer unlock()
	} else if !fault.Is(lockErr, fault.LockConflict) {
		return undetermined(lockErr)
	}
	state, call, err := readCall(g)
	if err == nil {
		err = s.checkOwner(state)
	}
	switch {
	case err != nil:
		return undetermined(err)
	case state.Scope.Locked && !repeatable(call):
		err = s.checkConnection(state.Scope, request.Connection)
	case lockErr != nil:
		return undetermined(fault.InProgress.New("another process is running this id").Next("Repeat the same command later."))
	case state.Scope.Locked && (call != nil || state.Head.Turn == nil || state.Head.Block != nil):
		return spend(ctx, g)
	default:
		// An open turn is started again, so that a run whose answer was lost is found.
		err = s.begin(ctx, g, request)
		if state.Scope.Locked && fault.Is(err, fault.ScopeFrozen, fault.IDConflict) {
			return spend(ctx, g)
		}
		if err != nil && fault.ClassOf(err) != fault.Unavailable {
			deliverCall(ctx, g)
		}
	}
	if err != nil {
		return called, false, err
	}
	called.Outcome, err = invocation.Invoke(ctx, g, request.Invocation)
	if lockErr == nil {
		called.Delivered = deliverCall(ctx, g)
	}
	if fault.Is(err, fault.CallIDRequired) {
		err = fault.From(err).Next("Add --id with an id that stays the same when this command is repeated.")
	}
	return called, false, err
}

// spend ends an attempt that never ran, after which it never can.
func spend(ctx context.Context, g scope.Group) (Called, bool, error) {
	if err := finishCall(ctx, g); err != nil {
		return undetermined(err)
	}
	_, _ = turn.Deliver(ctx, g, turn.DeliveryOptions{})
	return Called{}, true, nil
}

func undetermined(err error) (Called, bool, error) {
	outcome, err := unknown(err)
	return Called{Outcome: outcome}, false, err
}

// unknown is a failure before the journal could say whether the id ran.
func unknown(err error) (invocation.Outcome, error) {
	if fault.ClassOf(err) == fault.Unavailable {
		err = fault.OutcomeUnknown.New("the record of this id could not be read").Because(err)
	}
	return invocation.Outcome{State: conversation.Unknown}, fault.From(err).Dispatched(fault.DispatchUnknown)
}

func readCall(g scope.Group) (*conversation.State, *conversation.Call, error) {
	state, err := g.Read()
	if err != nil {
		return nil, nil, err
	}
	call, err := state.Call(g.InvocationID(onlyTurn, onlyCall))
	return state, call, err
}

// repeatable reports an attempt that may be made again: one that never ran, or
// a read that got no answer.
func repeatable(call *conversation.Call) bool {
	return call.NeverRan() || call.Unfinished() && !call.Open()
}

// checkConnection keeps one person from being told that another's call was theirs.
func (s series) checkConnection(frozen conversation.Scope, name string) error {
	c, err := s.connections.Resolve(name)
	switch {
	case err != nil && name == frozen.Owner.Connection:
		return nil
	case err != nil || c.Name != frozen.Owner.Connection && !slices.Contains(frozen.Keys(), c.Key):
		return fault.IDConflict.New("this id was used with the connection %q", frozen.Owner.Connection)
	case !frozen.Members[0].SamePerson(conversation.Member{Binding: c.Binding, Identity: c.Identity}):
		return fault.IDConflict.New("this id was used when %q was another person's login", frozen.Owner.Connection)
	}
	return nil
}

func (s series) begin(ctx context.Context, g scope.Group, request CallRequest) error {
	c, key, err := current(s.connections, request.Connection)
	if err != nil {
		return err
	}
	if err := g.Set(ctx, scope.Selection{Keys: []string{key}, Lock: true, Owner: conversation.Owner{Command: byCall, Connection: c.Name}}); err != nil {
		return err
	}
	// The message is archived, so it names the tool and never its arguments.
	message := cmp.Or(request.Reason, fmt.Sprintf("Run %.64s.", request.Invocation.Tool))
	_, err = turn.Start(ctx, g, turn.StartRequest{Turn: onlyTurn, Message: message})
	return err
}

// deliverCall reports whether everything reached the Hub. What did not stays
// pending, and never changes the business outcome.
func deliverCall(ctx context.Context, g scope.Group) bool {
	if finishCall(ctx, g) != nil {
		return false
	}
	if state, err := g.Read(); err != nil || state.Head.Turn != nil {
		return false
	}
	delivery, _ := turn.Deliver(ctx, g, turn.DeliveryOptions{})
	return delivery.Delivered
}
