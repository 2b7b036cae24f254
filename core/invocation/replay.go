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
	t.call, t.replayed = new(*call), true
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

// Final reports an outcome that neither waiting nor a resume can change.
func (o Outcome) Final() bool {
	pending := o.State == ledger.Unknown || o.State == ledger.InProgress || o.State == ledger.AwaitingApproval || o.RetryAfterMS != nil
	return o.ID != "" && (o.Settled != "" || !pending)
}

// NoteHeard says that the model of a turn is getting this outcome, so that the turn's
// answer reports it. If that cannot be stored, the user may be told twice.
func NoteHeard(ctx context.Context, g scope.Group, turnID string, outcome Outcome) {
	if turnID != "" && outcome.Final() {
		_ = g.MarkHeard(ctx, turnID, outcome.ID)
	}
}
