package invocation

import (
	"cmp"
	"reflect"
	"time"

	"bailinghub/core/hub"
	"bailinghub/core/ledger"
)

const (
	// hubLockLifetime is how long the Hub waits for a dispatch. After that, one
	// with no recorded end is no longer in flight.
	hubLockLifetime = 16 * time.Minute
	// defaultRetryDelay is for a Core that names none.
	defaultRetryDelay = time.Second
)

func changed(before, after *ledger.Call) bool { return !reflect.DeepEqual(before, after) }

// noteUnanswered keeps a call from passing for one that provably cannot run, for as long
// as its last request may be on its way.
func noteUnanswered(call *ledger.Call) {
	if call.State == ledger.Unknown && !call.Refused {
		call.InTransitUntil = call.SentAt.Add(hubLockLifetime)
	}
}

// learnAnswer applies the answer to an invoke or resume.
func (t *tracker) learnAnswer(before ledger.Call, result hub.Result, resumed bool) {
	mayHaveRun := before.State == ledger.Unknown || before.State == ledger.InProgress
	switch {
	case result.State == hub.InProgress && before.State == ledger.Unknown:
		// That says only that some request holds the lock.
	case t.noReceipts && resumed && mayHaveRun && !before.ReadOnly && result.State == hub.RejectedBeforeDispatch && !result.RateLimited():
		// Core 0.7 answers so for any call whose arguments it did not keep, even one that it dispatched.
		t.learn(hub.Result{State: hub.ReconciliationRequired})
	case result.RateLimited() && result.RetryAfterMS == 0 && !before.NeverRan() && !before.RateLimited():
		// The app's own limit turned this request away unread.
		t.call = &before
	default:
		// The Hub compares the arguments before it answers so.
		t.call.RetryAt, t.call.Contested, t.call.ToolChanged = time.Time{}, false, false
		t.learn(result)
	}
}

// learnReceipt never moves a call back from a definite result.
func (r *report) learnReceipt(receipt hub.Receipt) {
	call, result := r.call, receipt.Result
	if receipt.Approval.ID > 0 {
		r.approval, call.ApprovalID = receipt.Approval.Status, receipt.Approval.ID
	}
	if call.Acknowledged && receipt.Untouched() {
		// The Hub had its record already, so this one does not show that the last request arrived.
		noteUnanswered(call)
	}
	call.Acknowledged, call.Refused = true, false
	overdue := time.Since(call.SentAt) >= hubLockLifetime
	final := result != nil && result.State != hub.AwaitingApproval && result.State != hub.InProgress && !result.RateLimited() &&
		(result.State != hub.ReconciliationRequired || !receipt.InFlight() || overdue)
	definite := call.HubState() == ledger.Executed || call.State == ledger.BusinessRejected || call.State == ledger.Denied ||
		call.State == ledger.RejectedBeforeDispatch && !call.RateLimited()
	switch {
	case final && (!definite || ledger.State(result.State) == call.HubState()):
		// Even after a person's verdict: a delayed request can prove it wrong.
		r.learn(*result)
	case !call.Unfinished():
	case !receipt.Untouched() && overdue && (result == nil || result.State == hub.InProgress):
		// The Hub died while it ran a call that it does not journal.
		r.learn(hub.Result{State: hub.ReconciliationRequired})
	case !receipt.Untouched():
		if call.State != ledger.Unknown {
			r.learn(hub.Result{State: hub.InProgress})
		}
	case r.approval == "denied":
		r.learn(hub.Result{State: hub.Denied})
	case result != nil && result.State != hub.InProgress:
		r.learn(*result)
	case r.approval != "":
		r.learn(hub.Result{State: hub.AwaitingApproval})
	}
}

func (r *report) learn(result hub.Result) {
	call := r.call
	call.State, call.BusinessStatus, call.ApprovalID = stateAfter(call, result), result.BusinessStatus, cmp.Or(result.ApprovalID, call.ApprovalID)
	// in_progress can come before there is a record, and so can a rate limit that names no delay.
	call.Acknowledged = call.Acknowledged || result.State != hub.InProgress && (!result.RateLimited() || result.RetryAfterMS > 0)
	switch {
	case !result.RateLimited():
		call.LimitedAt, call.RetryAt = time.Time{}, time.Time{}
	case call.RetryAt.IsZero():
		call.LimitedAt = time.Now().UTC()
		call.RetryAt = call.LimitedAt.Add(cmp.Or(time.Duration(result.RetryAfterMS)*time.Millisecond, defaultRetryDelay))
	}
	r.text, r.limit = result.Text, result.RateLimit
}

// stateAfter judges a result against the call's condition only when it first arrives.
func stateAfter(call *ledger.Call, result hub.Result) ledger.State {
	switch state := ledger.State(result.State); {
	case state == call.HubState():
		return call.State
	case state == ledger.Executed && call.Expect != "" && !meets(result.Text, call.Expect):
		return ledger.Unexpected
	default:
		return state
	}
}
