package invocation

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/text"
)

// Outcome is what is known of a call. All of it is safe to show a model.
type Outcome struct {
	ID    string       `json:"invocation_id,omitempty"`
	State ledger.State `json:"state"`
	OK    bool         `json:"ok"`
	Tool  string       `json:"tool,omitempty"`
	Ref   string       `json:"authorization_ref,omitempty"`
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

	// Unconfirmed is why a pending call's state is only the last one known.
	Unconfirmed error `json:"-"`
	// Inherited means that the call is one of the conversation which this one continues.
	Inherited bool `json:"-"`
	// Conversation and Revision are what the call is bound to, and Limit is the rate limit that it met.
	Conversation, Revision string        `json:"-"`
	Limit                  hub.RateLimit `json:"-"`
}

// report is what one command has learned of a call.
type report struct {
	// call is the latest that is known, and nil until it is stored.
	call     *ledger.Call
	text     string
	approval string
	limit    hub.RateLimit
	// requested means that the caller brought the call itself, and tool is its tool.
	requested   bool
	tool        string
	duplicateOf string
	steps       int
	replayed    bool
	timedOut    bool
	// turnEnded means that the turn in which this command could dispatch is over.
	turnEnded bool
	// withdrawn means that the user has cancelled the call.
	withdrawn bool
	// undetermined means that the ledger could not say whether the call ran.
	undetermined bool
	// overriding is a failure that matters more than the state of the call.
	overriding error
}

func (r *report) outcome() Outcome {
	call := r.call
	if call == nil {
		if !r.requested {
			// An id that is not found here says nothing about its call.
			return Outcome{State: ledger.Unknown}
		}
		return Outcome{State: ledger.NotDispatched, Tool: r.tool, DuplicateOf: r.duplicateOf}
	}
	o := Outcome{
		ID: call.ID, State: call.State, OK: call.Applied(), Tool: call.Tool, Ref: call.Actor.Ref, Text: r.text,
		Truncated: looksCut(call.State, r.text), BusinessStatus: call.BusinessStatus, ApprovalID: call.ApprovalID,
		Settled: call.Settled, Replayed: r.replayed, TimedOut: r.timedOut, DuplicateOf: r.duplicateOf,
		Conversation: call.Conversation, Revision: call.Revision, Limit: r.limit,
	}
	if call.Settled == ledger.Cancelled && call.State == ledger.AwaitingApproval {
		// The Hub does not know of the cancellation, and its notice advises a resume.
		o.Text = ""
	}
	if data := jsontext.Value(o.Text); data.IsValid() && (!o.Truncated || data.Kind() != '0') {
		o.Data = data
	}
	if call.State == ledger.AwaitingApproval && call.Settled != ledger.Cancelled {
		o.Approval = cmp.Or(r.approval, "pending")
	}
	if call.RateLimited() && call.Unfinished() {
		o.RetryAfterMS = new(call.RateLimitLeft().Milliseconds())
	}
	return o
}

// looksCut guesses, since the Hub cuts a result without saying so, by bytes or by
// units, and then trims whatever indentation the cut fell in.
func looksCut(state ledger.State, result string) bool {
	const indentation = 256
	limit := hub.ResultCut
	if _, body, quoted := strings.Cut(result, "："); quoted && state == ledger.BusinessRejected {
		result, limit = body, hub.RefusalCut
	}
	near := func(size int) bool { return size > limit-indentation && size <= limit }
	units, value := text.Units(result), jsontext.Value(result)
	return units >= limit || (near(units) || near(len(result))) && (!value.IsValid() || value.Kind() == '0')
}

// conclude gives the verdict on the call itself. What stopped this attempt,
// the cause, decides only where the call has no result of its own.
func (r *report) conclude(cause error) (Outcome, error) {
	outcome := r.outcome()
	if cause != nil && fault.From(cause).RetryAfter > 0 && outcome.RetryAfterMS == nil && (r.call.NeverRan() || r.call.Unfinished()) {
		outcome.RetryAfterMS = new(fault.From(cause).RetryAfter.Milliseconds())
	}
	switch {
	case r.overriding != nil:
		return outcome, r.overriding
	case r.call.NeverRan() && r.undetermined:
		outcome.State = ledger.Unknown
		if fault.ClassOf(cause) == fault.Unavailable {
			cause = fault.OutcomeUnknown.New("the record of this id could not be read").Because(cause)
		}
		return outcome, fault.From(cause).Dispatched(fault.DispatchUnknown)
	case r.call.NeverRan():
		return outcome, cause
	case r.withdrawn && r.call.Unfinished():
		failure := fault.OutcomeUnknown.New("the call was cancelled while a request for it was under way, and may have run").
			Next("Nothing sends it again. If it stays unknown, a person must check the business system and settle it.")
		failure.Retryable = false
		return outcome, failure.Dispatched(fault.DispatchUnknown)
	}
	if failure := verdict(r.call, r.approval, cause); failure != nil {
		if failure.Code == fault.RejectedBeforeDispatch {
			// With --get the reason would otherwise show nowhere.
			failure = failure.Detailed("%s", text.Excerpt(r.text))
		}
		if failure.Code.Class == fault.Pending {
			outcome.Unconfirmed = cause
		}
		if r.requested && r.turnEnded && failure.Code.Class == fault.Pending && r.call.State != ledger.InProgress {
			failure = failure.Next(fault.ResumeInstead, r.call.ID)
			failure.Retryable = false
		}
		return outcome, failure.Dispatched(dispatchOf(r.call))
	}
	return outcome, nil
}

