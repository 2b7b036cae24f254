package invocation

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
)

// Outcome is what is known of a call. All of it is safe to show a model.
type Outcome struct {
	ID    string    `json:"invocation_id,omitempty"`
	State hub.State `json:"state"`
	OK    bool      `json:"ok"`
	Tool  string    `json:"tool,omitempty"`
	Ref   string    `json:"authorization_ref,omitempty"`
	// Text is never stored, so a replay has it only if the Hub can be asked.
	Text           string         `json:"text"`
	Data           jsontext.Value `json:"data,omitzero"`
	Truncated      bool           `json:"truncated,omitzero"`
	BusinessStatus int            `json:"business_status,omitzero"`
	ApprovalID     int64          `json:"approval_id,omitzero"`
	Approval       string         `json:"approval_status,omitempty"`
	RetryAfterMS   *int64         `json:"retry_after_ms,omitzero"`
	Settled        string         `json:"settled,omitempty"`
	// Replayed means that this command found the call and sent nothing.
	Replayed    bool   `json:"replayed,omitzero"`
	TimedOut    bool   `json:"timed_out,omitzero"`
	DuplicateOf string `json:"original_invocation_id,omitempty"`
}

func (d *driver) outcome() Outcome {
	call := d.call
	if call == nil {
		o := Outcome{State: conversation.NotDispatched, DuplicateOf: d.duplicateOf}
		if d.request == nil {
			// An id that is not found here says nothing about its call.
			o.State = conversation.Unknown
		} else if hub.IsToolName(d.request.Tool) {
			o.Tool = d.request.Tool
		}
		return o
	}
	o := Outcome{
		ID: call.ID, State: call.State, OK: call.Applied(), Tool: call.Tool, Ref: call.Ref, Text: d.text,
		Truncated: looksCut(call.State, d.text), BusinessStatus: call.BusinessStatus, ApprovalID: call.ApprovalID,
		Settled: call.Settled, Replayed: d.replayed, TimedOut: d.timedOut, DuplicateOf: d.duplicateOf,
	}
	if data := jsontext.Value(d.text); data.IsValid() && (!o.Truncated || data.Kind() != '0') {
		o.Data = data
	}
	if call.State == hub.AwaitingApproval {
		o.Approval = cmp.Or(d.approval, "pending")
	}
	if call.RateLimited() && call.Unfinished() {
		o.RetryAfterMS = new(max(0, time.Until(call.RetryAt).Milliseconds()))
	}
	return o
}

// looksCut guesses, since the Hub cuts a result without saying so, and then
// trims whatever indentation the cut fell in.
func looksCut(state hub.State, result string) bool {
	const refusalUnits, indentation = 2048, 256
	units := text.Units(result)
	return units >= hub.MaxResultUnits || state == hub.BusinessRejected && units >= refusalUnits ||
		units > hub.MaxResultUnits-indentation && !jsontext.Value(result).IsValid()
}

// conclude gives the verdict on the call itself. What stopped this attempt,
// the cause, decides only where the call has no result of its own.
func (d *driver) conclude(cause error) (Outcome, error) {
	outcome := d.outcome()
	if cause != nil && fault.From(cause).RetryAfter > 0 && outcome.RetryAfterMS == nil && (d.call.NeverRan() || d.call.Unfinished()) {
		outcome.RetryAfterMS = new(fault.From(cause).RetryAfter.Milliseconds())
	}
	switch {
	case d.overriding != nil:
		if fault.Is(d.overriding, fault.IDConflict) {
			// The state is the earlier call's, and must not read as this one's success.
			outcome = Outcome{State: conversation.NotDispatched, Tool: d.request.Tool, DuplicateOf: d.id}
		}
		return outcome, d.overriding
	case d.call.NeverRan() && d.undetermined:
		outcome.State = conversation.Unknown
		return outcome, fault.From(cause).Dispatched(fault.DispatchUnknown)
	case d.call.NeverRan():
		return outcome, cause
	}
	if failure := verdict(d.call, d.approval, cause); failure != nil {
		if failure.Code == fault.RejectedBeforeDispatch {
			// With --get the reason would otherwise show nowhere.
			failure = failure.Detailed("%s", text.Excerpt(d.text))
		}
		return outcome, failure.Dispatched(dispatchOf(d.call))
	}
	return outcome, nil
}

// verdict is nil for a call that took effect. The order of its cases is their rank.
func verdict(call *conversation.Call, approval string, cause error) *fault.Error {
	lasting := !temporary(cause)
	switch {
	case call.Applied():
		return nil
	case call.Settled != "":
		return fault.SettledNotApplied.New("a person settled this call as %s", call.Settled)
	case call.State == hub.ReconciliationRequired:
		return fault.Reconciliation.New("the call was sent, and the Hub does not know whether it was applied")
	case call.MayHaveApplied():
		return fault.BusinessFailed.New("the business system answered HTTP %d, and may have applied the write", call.BusinessStatus)
	case call.State == hub.BusinessRejected:
		return fault.BusinessRejected.New("the business system answered HTTP %d", call.BusinessStatus)
	case call.State == hub.Denied:
		return fault.Denied.New("the approver denied this call")
	case !call.Unfinished():
		return fault.RejectedBeforeDispatch.New("the Hub rejected this call without running it")
	case fault.ClassOf(cause) == fault.Unknown:
		return fault.From(cause)
	case call.State == conversation.Unknown || call.State == hub.InProgress && lasting:
		failure := fault.OutcomeUnknown.New("the call may have run").Because(cause)
		if lasting {
			failure.Retryable, failure.NextAction = false, "Never use a new call id. A person must deal with the cause and resume this invocation, or check the business system and settle it."
		}
		return failure
	case fault.Is(cause, fault.CapabilityChanged):
		// The call stays open, so the usual advice would only meet the duplicate guard.
		return fault.CapabilityChanged.New("%s was changed or withdrawn while this call waited, so the Hub will not run it", call.Tool).
			Next("A person must close it with `bailinghub invocation settle --outcome not-applied`. Then search again and make a new call.")
	case lasting && fault.ClassOf(cause) != fault.Invalid && !fault.Is(cause, fault.TurnClosed):
		return fault.From(cause)
	case call.State == hub.InProgress:
		return fault.InProgress.New("the call is running elsewhere").Because(cause)
	case call.RateLimited():
		return fault.RateLimited.New("the call is rate-limited and has not run").Because(cause)
	case approval == "approved":
		return fault.AwaitingApproval.New("the call is approved and has not run yet").Because(cause).Next("Resume this invocation to run it.")
	}
	return fault.AwaitingApproval.New("the call awaits approval %d", call.ApprovalID).Because(cause)
}

func dispatchOf(call *conversation.Call) fault.Dispatch {
	if call == nil {
		return fault.NotDispatched
	}
	switch call.State {
	case hub.Executed, hub.BusinessRejected, hub.ReconciliationRequired:
		return fault.Attempted
	case conversation.Unknown, hub.InProgress:
		return fault.DispatchUnknown
	}
	return fault.NotDispatched
}
