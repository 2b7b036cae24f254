package modeltools

import (
	"strings"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
)

// IDs says who gives calls their ids, and so whether a model can repeat one.
type IDs int

const (
	// HostIDs are out of the model's sight: whatever it sends is a new call.
	HostIDs IDs = iota
	// RequestIDs are chosen by the model, as the argument request_id.
	RequestIDs
)

const (
	resumeIt     = "continue it with " + catalog.ResumeTool + "."
	stopUnknown  = "Stop. Tell the user that this may have run, and that a person must check the business system."
	stopBlocked  = "Stop. Tell the user that a person must put this right first."
	tryLater     = "Nothing was done. Try again later, or tell the user."
	correctIt    = "Read the result, correct the arguments and call again."
	searchAnew   = "Search again, and call the tool as it is then declared."
	stillOpen    = "Tell the user that this is still open. It began in an earlier conversation, so you cannot continue it."
	stopTurnOver = "Stop. Tell the user what is still undone."
)

// Describe puts the failure of an answer in words that a model can act on with
// its tools. It is nil for no failure.
func Describe(answer any, failure error, ids IDs) *fault.Document {
	outcome, _ := answer.(invocation.Outcome)
	d := ids.reword(fault.ForModel(failure), outcome.ID != "" && outcome.State != ledger.NotDispatched && !outcome.Inherited)
	if outcome.Inherited && fault.ClassOf(failure) == fault.Pending {
		d.NextAction = fault.Advise(stillOpen)
	}
	return d
}

func (ids IDs) reword(original *fault.Document, resumable bool) *fault.Document {
	if original == nil {
		return nil
	}
	d := *original
	if advice := ids.advise(&d, resumable); advice != "" {
		d.NextAction = fault.Advise("%s", advice)
	}
	id := "id"
	if ids == RequestIDs {
		id = "request_id"
	}
	plain := strings.NewReplacer("a call id", "its own "+id, "call id", id, "the same command", "the same call", "the command", "the call", "this command", "this call")
	d.Message, d.NextAction = plain.Replace(d.Message), fault.Advise("%s", plain.Replace(d.NextAction.String()))
	return &d
}

// advise returns "" where the failure's own advice suits a model.
func (ids IDs) advise(d *fault.Document, resumable bool) string {
	code, own := fault.Named(d.Code), d.NextAction.String()
	switch {
	case code == nil:
		return ""
	case code == fault.RateLimited && resumable:
		return "After retry_after_ms, " + resumeIt
	case code == fault.AwaitingApproval && own != code.Advice:
		return "To run it once it is approved, " + resumeIt
	case code == fault.AwaitingApproval:
		return "Tell the user that it awaits approval. Once it is approved, " + resumeIt
	case code.Class == fault.Pending && resumable:
		return "Wait, then " + resumeIt
	case code == fault.OutcomeUnknown && d.Retryable && resumable:
		return "It may have run. To find out, " + resumeIt
	case code == fault.RejectedBeforeDispatch:
		return correctIt
	case code == fault.CapabilityChanged && d.Dispatch == fault.NotDispatched && !resumable:
		return searchAnew
	case ids == RequestIDs:
		return ""
	}
	return adviseWithoutIDs(code, own, d.Dispatch)
}

// adviseWithoutIDs is for a model that can neither repeat a call nor do a host's work.
func adviseWithoutIDs(code *fault.Code, own string, dispatch fault.Dispatch) string {
	switch {
	case code.Class == fault.Unknown || code.Class == fault.Bug || code.Class == fault.Storage && dispatch != fault.NotDispatched:
		return stopUnknown
	case code.Class == fault.Blocked || code.Class == fault.Storage || code == fault.CallIDRequired || code == fault.HubUntrusted || code == fault.RunNotStarted:
		return stopBlocked
	case code == fault.IDConflict:
		return "Nothing was done now. Tell the user that this call could not be told apart from an earlier one."
	case code == fault.TurnClosed || code == fault.TurnNotFound || code == fault.TaskRunInactive:
		return stopTurnOver
	case code.Class == fault.Pending:
		return "Tell the user that this is still under way."
	case code.Class == fault.Unavailable && dispatch == fault.NotDispatched && own == code.Advice && code != fault.KnowledgeUnavailable:
		return tryLater
	}
	return ""
}
