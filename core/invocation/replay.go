package invocation

import (
	"context"

	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// Replay answers for a finished call as a repeat of it would. It sends nothing
// that can dispatch, and has the result's text only if the Hub can be asked.
func Replay(ctx context.Context, g scope.Group, call *ledger.Call) (Outcome, error) {
	t := &tracker{Group: g}
	t.call = new(*call)
	if state, err := g.Read(ctx); err == nil && g.Blocked(ctx, state) == nil {
		_ = t.recover(ctx, state, permission{})
	}
	if t.call.State != call.State {
		// What the Hub says now is not stored, and so is for another command to report.
		t.text = ""
	}
	t.call = call
	outcome, err := t.conclude(nil)
	if call.NeverRan() {
		return outcome, fault.RejectedBeforeDispatch.New("this call never reached the business system").Next("If the action is still wanted, make a new call.")
	}
	return outcome, err
}
