// Package invocation reserves, sends and recovers business calls, so that each
// runs at most once and its caller learns what is known of it.
//
// A command takes a call forward in steps, each under the call's lock:
//
//	invoke.go    find the record of the host's id, and choose between the next two
//	send.go      a new attempt: bind it to a tool, prove, reserve (guard.go), post
//	recover.go   an earlier attempt: read its receipt, and resume or resend if that is safe
//	post.go      one request that can dispatch, and what its answer or refusal proves
//	follow.go    repeat steps until there is a result or the wait is over
//	forecast.go  what a call would do, for a dry run
//	outcome.go   turn what is known into a result and an exit class
package invocation

import (
	"cmp"
	"context"
	"time"

	"bailinghub/core/connection"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// Wait is how long to stay with a call that is pending.
type Wait struct {
	For time.Duration
	// Until, if set, ends the wait early when it is closed. A request under way is not cut off.
	Until <-chan struct{}
	// Began, if set, is told once when the wait begins.
	Began func(Outcome)
}

// Resumption says how far Resume may go.
type Resumption struct {
	Wait Wait
	// Turn, if set, must stay open: a model resumes only within its turn.
	Turn string
	// OnlyApproved dispatches nothing but a call that a person has approved.
	OnlyApproved bool
}

// Locate opens the conversation of an invocation, for a caller that has only its id.
func Locate(ctx context.Context, connections *connection.Manager, id string) (scope.Group, error) {
	call, err := ledger.Ledger{Store: connections.Store}.ByInvocation(ctx, id)
	if call == nil {
		return scope.Group{}, cmp.Or[error](err, fault.InvocationUnbound.New("no call here has this id").Next(fault.ListAllCalls))
	}
	return scope.Open(connections, call.Conversation)
}

// Resume continues a stored call, and may run it.
func Resume(ctx context.Context, g scope.Group, id string, how Resumption) (Outcome, error) {
	t := &tracker{Group: g}
	return t.follow(ctx, how.Wait, func() error {
		return t.withCall(ctx, id, func(ctx context.Context) error {
			state, err := t.Read(ctx)
			if err != nil {
				return err
			}
			t.turnEnded = how.Turn != "" && !state.IsOpen(how.Turn)
			if err := t.recover(ctx, state, permission{store: true, dispatch: !t.turnEnded, turn: how.Turn, onlyApproved: how.OnlyApproved}); err != nil || !t.call.NeverRan() {
				return err
			}
			return fault.InvalidInput.New("this call was never dispatched, so there is nothing to resume").Next("Repeat the original call.")
		})
	})
}

// Inspect reads a call's receipt and stores what it shows. It never dispatches,
// and fails only if it could not read.
func Inspect(ctx context.Context, g scope.Group, id string) (Outcome, error) {
	t := &tracker{Group: g}
	err := t.load(ctx, id)
	if err != nil {
		return t.inspected(err)
	}
	// Only the process that holds the lock may store, and an inspection does not wait for it.
	held, unlock, lockErr := t.Ledger().Lock(ctx, t.call.Key, 0)
	if lockErr == nil {
		defer unlock()
		ctx = held
		err = t.load(ctx, id)
	} else if !fault.Is(lockErr, fault.LockConflict) {
		err = lockErr
	}
	if err == nil {
		err = t.read(ctx, permission{store: lockErr == nil, inspect: true})
	}
	return t.inspected(err)
}

// Preview is Inspect that stores nothing.
func Preview(ctx context.Context, g scope.Group, id string) (Outcome, error) {
	t := &tracker{Group: g}
	err := t.load(ctx, id)
	if err == nil {
		err = t.read(ctx, permission{inspect: true})
	}
	return t.inspected(err)
}

func (t *tracker) read(ctx context.Context, may permission) error {
	state, err := t.Read(ctx)
	if err != nil {
		return err
	}
	return t.recover(ctx, state, may)
}

// Settle records a person's verdict on an open call, which is then never sent
// or resumed again.
func Settle(ctx context.Context, g scope.Group, id, verdict string) (Outcome, error) {
	t := &tracker{Group: g}
	err := t.withCall(ctx, id, func(ctx context.Context) error {
		if t.call.Settled != verdict && !t.call.Unfinished() && !t.call.Open() {
			return fault.AlreadySettled.New("this call is already closed, as %s", cmp.Or(t.call.Settled, string(t.call.State)))
		}
		if t.call.Settled == verdict {
			g.ClearStale(ctx)
			return nil
		}
		settled := *t.call
		settled.Settled = verdict
		if err := t.SaveCall(ctx, &settled); err != nil {
			return err
		}
		t.call = &settled
		return nil
	})
	return t.outcome(), err
}
