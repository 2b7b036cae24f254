package batch

import (
	"cmp"
	"fmt"
	"slices"

	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/text"
	"bailinghub/core/words"
)

// Result is what became of every row. The counts other than Replayed add up to Total.
type Result struct {
	Total    int `json:"total"`
	Executed int `json:"executed"`
	// Replayed counts the executed rows that had run before this command.
	Replayed   int `json:"replayed"`
	Pending    int `json:"pending"`
	Refused    int `json:"refused"`
	Unexpected int `json:"unexpected"`
	Unknown    int `json:"unknown"`
	// NotSent counts the rows that an outage or a stop left for the next run.
	NotSent int `json:"not_sent"`
	// Delivered says whether the audit trail has reached the Hub.
	Delivered bool        `json:"delivered"`
	Rows      []RowResult `json:"rows"`
}

// RowResult is what is known of one row.
type RowResult struct {
	Line         int             `json:"line"`
	ID           string          `json:"id"`
	State        ledger.State    `json:"state"`
	InvocationID string          `json:"invocation_id,omitempty"`
	ApprovalID   int64           `json:"approval_id,omitzero"`
	Settled      string          `json:"settled,omitempty"`
	Error        *fault.Document `json:"error,omitzero"`

	failure           error
	applied, replayed bool
	// work says that the row is new or unfinished, and so needs the Hub.
	work bool
}

func (r *RowResult) set(outcome invocation.Outcome, failure error) {
	if outcome.ID == "" && r.InvocationID != "" && r.State != ledger.NotDispatched && !fault.Is(failure, fault.IDConflict) {
		// This attempt did not get as far as the record, which an earlier one read.
		r.failure, r.Error = failure, fault.ForModel(failure)
		return
	}
	r.State, r.InvocationID, r.ApprovalID, r.Settled = outcome.State, outcome.ID, outcome.ApprovalID, outcome.Settled
	r.applied, r.replayed, r.failure, r.Error = outcome.OK, outcome.Replayed, failure, fault.ForModel(failure)
	if r.Error != nil && outcome.Text != "" && fault.ClassOf(failure) != fault.Pending {
		// The result is stored nowhere, so this is where a person learns why.
		r.Error.Detail = text.Excerpt(outcome.Text)
	}
}

func (r *RowResult) forReport() RowOutcome {
	outcome := RowOutcome{State: cmp.Or(r.Settled, string(r.State)), InvocationID: r.InvocationID, ApprovalID: r.ApprovalID}
	if r.Error != nil {
		outcome.Error = cmp.Or(r.Error.Detail, r.Error.Message)
	}
	return outcome
}

// counter is the count that a row belongs to.
func (r *Result) counter(row *RowResult) *int {
	switch class := fault.ClassOf(row.failure); {
	case row.applied:
		return &r.Executed
	case row.State == ledger.Unexpected:
		return &r.Unexpected
	case class == fault.Unknown || row.State == ledger.Unknown && row.Settled == "":
		return &r.Unknown
	case row.State == ledger.AwaitingApproval && row.Settled == "":
		return &r.Pending
	case class == fault.Refused || class == fault.Conflict || class == fault.Invalid:
		return &r.Refused
	case row.State == ledger.NotDispatched:
		return &r.NotSent
	}
	return &r.Pending
}

const runAgainLater = "Run the same command again later. No row runs twice."

// dispatch speaks of all the rows together.
func (r *Result) dispatch() fault.Dispatch {
	switch {
	case r.Unknown > 0:
		return fault.DispatchUnknown
	case r.Executed+r.Unexpected > 0 || slices.ContainsFunc(r.Rows, func(row RowResult) bool { return row.Error != nil && row.Error.Dispatch != fault.NotDispatched }):
		return fault.Attempted
	}
	return fault.NotDispatched
}

// conclude counts the rows, and returns the failure that most needs attention.
func (r *Result) conclude(stopped error) error {
	r.Total = len(r.Rows)
	var worst *RowResult
	for i := range r.Rows {
		row := &r.Rows[i]
		*r.counter(row)++
		if row.applied && row.replayed {
			r.Replayed++
		}
		if row.failure != nil && (worst == nil || outranks(row.failure, worst.failure)) {
			worst = row
		}
	}
	if worst == nil || stopped != nil && !outranks(worst.failure, stopped) {
		return stopped
	}
	failure := atLine(worst.Line, worst.failure)
	if others := r.Total - r.Executed - 1; others > 0 {
		failure.Message += fmt.Sprintf(" (and %s not done)", words.Count(others, "other row"))
	}
	if failure.Code.Class == fault.Pending {
		return failure.Next(runAgainLater)
	}
	return failure
}

func atLine(line int, err error) *fault.Error {
	failure := *fault.From(err)
	failure.Message = fmt.Sprintf("line %d: %s", line, failure.Message)
	return &failure
}

func outranks(a, b error) bool { return fault.ClassOf(fault.Worst(b, a)) != fault.ClassOf(b) }
