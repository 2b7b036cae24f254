package call

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// otherProcessWait is how long a command waits for another that has the same id.
const otherProcessWait = 5 * time.Second

// Finish ends a turn that is done, and reports whether everything reached the Hub. What did not stays pending,
// and never changes the business outcome.
func Finish(ctx context.Context, g scope.Group) bool {
	if EndTurnIfDone(ctx, g, otherProcessWait) != nil {
		return false
	}
	if state, err := g.Read(ctx); err != nil || state.Head.Turn != nil {
		return false
	}
	sent, _ := delivery.Send(ctx, g, delivery.Options{})
	return sent.Delivered
}

// EndTurnIfDone ends the turn of a `call` or a batch unless a call in it is open, or
// another process is still working in it after wait.
func EndTurnIfDone(ctx context.Context, g scope.Group, wait time.Duration) error {
	return g.WithOpenTurn(ctx, wait, func(ctx context.Context) error { return endTurn(ctx, g) })
}

// endTurn needs the lock of the conversation's turns.
func endTurn(ctx context.Context, g scope.Group) error {
	return g.Record(ctx, func(tx *conversation.Tx) error {
		if tx.Head.Turn == nil {
			return nil
		}
		if tx.Owner() == ledger.ByBatch {
			return endBatchTurn(tx)
		}
		call, err := lastCall(tx.State)
		switch {
		case err != nil || call.Open():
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

func endBatchTurn(tx *conversation.Tx) error {
	if tx.DropClosedCalls(); len(tx.Head.OpenCalls) > 0 {
		return nil
	}
	states, status := map[string]int{}, conversation.Completed
	for call, err := range tx.CallsOf(tx.Head.Turn.Runs[tx.Scope.Members[0].Ref]) {
		if err != nil {
			return err
		}
		states[cmp.Or(call.Settled, string(call.State))]++
		if !call.Applied() {
			status = conversation.Failed
		}
	}
	if len(states) == 0 {
		return turn.End(tx, conversation.Cancelled, "Nothing was run.")
	}
	var counts []string
	for _, state := range slices.Sorted(maps.Keys(states)) {
		counts = append(counts, fmt.Sprintf("%s: %d", state, states[state]))
	}
	return turn.End(tx, status, strings.Join(counts, ", ")+".")
}

// lastCall is the call of the open turn, or nil.
func lastCall(state *conversation.State) (*ledger.Call, error) {
	for call, err := range state.CallsOf(state.Head.Turn.Runs[state.Scope.Members[0].Ref]) {
		return call, err
	}
	return nil, nil
}
