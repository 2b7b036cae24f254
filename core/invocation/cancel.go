package invocation

import (
	"cmp"
	"context"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// Cancel closes a call that has provably not run. Even where it fails, nothing here resumes the call.
// An approval that it opened stays open on the Hub, which has no way to withdraw one.
func Cancel(ctx context.Context, g scope.Group, id string) (Outcome, error) {
	t := &tracker{Group: g}
	err := t.withCall(ctx, id, func(ctx context.Context) error {
		if t.call.Unfinished() {
			// Only a request from here can dispatch, so the record stands if the Hub cannot be asked.
			if err := t.read(ctx, permission{store: true, inspect: true}); t.overriding != nil {
				return err
			}
		}
		call := *t.call
		switch {
		case call.Settled == ledger.Cancelled:
			return nil
		case call.Cancellable():
		case call.Unfinished():
			return cmp.Or(t.noteWithdrawn(ctx), t.storeWithdrawal(ctx, permission{store: true}),
				error(fault.NotCancellable.New("a request for this call is under way or got no answer, so it may have run").
					Dispatched(fault.DispatchUnknown).Next("Nothing here sends it again. Inspect the invocation later.")))
		case call.Open() || call.HubState() == ledger.Executed || call.Applied():
			return fault.NotCancellable.New("this call is %s, so it cannot be withdrawn", cmp.Or(call.Settled, string(call.State))).Dispatched(dispatchOf(&call))
		default:
			return fault.AlreadySettled.New("this call is already closed, as %s", cmp.Or(call.Settled, string(call.State)))
		}
		call.Settled = ledger.Cancelled
		if err := t.SaveCall(ctx, &call); err != nil {
			return err
		}
		t.call = &call
		return nil
	})
	return t.outcome(), err
}

// Withdraw is Cancel that waits for neither the Hub nor the call's lock before it stores the
// wish. Whichever command learns that the call has not run then cancels it.
func Withdraw(ctx context.Context, g scope.Group, id string) (Outcome, error) {
	t := &tracker{Group: g}
	err := t.load(ctx, id)
	if err == nil {
		err = t.noteWithdrawn(ctx)
	}
	if err == nil && t.call.Unfinished() {
		err = t.withCall(ctx, id, func(ctx context.Context) error { return t.storeWithdrawal(ctx, permission{store: true}) })
	}
	return t.outcome(), err
}

func (t *tracker) noteWithdrawn(ctx context.Context) error {
	t.withdrawn = true
	return t.Record(ctx, func(tx *conversation.Tx) error {
		tx.Withdraw(t.call)
		return nil
	})
}

// applyWithdrawal cancels a withdrawn call that has provably not run. One that a request
// may yet run is unknown, and does not wait for anything.
func (r *report) applyWithdrawal() {
	switch {
	case !r.withdrawn:
	case r.call.Cancellable():
		r.call.Settled = ledger.Cancelled
	case r.call.Waiting():
		r.call.State, r.text = ledger.Unknown, ""
	}
}

func (t *tracker) storeWithdrawal(ctx context.Context, may permission) error {
	before := *t.call
	if t.applyWithdrawal(); !may.store || !changed(&before, t.call) {
		return nil
	}
	return t.save(ctx)
}
