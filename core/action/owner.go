package action

import (
	"context"
	"slices"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// Tidy ends a turn whose owner is done with it, or has gone. With hurry it
// does not wait for an MCP turn to fall idle.
func Tidy(ctx context.Context, g scope.Group, hurry bool) error {
	state, err := g.Read()
	if err != nil || state.Head.Turn == nil || state.Scope.Owner.Command == "" {
		return err
	}
	noWait, cancel := context.WithCancel(ctx)
	cancel()
	unlock, err := g.LockOwner(noWait)
	if fault.Is(err, fault.LockConflict) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()
	if state.Scope.Owner.Command == byCall {
		return finishCall(ctx, g)
	}
	return finishMCPTurn(ctx, g, hurry)
}

// ownerWait is how long a second process waits for the first.
const ownerWait = 25 * time.Second

func lockOwner(ctx context.Context, g scope.Group, wait time.Duration) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, max(wait, ownerWait))
	defer cancel()
	return g.LockOwner(ctx)
}

// finishMCPTurn keeps a turn open while one of its writes may never have
// arrived, since only then can the same request id send it again.
func finishMCPTurn(ctx context.Context, g scope.Group, hurry bool) error {
	return g.Record(ctx, func(tx *conversation.Tx) error {
		open := tx.Head.Turn
		if open == nil || !hurry && time.Since(tx.Head.UpdatedAt) < IdleTurn {
			return nil
		}
		calls, err := tx.OpenCalls()
		if err != nil || slices.ContainsFunc(calls, func(c *conversation.Call) bool { return c.Turn == open.ID && !c.Acknowledged }) {
			return err
		}
		return turn.End(tx, conversation.Completed, "")
	})
}

// finishCall ends the turn unless its call is open. The caller is the owner.
func finishCall(ctx context.Context, g scope.Group) error {
	return g.Record(ctx, func(tx *conversation.Tx) error {
		call, err := tx.Call(g.InvocationID(onlyTurn, onlyCall))
		switch {
		case err != nil || tx.Head.Turn == nil || call != nil && call.Open():
			return err
		case call.NeverRan():
			return turn.End(tx, conversation.Cancelled, "Nothing was run.")
		}
		status, result := conversation.Failed, string(call.State)
		if call.Applied() {
			status = conversation.Completed
		}
		if call.Settled != "" {
			result = "settled by a person as " + call.Settled
		}
		return turn.End(tx, status, call.Tool+": "+result+".")
	})
}
