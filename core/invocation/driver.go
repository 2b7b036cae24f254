package invocation

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
)

// driver takes one call as far as this command may.
type driver struct {
	scope.Group
	id, callID string
	// request is set when the caller brought the tool and its arguments.
	request    *Request
	resumption Resumption
	readOnly   bool
	patience   Patience

	// call is the latest that is known, and nil until it is journalled.
	call      *conversation.Call
	arguments jsontext.Value
	// mayDispatch is false once the turn that this command works in has ended.
	mayDispatch bool
	text        string
	approval    string
	duplicateOf string
	// twinHolder is the conversation of duplicateOf, if that is another one.
	twinHolder *conversation.Conversation
	replayed   bool
	timedOut   bool
	steps      int
	// undetermined means that the journal could not say whether the call ran.
	undetermined bool
	// onlooker is an inspection beside the process that is sending the call,
	// which alone may journal it.
	onlooker bool
	// noReceipts is learned from a Core older than 0.8.
	noReceipts bool
	// overriding is a failure that matters more than the state of the call.
	overriding error
}

// A lost answer is chased a few times even without --wait.
var recoveryPauses = [...]time.Duration{0, 100 * time.Millisecond, 500 * time.Millisecond}

const (
	firstPoll   = 50 * time.Millisecond
	longestPoll = 2 * time.Second
	// lockWait is how long a repeat waits for the process that is sending the
	// call, before it reports where the call stands.
	lockWait = 30 * time.Second
)

// run steps until the call has a result, or waiting can or may bring none.
func (d *driver) run(ctx context.Context) (Outcome, error) {
	deadline, poll, recoveries := time.Now().Add(d.patience.Wait), firstPoll, 0
	for {
		cause := d.step(ctx)
		if d.done() || !temporary(cause) || ctx.Err() != nil {
			return d.conclude(cause)
		}
		var least time.Duration
		if cause != nil {
			least = fault.From(cause).RetryAfter
		}
		if d.call.RateLimited() {
			least = max(least, time.Until(d.call.RetryAt))
		}
		pause, left := poll, time.Until(deadline)
		switch {
		case d.call.State == conversation.Unknown && recoveries < len(recoveryPauses) && least <= time.Second && !fault.Is(cause, fault.LockConflict):
			pause = recoveryPauses[recoveries]
			recoveries++
		case left <= 0 || least > left:
			d.timedOut = d.patience.Wait > 0
			return d.conclude(cause)
		default:
			if poll == firstPoll && d.patience.Waiting != nil {
				d.patience.Waiting(d.outcome())
			}
			pause, poll = min(pause, left), min(2*poll, longestPoll)
		}
		select {
		case <-time.After(max(pause, least)):
		case <-ctx.Done():
			return d.conclude(cmp.Or(cause, ctx.Err()))
		}
	}
}

// done reports that a further step could change nothing. A command that may not
// dispatch goes on only to learn what became of a lost answer.
func (d *driver) done() bool {
	if d.call == nil || !d.call.Unfinished() || d.overriding != nil {
		return true
	}
	return !d.mayDispatch && d.call.State != conversation.Unknown
}

// temporary reports that whatever stopped a step, if anything did, may pass.
func temporary(cause error) bool { return cause == nil || fault.ClassOf(cause) == fault.Unavailable }

// step does the next thing that the journal calls for.
func (d *driver) step(ctx context.Context) error {
	defer func() { d.steps++ }()
	return d.locked(ctx, func(state *conversation.State) error {
		if d.request != nil && d.call.NeverRan() {
			return d.send(ctx, state)
		}
		return d.recover(ctx, state)
	})
}

// locked runs work on the journal's current record, holding the call's lock.
// That lock is never held during a wait.
func (d *driver) locked(ctx context.Context, work func(*conversation.State) error) error {
	// Looking first keeps a mistaken id from leaving a lock file behind.
	if d.request == nil && d.call == nil {
		if _, err := d.load(); err != nil {
			d.undetermined = fault.ClassOf(err) == fault.Storage
			return err
		}
	}
	waiting, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if d.readOnly {
		cancel()
	}
	unlock, lockErr := d.LockCall(waiting, d.id)
	if lockErr == nil {
		defer unlock()
	} else if d.readOnly && fault.Is(lockErr, fault.LockConflict) {
		d.onlooker, lockErr = true, nil
	}
	state, err := d.load()
	if d.request != nil && d.call.NeverRan() && fault.Is(lockErr, fault.LockConflict) {
		lockErr = fault.InProgress.New("another process is sending this call").Next("Repeat the same command later.")
	}
	if err := cmp.Or(err, lockErr); err != nil {
		d.undetermined = fault.Is(err, fault.InProgress) || state == nil && fault.ClassOf(err) == fault.Storage
		return err
	}
	return work(state)
}

// load reads the call, and checks that a repeat really is the same call.
func (d *driver) load() (*conversation.State, error) {
	state, err := d.Read()
	if err != nil {
		return nil, err
	}
	call, err := state.Call(d.id)
	switch {
	case err != nil:
		return nil, err
	case call == nil && d.request == nil:
		return nil, fault.InvocationUnbound.New("this conversation has no such invocation").Dispatched(fault.DispatchUnknown)
	case call == nil:
		return state, nil
	}
	if d.call == nil && d.request != nil {
		d.replayed = !call.NeverRan()
	}
	d.call = call
	if d.request != nil && !d.sameCall(state) {
		d.overriding = fault.IDConflict.New("this call id was used with another authorization, tool or arguments").Dispatched(dispatchOf(call))
		return nil, d.overriding
	}
	if d.request != nil && d.request.AcrossTurns && call.NeverRan() && call.Turn != d.request.Turn {
		// The caller does not choose turns, so the id is free to run in this one.
		d.call = nil
	}
	turn := d.turn()
	d.mayDispatch = !d.readOnly && (turn == "" || state.IsOpen(turn))
	return state, nil
}

// turn is the turn that must be open for this command to dispatch, if any.
func (d *driver) turn() string {
	if d.request != nil {
		return d.request.Turn
	}
	return d.resumption.Turn
}

// sameCall also keeps the arguments, in case the call must be sent again.
func (d *driver) sameCall(state *conversation.State) bool {
	r, call := d.request, d.call
	if r.Tool != call.Tool && r.Tool != call.Alias || r.Ref != "" && r.Ref != call.Ref {
		return false
	}
	if d.arguments == nil {
		var err error
		if d.arguments, _, err = r.Arguments.Encode(catalog.Retyping(call.Typed)); err != nil {
			return false
		}
	}
	return call.Fingerprint == state.Head.Fingerprint(call.Ref, call.Tool, d.arguments)
}
