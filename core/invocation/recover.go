package invocation

import (
	"cmp"
	"context"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// permission is what a command may do about a call that is stored already.
type permission struct {
	// store is for the holder of the call's lock.
	store    bool
	dispatch bool
	// inspect asks the Hub even about a call that is settled or rate-limited.
	inspect bool
	// turn, if set, must still be open at a dispatch.
	turn         string
	onlyApproved bool
}

// recover continues a call that may have reached the Hub. It reads before it
// sends, and sends only under the same invocation id.
func (t *tracker) recover(ctx context.Context, state *conversation.State, may permission) error {
	err := t.askAndContinue(ctx, state, may)
	if may.store && fault.Is(err, fault.CapabilityChanged) && t.call.Waiting() && !t.call.ToolChanged {
		t.call.ToolChanged = true
		_ = t.SaveCall(ctx, t.call) // this only lets a status say so
	}
	return err
}

func (t *tracker) askAndContinue(ctx context.Context, state *conversation.State, may permission) error {
	call := t.call
	if t.withdrawn = state.Head.Withdrawn(call); t.withdrawn {
		may.dispatch = false
		if err := t.storeWithdrawal(ctx, may); err != nil {
			return err
		}
	}
	if call.NeverRan() || !may.inspect && (call.Settled != "" || call.RateLimitLeft() > 0) {
		return nil
	}
	if t.steps > 0 && call.State == ledger.AwaitingApproval && state.Head.Block == nil {
		// While a person thinks, one read per poll is enough.
		if receipt, err := t.receipt(ctx); err == nil && receipt.Approval.Status == "pending" || fault.ClassOf(err) == fault.Unavailable {
			return err
		}
	}

	var receipt hub.Receipt
	var receiptErr error
	proof, err := t.prove(ctx, state, may, func() { receipt, receiptErr = t.receipt(ctx) })
	switch {
	case err != nil:
		return err
	case t.noReceipts:
		return t.recoverWithoutReceipts(ctx, proof, may)
	case fault.Is(receiptErr, fault.InvocationNotFound):
		return t.recoverUnrecorded(ctx, proof, may)
	case fault.Is(receiptErr, fault.InvocationConflict) || receiptErr == nil && call.Contested:
		// The Hub's record may be of another call, so only its answer to ours counts.
		if t.canResend(proof.State, may) {
			return t.postAgain(ctx, proof, may.turn, false)
		}
		return fault.InvocationConflict.New("the Hub holds an earlier call under this invocation id")
	case receiptErr != nil:
		return t.Observe(ctx, call.Actor.Ref, receiptErr)
	}

	before := *call
	t.learnReceipt(receipt)
	t.applyWithdrawal()
	if may.store && changed(&before, call) {
		if err := t.save(ctx); err != nil {
			return err
		}
	}
	switch {
	case !may.dispatch || !receipt.Untouched():
		return nil
	case call.State == ledger.Denied && (receipt.Result == nil || receipt.Result.State != hub.Denied) && state.Head.Task != nil:
		// Only a resume returns a denied call's share of the task's budget.
		_, _ = t.client().Resume(ctx, t.onWire())
		return nil
	case !call.Unfinished() || t.approval == "pending" || call.RateLimitLeft() > 0 || may.onlyApproved && t.approval != "approved":
		return nil
	}
	return t.postAgain(ctx, proof, may.turn, true)
}

// prove checks the members, with read in the same round. A finished call needs
// only its own login, once its conversation has been pruned.
func (t *tracker) prove(ctx context.Context, state *conversation.State, may permission, read func()) (*scope.Proof, error) {
	member := conversation.MemberOf(t.call.Actor)
	if current, _ := state.Scope.Member(member.Ref); current.Binding != member.Binding {
		if t.call.Unfinished() {
			return nil, cmp.Or(state.Scope.RequireBusiness(), error(fault.ScopeLost.New("the conversation of this call is gone")))
		}
		return &scope.Proof{State: state}, scope.ProveLogin(ctx, t.Connections, member.Binding, read)
	}
	purpose := scope.ToDeliver
	if may.dispatch && t.call.Unfinished() {
		purpose = scope.ToAct
	}
	return t.Prove(ctx, state, purpose, read)
}

func (t *tracker) receipt(ctx context.Context) (hub.Receipt, error) {
	if t.noReceipts {
		return hub.Receipt{}, fault.HubUnsupported.New("this Hub has no receipts")
	}
	receipt, err := t.client().Receipt(ctx, t.onWire())
	t.noReceipts = fault.Is(err, fault.HubUnsupported)
	return receipt, err
}

// recoverUnrecorded handles a Hub with no record. The original request goes again
// only if the Hub never acknowledged it, the caller brought it, and its turn is open.
func (t *tracker) recoverUnrecorded(ctx context.Context, proof *scope.Proof, may permission) error {
	if t.call.Refused && t.call.Unfinished() {
		return t.neverRan(ctx, may)
	}
	if !t.canResend(proof.State, may) {
		failure := fault.InvocationNotFound.New("the Hub has no record of this call")
		if resendable(proof.State, t.call) {
			return failure.Next("Repeat the original call with the same call id and arguments. Never use a new call id.")
		}
		return failure
	}
	err := t.postAgain(ctx, proof, may.turn, false)
	if !fault.Is(err, fault.CapabilityChanged) {
		return err
	}
	// If there is still no record, a delayed first request is as stale as this one.
	if _, receiptErr := t.receipt(ctx); !fault.Is(receiptErr, fault.InvocationNotFound) {
		return err
	}
	t.refusal = err
	return t.neverRan(ctx, may)
}

func (t *tracker) neverRan(ctx context.Context, may permission) error {
	t.call.State, t.call.Refused = ledger.NotDispatched, false
	if !may.store {
		return nil
	}
	return t.save(ctx)
}

func (t *tracker) canResend(state *conversation.State, may permission) bool {
	return t.arguments != nil && may.dispatch && resendable(state, t.call)
}

// resendable reports a call that could go again, if a caller brought its arguments.
func resendable(state *conversation.State, call *ledger.Call) bool {
	return call.Unfinished() && !call.Acknowledged && !state.Head.Withdrawn(call) && state.IsOpen(call.Turn)
}

// recoverWithoutReceipts is for Core 0.7, where only a resume or a resend can tell.
func (t *tracker) recoverWithoutReceipts(ctx context.Context, proof *scope.Proof, may permission) error {
	call := t.call
	switch {
	case may.inspect:
		return fault.HubUnsupported.New("this Hub has no receipts, so only the stored state is shown").Next(fault.ResumeToAsk)
	case !call.Unfinished():
		// The Hub answers a resume of a finished call from its record.
		result, err := t.client().Resume(ctx, t.onWire())
		if err == nil && ledger.State(result.State) == call.HubState() {
			t.text = result.Text
		}
		return nil
	case t.canResend(proof.State, may) && !call.Refused:
		return t.postAgain(ctx, proof, may.turn, false)
	case call.Contested:
		return fault.InvocationConflict.New("the Hub holds an earlier call under this invocation id")
	case !may.dispatch || may.onlyApproved && call.ApprovalID == 0:
		return nil
	case call.RateLimited() && call.ApprovalID == 0:
		return fault.RateLimited.New("on this Hub a resume would end a rate-limited call without running it").
			Next("Repeat the original call with the same call id, while its turn is open.")
	}
	return t.postAgain(ctx, proof, may.turn, true)
}
