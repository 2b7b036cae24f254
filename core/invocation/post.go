package invocation

import (
	"cmp"
	"context"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// post sends a call that is stored as Unknown, and stores the answer. before is
// what to go back to if this request provably did nothing.
func (t *tracker) post(ctx context.Context, proof *scope.Proof, before ledger.Call, resume bool) error {
	send := t.client().Invoke
	if resume {
		send = t.client().Resume
	}
	result, err := send(ctx, t.onWire())
	switch {
	case err == nil:
		t.learnAnswer(before, result, resume)
	case fault.Is(err, fault.InvocationConflict) && !resume:
		return t.joinEarlierRequest(ctx, proof, err)
	case fault.From(err).Dispatch != fault.NotDispatched:
		// This only marks the record as one that must exist, so its failure changes nothing.
		_, t.newRow = t.SaveCall(ctx, t.call), false
		return err
	case resume && before.Refused && fault.Is(err, fault.InvocationNotFound):
		t.call.State, err = ledger.NotDispatched, nil
	case hub.MayHideRepeat(err) && before.State != ledger.Unknown:
		err = t.confirmRefusal(ctx, before, err)
	default:
		t.call = &before
	}
	return cmp.Or(t.save(ctx), t.Observe(ctx, t.call.Actor.Ref, err))
}

// confirmRefusal asks the Hub whether a refused request really did nothing. A proxy
// may have sent it twice, and passed on only the answer to the second.
func (t *tracker) confirmRefusal(ctx context.Context, before ledger.Call, refusal error) error {
	receipt, err := t.receipt(ctx)
	switch {
	case t.noReceipts && !before.NeverRan():
		// Core 0.7 cannot be asked without dispatching, and the call stays open anyway.
		t.call = &before
		return refusal
	case t.noReceipts:
		var result hub.Result
		if result, err = t.client().Resume(ctx, t.onWire()); err == nil {
			t.learnAnswer(*t.call, result, true)
			return nil
		}
	case fault.Is(err, fault.InvocationConflict):
		// The Hub's record is of an earlier request, so the refused one made none.
		t.call.Contested = true
		return refusal
	case err == nil && (!receipt.Untouched() || before.NeverRan() && receipt.Result != nil && receipt.Result.State != hub.InProgress):
		t.learnReceipt(receipt)
		return rejectionIn(refusal)
	case err == nil && fault.Is(refusal, fault.TaskConcurrency) && !before.ReadOnly && (before.NeverRan() || before.RateLimited()):
		// The Hub has reserved the write's share of the task's budget, which only running it puts to use.
		t.call.RetryAt = time.Time{}
		t.learn(hub.Result{State: hub.RejectedBeforeDispatch, AutoRetry: true, RetryAfterMS: defaultRetryDelay.Milliseconds(), Text: fault.TaskConcurrency.Meaning})
		return nil
	}
	if err == nil || fault.Is(err, fault.InvocationNotFound) {
		t.call = &before
	} else if before.NeverRan() {
		t.call.Refused, t.refusal = true, refusal
	}
	return refusal
}

// rejectionIn keeps a refusal that must block the conversation, whatever became of the call.
func rejectionIn(refusal error) error {
	if scope.IsRejection(refusal) {
		return refusal
	}
	return nil
}

// joinEarlierRequest handles an id that the Hub knows from a request which this
// store has forgotten, as after a restore. Sent again with that request's run, the
// call either gets its result or is shown to differ from it.
func (t *tracker) joinEarlierRequest(ctx context.Context, proof *scope.Proof, conflict error) error {
	t.call.Contested = true
	next := *t.call
	receipt, err := t.receipt(ctx)
	switch {
	case err != nil && !fault.Is(err, fault.InvocationConflict):
		if temporary(err) {
			conflict = err
		}
		return cmp.Or(t.save(ctx), conflict)
	case receipt.Tool == next.Tool && receipt.RunID != next.RunID:
		next.RunID = receipt.RunID
	case next.Owner != ledger.ByHost && receipt.Rejected():
		next.ID, next.RunID, next.Contested = ledger.Corrected(next.ID), runOfTurn(proof.State, &next), false
	default:
		return cmp.Or(t.save(ctx), conflict)
	}
	t.call = &next
	return t.postAgain(ctx, proof, next.Turn, false)
}

func runOfTurn(state *conversation.State, call *ledger.Call) string {
	if state.IsOpen(call.Turn) {
		return state.Head.Turn.Runs[call.Actor.Ref].ID
	}
	return call.RunID
}

// postAgain stores and sends a resume, or the original request. turn, if set, must be open.
func (t *tracker) postAgain(ctx context.Context, proof *scope.Proof, turn string, resume bool) error {
	noteUnanswered(t.call)
	before, sending := *t.call, *t.call
	err := proof.Admit(ctx, func(tx *conversation.Tx) error {
		if turn != "" {
			if _, err := tx.OpenTurn(turn); err != nil {
				return err
			}
		}
		if t.withdrawn = tx.Head.Withdrawn(t.call); !t.withdrawn {
			tx.Sending(&sending)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if t.withdrawn {
		return t.storeWithdrawal(ctx, permission{store: true})
	}
	t.call, t.replayed, t.text = &sending, false, ""
	return t.post(ctx, proof, before, resume)
}
