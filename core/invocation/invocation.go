// Package invocation reserves, sends and recovers business calls, so that each
// runs at most once and its caller learns what is known of it.
package invocation

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
	"bailinghub/core/text"
)

// Patience is how long to wait for a call that is pending.
type Patience struct {
	Wait time.Duration
	// Waiting, if set, is told once when the wait begins.
	Waiting func(Outcome)
}

// Request is one call, or a repeat of it.
type Request struct {
	Turn string
	// CallID may be empty for a read.
	CallID    string
	Tool      string
	Ref       string
	Arguments catalog.Arguments
	Patience
	// AllowDuplicate lifts the duplicate guard. It must come from the host.
	AllowDuplicate bool
	// AcrossConversations makes the guard also look for open writes in other
	// conversations, for a caller whose own is not all that it has done.
	AcrossConversations bool
	// OnlyRead refuses a write even with a CallID, for a caller that made it up.
	OnlyRead bool
	// AcrossTurns makes CallID unique in the conversation, not just the turn.
	AcrossTurns bool
}

// Invoke runs a call, or continues or replays it if its id is known.
func Invoke(ctx context.Context, g scope.Group, request Request) (Outcome, error) {
	callID, turn := cmp.Or(request.CallID, "read-"+rand.Text()), request.Turn
	if request.AcrossTurns {
		turn = ""
	}
	d := &driver{Group: g, id: g.InvocationID(turn, callID), callID: callID, request: &request, patience: request.Patience}
	if err := text.CheckID("call id", callID); err != nil {
		return d.conclude(err)
	}
	if !hub.IsToolName(request.Tool) {
		return d.conclude(fault.ToolNotFound.New("%.64q cannot be the name of a tool", request.Tool))
	}
	return d.run(ctx)
}

// Resumption says how far Resume may go.
type Resumption struct {
	Patience
	// Turn, if set, must stay open: a model resumes only within its turn.
	Turn string
	// OnlyApproved dispatches nothing but a call that a person has approved.
	OnlyApproved bool
}

// Resume continues a journalled call, and may run it.
func Resume(ctx context.Context, g scope.Group, id string, how Resumption) (Outcome, error) {
	return (&driver{Group: g, id: id, patience: how.Patience, resumption: how}).run(ctx)
}

// Inspect reads a call's receipt. It never dispatches, and fails only if it
// could not read.
func Inspect(ctx context.Context, g scope.Group, id string) (Outcome, error) {
	d := &driver{Group: g, id: id, readOnly: true}
	err := d.step(ctx)
	outcome := d.outcome()
	if err != nil && d.call != nil {
		err = fault.From(err).Dispatched(dispatchOf(d.call))
	}
	return outcome, err
}

// Settle records a person's verdict on an open call, which is then never sent
// or resumed again.
func Settle(ctx context.Context, g scope.Group, id, verdict string) (Outcome, error) {
	d := &driver{Group: g, id: id}
	err := d.locked(ctx, func(*conversation.State) error {
		switch {
		case d.call.Settled == verdict:
			return nil
		case !d.call.Unfinished() && !d.call.Open():
			return fault.AlreadySettled.New("this call is already closed, as %s", cmp.Or(d.call.Settled, string(d.call.State)))
		}
		settled := *d.call
		settled.Settled = verdict
		if err := d.Update(ctx, func(tx *conversation.Tx) error { tx.PutCall(&settled); return nil }); err != nil {
			return err
		}
		d.call = &settled
		return nil
	})
	return d.outcome(), err
}