// inspected gives the result of an inspection, which fails only if it could not read.
func (r *report) inspected(err error) (Outcome, error) {
	if err == nil || r.call == nil {
		return r.outcome(), err
	}
	failure := fault.From(err)
	if failure.Code == fault.CapabilityChanged {
		// The usual advice is to call the tool anew.
		failure = failure.Next("The tool was withdrawn, so the Hub shows nothing of this call. Go by the state shown.")
		if r.call.Unfinished() || r.call.Open() {
			failure = failure.Next(fault.Reconciliation.Advice)
		}
	}
	return r.outcome(), failure.Dispatched(dispatchOf(r.call))
}

// verdict is nil for a call that took effect. The order of its cases is their rank.
func verdict(call *ledger.Call, approval string, cause error) *fault.Error {
	lasting := !temporary(cause)
	switch {
	case call.Applied():
		return nil
	case call.Settled == ledger.Cancelled:
		return fault.SettledNotApplied.New("this call was cancelled before it ran")
	case call.Settled != "":
		return fault.SettledNotApplied.New("a person settled this call as %s", call.Settled)
	case call.State == ledger.ReconciliationRequired && call.ReadOnly:
		return fault.ReadUnanswered.New("the business system did not answer this read")
	case call.State == ledger.ReconciliationRequired:
		return fault.Reconciliation.New("the call was sent, and the Hub does not know whether it was applied")
	case call.MayHaveApplied():
		return fault.BusinessFailed.New("the business system answered HTTP %d, and may have applied the write", call.BusinessStatus)
	case call.State == ledger.BusinessRejected:
		return fault.BusinessRejected.New("the business system answered HTTP %d", call.BusinessStatus)
	case call.State == ledger.Unexpected:
		return fault.UnexpectedResult.New("the call ran, and its result does not meet the condition %.200s", call.Expect)
	case call.State == ledger.Denied:
		return fault.Denied.New("the approver denied this call")
	case !call.Unfinished():
		return fault.RejectedBeforeDispatch.New("the Hub rejected this call without running it")
	case fault.ClassOf(cause) == fault.Unknown:
		return fault.From(cause)
	case call.State == ledger.Unknown || call.State == ledger.InProgress && lasting:
		failure := fault.OutcomeUnknown.New("the call may have run").Because(cause)
		if lasting {
			failure.Retryable, failure.NextAction = false, fault.Advise("Never use a new call id. A person must deal with the cause and resume this invocation, or check the business system and settle it.")
		}
		return failure
	case fault.Is(cause, fault.CapabilityChanged):
		// The call stays open, so the usual advice would only meet the duplicate guard.
		return fault.CapabilityChanged.New("%s was changed or withdrawn while this call waited, so the Hub will not run it", call.Tool).
			Next(fault.SettleThenCallAnew)
	case lasting && fault.ClassOf(cause) != fault.Invalid && !fault.Is(cause, fault.TurnClosed):
		return fault.From(cause)
	case call.State == ledger.InProgress:
		return fault.InProgress.New("the call is running elsewhere").Because(cause)
	case call.RateLimited():
		return fault.RateLimited.New("the call is rate-limited and has not run").Because(cause)
	case approval == "approved":
		return fault.AwaitingApproval.New("the call is approved and has not run yet").Because(cause).Next("Resume this invocation to run it.")
	}
	return fault.AwaitingApproval.New("the call awaits approval %d", call.ApprovalID).Because(cause)
}

func dispatchOf(call *ledger.Call) fault.Dispatch {
	if call == nil {
		return fault.NotDispatched
	}
	switch call.HubState() {
	case ledger.Executed, ledger.BusinessRejected, ledger.ReconciliationRequired:
		return fault.Attempted
	case ledger.Unknown, ledger.InProgress:
		return fault.DispatchUnknown
	}
	return fault.NotDispatched
}
