package invocation

import (
	"context"
	"reflect"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
)

// hubLockLifetime is how long the Hub waits for a dispatch. After that, one
// with no recorded end is no longer in flight.
const hubLockLifetime = 16 * time.Minute

// recover continues a call that may have reached the Hub. It reads before it
// sends, and sends only under the same invocation id.
func (d *driver) recover(ctx context.Context, state *conversation.State) error {
	call := d.call
	switch {
	case call.NeverRan():
		if d.readOnly {
			return nil
		}
		return fault.InvalidInput.New("this call was never dispatched, so there is nothing to resume").Next("Repeat the original call.")
	case !d.readOnly && (call.Settled != "" || mustWait(call)):
		return nil
	}
	member, err := state.Scope.Member(call.Ref)
	if err != nil {
		return err
	}
	var receipt hub.Receipt
	var receiptErr error
	read := func() {
		if !d.noReceipts {
			receipt, receiptErr = d.Client(member).Receipt(ctx, call.Invocation())
		}
	}
	if d.steps > 0 && call.State == hub.AwaitingApproval && !d.noReceipts && state.Head.Block == nil {
		// While a person thinks, one read per poll is enough.
		read()
		if receiptErr == nil && receipt.Approval.Status == "pending" || fault.ClassOf(receiptErr) == fault.Unavailable {
			return receiptErr
		}
	}
	purpose := scope.ToDeliver
	if d.mayDispatch && call.Unfinished() {
		purpose = scope.ToAct
	}
	proof, err := d.Prove(ctx, state, purpose, read)
	switch {
	case err != nil:
		return err
	case d.noReceipts || fault.Is(receiptErr, fault.HubUnsupported):
		d.noReceipts = true
		return d.recoverBlind(ctx, proof, member)
	case fault.Is(receiptErr, fault.InvocationNotFound):
		return d.resend(ctx, proof, member)
	case receiptErr != nil:
		return d.Observe(ctx, member.Ref, receiptErr)
	}
	before := *call
	d.learnReceipt(receipt)
	if !d.onlooker && !reflect.DeepEqual(before, *call) {
		if err := d.save(ctx); err != nil {
			return err
		}
	}
	switch {
	case !d.mayDispatch || !receipt.Untouched():
		return nil
	case call.State == hub.Denied && (receipt.Result == nil || receipt.Result.State != hub.Denied) && state.Head.Task != nil:
		// Only a resume returns a denied call's share of the task's budget.
		_, _ = d.Client(member).Resume(ctx, call.Invocation())
		return nil
	case !call.Unfinished() || d.approval == "pending" || mustWait(call):
		return nil
	case d.resumption.OnlyApproved && d.approval != "approved":
		return nil
	}
	return d.again(ctx, proof, true)
}

// mustWait reports a rate limit that has yet to pass.
func mustWait(call *conversation.Call) bool {
	return call.RateLimited() && time.Now().Before(call.RetryAt)
}

// learnReceipt never moves a call back from a definite result.
func (d *driver) learnReceipt(receipt hub.Receipt) {
	call, result := d.call, receipt.Result
	if receipt.Approval.ID > 0 {
		d.approval, call.ApprovalID = receipt.Approval.Status, receipt.Approval.ID
	}
	call.Acknowledged = true
	overdue := time.Since(call.SentAt) >= hubLockLifetime
	final := result != nil && result.State != hub.AwaitingApproval && result.State != hub.InProgress && !result.RateLimited() &&
		(result.State != hub.ReconciliationRequired || !receipt.InFlight() || overdue)
	definite := call.State == hub.Executed || call.State == hub.BusinessRejected || call.State == hub.Denied ||
		call.State == hub.RejectedBeforeDispatch && !call.RateLimited()
	switch {
	case final && (!definite || result.State == call.State):
		// Even after a person's verdict: a delayed request can prove it wrong.
		d.learn(*result)
	case !call.Unfinished():
	case !receipt.Untouched() && overdue && (result == nil || result.State == hub.InProgress):
		// The Hub died while it ran a call that it does not journal.
		d.learn(hub.Result{State: hub.ReconciliationRequired})
	case !receipt.Untouched():
		if call.State != conversation.Unknown {
			d.learn(hub.Result{State: hub.InProgress})
		}
	case d.approval == "denied":
		d.learn(hub.Result{State: hub.Denied})
	case result != nil && result.State != hub.InProgress:
		d.learn(*result)
	case d.approval != "":
		d.learn(hub.Result{State: hub.AwaitingApproval})
	}
}

// resend handles a Hub with no record. The original request goes again only if
// the Hub never acknowledged it, the caller brought it, and its turn is open.
func (d *driver) resend(ctx context.Context, proof *scope.Proof, member conversation.Member) error {
	if !d.canResend(proof.State) {
		failure := fault.InvocationNotFound.New("the Hub has no record of this call")
		if resendable(proof.State, d.call) {
			return failure.Next("Repeat the original call with the same call id and arguments. Never use a new call id.")
		}
		return failure
	}
	err := d.again(ctx, proof, false)
	if !fault.Is(err, fault.CapabilityChanged) || d.noReceipts {
		return err
	}
	// If there is still no record, a delayed first request is as stale as this one.
	if _, receiptErr := d.Client(member).Receipt(ctx, d.call.Invocation()); !fault.Is(receiptErr, fault.InvocationNotFound) {
		return err
	}
	d.call.State = conversation.NotDispatched
	if err := d.save(ctx); err != nil {
		return err
	}
	return d.sendRefreshed(ctx)
}

func (d *driver) canResend(state *conversation.State) bool {
	return d.request != nil && d.mayDispatch && resendable(state, d.call)
}

// resendable reports a call that could go again, if a caller brought its arguments.
func resendable(state *conversation.State, call *conversation.Call) bool {
	return call.Unfinished() && !call.Acknowledged && state.IsOpen(call.Turn)
}

// recoverBlind is for Core 0.7, where only a resume or a resend can tell.
func (d *driver) recoverBlind(ctx context.Context, proof *scope.Proof, member conversation.Member) error {
	call := d.call
	switch {
	case d.readOnly:
		return fault.HubUnsupported.New("this Hub has no receipts, so only the journal's state is shown").Next("`bailinghub invocation resume` asks the Hub, and may run an approved call.")
	case !call.Unfinished():
		// The Hub answers a resume of a finished call from its record.
		result, err := d.Client(member).Resume(ctx, call.Invocation())
		if err == nil && result.State == call.State {
			d.text = result.Text
		}
		return nil
	case d.canResend(proof.State):
		return d.again(ctx, proof, false)
	case !d.mayDispatch || d.resumption.OnlyApproved && call.ApprovalID == 0:
		return nil
	case call.RateLimited() && call.ApprovalID == 0:
		return fault.RateLimited.New("on this Hub a resume would end a rate-limited call without running it").
			Next("Repeat the original call with the same call id, while its turn is open.")
	}
	return d.again(ctx, proof, true)
}

// again journals and sends a resume, or the original request.
func (d *driver) again(ctx context.Context, proof *scope.Proof, resume bool) error {
	before, sending := *d.call, *d.call
	err := proof.Admit(ctx, func(tx *conversation.Tx) error {
		if turn := d.turn(); turn != "" {
			if _, err := tx.OpenTurn(turn); err != nil {
				return err
			}
		}
		tx.Sending(&sending)
		return nil
	})
	if err != nil {
		return err
	}
	d.call, d.replayed, d.text = &sending, false, ""
	return d.post(ctx, proof.State, before, resume)
}
