package operator

import (
	"context"
	"fmt"
	"slices"

	"bailinghub/core/action"
	"bailinghub/core/archive"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// Sync delivers what one conversation has saved. It executes no business action.
func Sync(ctx context.Context, g scope.Group, options turn.DeliveryOptions) (turn.Delivery, error) {
	if !options.ArchiveOnly {
		// A failure here is met again, and reported, by the delivery.
		_ = action.Tidy(ctx, g, false)
	}
	return turn.Deliver(ctx, g, options)
}

// SyncAll is Sync for every pending conversation.
func (h Home) SyncAll(ctx context.Context, options turn.DeliveryOptions) ([]Row[turn.Delivery], error) {
	return Sweep(ctx, h, OnlyPending, func(g scope.Group) (turn.Delivery, error) {
		if state, err := readPending(g); err != nil {
			return turn.Delivery{Archive: archive.StatusOf(g, state, err)}, err
		}
		g.ClearStaleMark(ctx)
		return Sync(ctx, g, options)
	})
}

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
		if !call.Unfinished() || call.ApprovalID == 0 && (call.State != conversation.Unknown || call.Acknowledged) {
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
			resumed.Calls, failures = append(resumed.Calls, ResumedCall{outcome, fault.ForOperator(err)}), append(failures, err)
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

// Drain delivers everything that involves a login which is about to be
// revoked, and describes what is still open.
func (h Home) Drain(ctx context.Context, key string) (open []string, err error) {
	type remainder struct{ Items []Item }
	rows, err := Sweep(ctx, h, OnlyPending, func(g scope.Group) (left remainder, err error) {
		// The lock waits out a turn that marked itself pending and has yet to commit.
		var involved bool
		err = g.Update(ctx, func(tx *conversation.Tx) error {
			involved = slices.Contains(tx.Scope.Keys(), key)
			return nil
		})
		if state, _ := g.Read(); err != nil && state.Scope.Business() && !slices.Contains(state.Scope.Keys(), key) {
			return left, nil
		}
		if err != nil || !involved {
			return left, err
		}
		_ = action.Tidy(ctx, g, true)
		_, _ = turn.Deliver(ctx, g, turn.DeliveryOptions{})
		state, err := g.Read()
		// What is blocked for good cannot be stranded any further.
		if err != nil || !state.Head.Busy() || fault.Is(g.Blocked(state), fault.BindingChanged) {
			return left, err
		}
		left.Items, err = openItems(g, state, true)
		return left, err
	})
	if rows == nil || ctx.Err() != nil {
		return nil, fault.Worst(err, ctx.Err())
	}
	for _, row := range rows {
		if row.Err != nil {
			row.Result.Items = append(row.Result.Items, unreadable(row.Conversation, row.Folder, row.Err))
		}
		for _, item := range row.Result.Items {
			open = append(open, fmt.Sprintf("In conversation %q, %s: run `%s`.", item.Conversation, item.Summary, item.Command))
		}
	}
	return open, nil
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
