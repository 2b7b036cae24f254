package operator

import (
	"context"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// Resumed is what `resume --all` did in one conversation.
type Resumed struct {
	Calls []ResumedCall `json:"invocations"`
	// Waiting counts the calls that nobody has approved yet.
	Waiting int `json:"awaiting_approval"`
}

// ResumedCall is an approved call, resumed unless this was a dry run.
type ResumedCall struct {
	invocation.Outcome
	Error *fault.Document `json:"error,omitzero"`
}

// ResumeAll runs every call that a person has approved, and no other.
func (h Home) ResumeAll(ctx context.Context, dryRun bool) ([]Row[Resumed], error) {
	rows, err := Sweep(ctx, h, OnlyPending, func(g scope.Group) (Resumed, error) { return resumeApproved(ctx, g, dryRun) })
	return slices.DeleteFunc(rows, func(row Row[Resumed]) bool {
		return row.Err == nil && row.Result.Calls == nil && row.Result.Waiting == 0
	}), err
}

func resumeApproved(ctx context.Context, g scope.Group, dryRun bool) (resumed Resumed, err error) {
	state, err := g.Read()
	if err != nil {
		return resumed, err
	}
	calls, err := state.OpenCalls()
	failures := []error{err}
	for _, call := range calls {
		// A lost answer may hide an approval, which the receipt then shows.
		answerLost := call.State == conversation.Unknown && !call.Acknowledged
		if !call.Unfinished() || call.ApprovalID == 0 && !answerLost {
			continue
		}
		var outcome invocation.Outcome
		if dryRun {
			outcome, err = invocation.Inspect(ctx, g, call.ID)
		} else {
			outcome, err = invocation.Resume(ctx, g, call.ID, invocation.Resumption{OnlyApproved: true})
		}
		switch {
		case outcome.ApprovalID == 0:
		case outcome.Approval == "pending" && (err == nil || fault.Is(err, fault.AwaitingApproval)):
			resumed.Waiting++
		default:
			resumed.Calls = append(resumed.Calls, ResumedCall{outcome, fault.ForOperator(err)})
			failures = append(failures, err)
		}
	}
	if !dryRun && resumed.Calls != nil {
		FinishOwned(ctx, g)
	}
	return resumed, fault.Worst(failures...)
}

// FinishOwned ends and delivers the turn of a `call` whose invocation an
// operator has just closed. What it cannot deliver stays pending.
func FinishOwned(ctx context.Context, g scope.Group) {
	if state, err := g.Read(); err == nil && state.Scope.Owner.Command != "" && len(state.Head.OpenCalls) == 0 {
		_, _ = Sync(ctx, g, turn.DeliveryOptions{})
	}
}

// Holder finds the conversation in which an invocation is open, for an
// operator who has only its id.
func (h Home) Holder(ctx context.Context, invocationID string) (id string, err error) {
	type holding struct{ Holds bool }
	for _, reach := range []Reach{OnlyPending, Everything} {
		rows, _ := Sweep(ctx, h, reach, func(g scope.Group) (holding, error) {
			state, err := g.Read()
			if err != nil {
				return holding{}, err
			}
			call, err := state.Call(invocationID)
			return holding{call != nil}, err
		})
		if i := slices.IndexFunc(rows, func(row Row[holding]) bool { return row.Result.Holds }); i >= 0 {
			return rows[i].Conversation, nil
		}
	}
	return "", fault.InvocationUnbound.New("no readable conversation has this invocation").Next("See `bailinghub invocation list --all`.")
}
