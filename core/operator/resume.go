package operator

import (
	"context"
	"slices"
	"time"

	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/words"
)

// ResumeOptions says which calls ResumeAll takes, and for how long it tries.
type ResumeOptions struct {
	DryRun bool
	// RateLimited also runs the calls that only a rate limit holds back.
	RateLimited bool
	Wait        time.Duration
}

// Resumed is what ResumeAll did in one conversation.
type Resumed struct {
	Calls []ResumedCall `json:"invocations"`
	// Waiting counts the calls that nobody has approved yet, and RateLimited those
	// that need no approval and were left alone.
	Waiting     int `json:"awaiting_approval"`
	RateLimited int `json:"rate_limited"`
}

// ResumedCall is a call that was resumed, or in a dry run would be.
type ResumedCall struct {
	invocation.Outcome
	Error *fault.Document `json:"error,omitzero"`

	err error
}

// ResumeCounts adds up the calls of all conversations. Each is counted once.
type ResumeCounts struct {
	Executed int `json:"executed"`
	// Approved is for a dry run.
	Approved int `json:"approved"`
	// Refused counts denials, and refusals by the Hub or the business system.
	Refused     int `json:"refused"`
	Waiting     int `json:"awaiting_approval"`
	RateLimited int `json:"rate_limited"`
	// Stopped counts the calls that a block, an outage or a lost answer leaves open.
	Stopped int `json:"stopped"`
}

// CountResumed sorts the calls of a ResumeAll by how they ended.
func CountResumed(rows []Row[Resumed]) (counts ResumeCounts) {
	for _, row := range rows {
		counts.Waiting += row.Result.Waiting
		counts.RateLimited += row.Result.RateLimited
		for _, call := range row.Result.Calls {
			switch {
			case call.OK:
				counts.Executed++
			case call.State == ledger.Denied || call.State == ledger.NotDispatched || fault.Is(call.err, fault.BusinessRejected, fault.RejectedBeforeDispatch):
				counts.Refused++
			case call.RetryAfterMS != nil && call.State == ledger.RejectedBeforeDispatch:
				counts.RateLimited++
			case call.err == nil && call.Approval == "approved":
				counts.Approved++
			default:
				counts.Stopped++
			}
		}
	}
	return counts
}

const longestResumePause = 2 * time.Second

// ResumeAll runs every call that a person has approved. With a wait, it goes round
// again for as long as an approval, a rate limit or an outage holds one back.
func (h Home) ResumeAll(ctx context.Context, options ResumeOptions) ([]Row[Resumed], error) {
	deadline, ended := time.Now().Add(options.Wait), map[string][]ResumedCall{}
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, longestResumePause) {
		rows, err := Sweep(ctx, h, OnlyPending, func(g scope.Group) (Resumed, error) { return resumeApproved(ctx, g, options) })
		if rows == nil && err != nil {
			return nil, err
		}
		mayChange := slices.ContainsFunc(rows, worthAnotherRound)
		if !mayChange || time.Until(deadline) <= 0 || !sleep(ctx, min(pause, time.Until(deadline))) {
			return withEarlier(rows, ended, err, ctx.Err())
		}
		for _, row := range rows {
			for _, call := range row.Result.Calls {
				if call.OK || fault.ClassOf(call.err) == fault.Refused || fault.Is(call.err, fault.Reconciliation, fault.BusinessFailed) {
					ended[row.Conversation] = append(ended[row.Conversation], call)
				}
			}
		}
	}
}

func worthAnotherRound(row Row[Resumed]) bool {
	return row.Result.Waiting > 0 || slices.ContainsFunc(row.Result.Calls, func(call ResumedCall) bool { return call.Error != nil && call.Error.Retryable })
}

func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// withEarlier puts the calls that ended in earlier rounds back among the last round's.
func withEarlier(rows []Row[Resumed], ended map[string][]ResumedCall, lastRound, interruption error) ([]Row[Resumed], error) {
	for conversationID, calls := range ended {
		i := slices.IndexFunc(rows, func(row Row[Resumed]) bool { return row.Conversation == conversationID })
		if i < 0 {
			i, rows = len(rows), append(rows, Row[Resumed]{Conversation: conversationID})
		}
		row := &rows[i]
		for _, call := range slices.Backward(calls) {
			if !slices.ContainsFunc(row.Result.Calls, func(later ResumedCall) bool { return later.ID == call.ID }) {
				row.Result.Calls, row.Err = slices.Insert(row.Result.Calls, 0, call), fault.Worst(row.Err, call.err)
			}
		}
		row.Error = fault.ForOperator(row.Err)
	}
	rows = slices.DeleteFunc(rows, func(row Row[Resumed]) bool {
		return row.Err == nil && row.Result.Calls == nil && row.Result.Waiting+row.Result.RateLimited == 0
	})
	sortRows(rows)
	var heldBack error
	if n := CountResumed(rows).RateLimited; n > 0 {
		heldBack = fault.RateLimited.New("a rate limit holds back %s", words.Count(n, "call")).
			Next(fault.ResumeRateLimited)
	}
	if interruption != nil && lastRound != nil {
		return rows, lastRound
	}
	return rows, fault.Worst(heldBack, worstOf(rows), lastRound)
}

func resumeApproved(ctx context.Context, g scope.Group, options ResumeOptions) (resumed Resumed, err error) {
	state, err := g.Read(ctx)
	if err != nil {
		return resumed, err
	}
	calls, err := state.OpenCalls()
	failures := []error{err}
	for _, call := range calls {
		// A lost answer may hide an approval, which the receipt then shows.
		answerLost := call.State == ledger.Unknown && !call.Acknowledged
		onlyLimited := call.RateLimited() && call.ApprovalID == 0
		if onlyLimited && (!options.RateLimited || options.DryRun) {
			resumed.RateLimited++
			continue
		}
		if !call.Unfinished() || call.ApprovalID == 0 && !answerLost && !onlyLimited {
			continue
		}
		var outcome invocation.Outcome
		if options.DryRun {
			outcome, err = invocation.Preview(ctx, g, call.ID)
		} else {
			if state.Owner() == ledger.ByHost {
				failures = append(failures, state.LeaveUnattended(ctx, call))
			}
			outcome, err = invocation.Resume(ctx, g, call.ID, invocation.Resumption{OnlyApproved: !onlyLimited})
		}
		switch {
		case outcome.ApprovalID == 0 && !onlyLimited, outcome.Settled == ledger.Cancelled:
		case outcome.Approval == "pending" && (err == nil || fault.Is(err, fault.AwaitingApproval)) && outcome.Unconfirmed == nil:
			resumed.Waiting++
		default:
			if fault.Is(err, fault.AwaitingApproval) && outcome.Unconfirmed != nil {
				err = outcome.Unconfirmed
			}
			resumed.Calls = append(resumed.Calls, ResumedCall{outcome, fault.ForOperator(err), err})
			failures = append(failures, err)
		}
	}
	if !options.DryRun && calls != nil {
		FinishOwned(ctx, g)
	}
	return resumed, fault.Worst(failures...)
}

// FinishOwned ends and delivers the turn of a `call` whose invocation an
// operator has just closed. What it cannot deliver stays pending.
func FinishOwned(ctx context.Context, g scope.Group) {
	if state, err := g.Read(ctx); err == nil && state.Owner() != ledger.ByHost && len(state.Head.OpenCalls) == 0 {
		_, _ = Sync(ctx, g, delivery.Options{})
	}
}
