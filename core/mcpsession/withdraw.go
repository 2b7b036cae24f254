package mcpsession

import (
	"context"
	"errors"
	"time"

	"bailinghub/core/catalog"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
)

// ErrCancelled is the cause that ends a tool call's context when the user has stopped the call.
var ErrCancelled = errors.New("the host cancelled the request")

const (
	// withdrawFor is how long a cancelled call whose request was under way is followed.
	withdrawFor = 30 * time.Second
	// withdrawStep bounds each question to the Hub, so that an exit need not wait for it.
	withdrawStep = time.Second
)

// withdraw closes a cancelled call, so that an approval can no longer make it run.
// A call that has run, or may have, stays as it is.
func (s *Session) withdraw(ctx context.Context, id string) {
	ctx = context.WithoutCancel(ctx)
	p := s.latest()
	g, _, err := p.Reach(ctx, id, false)
	if call, _ := p.Ledger().ByInvocation(ctx, id); err != nil || !call.Open() {
		return
	}
	deadline := time.Now().Add(withdrawFor)
	for pause := 50 * time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, withdrawStep) {
		step, cancel := context.WithTimeout(ctx, withdrawStep)
		outcome, err := invocation.Cancel(step, g, id)
		cancel()
		if err == nil {
			// The user did this, and needs no telling.
			s.waiting.told(outcome, catalog.ToolCall{})
			s.markReported(ctx, outcome)
		}
		undecided := outcome.State == ledger.Unknown || outcome.State == ledger.InProgress || awaitsApproval(outcome)
		if err == nil || !undecided || outcome.ID == "" {
			return
		}
		select {
		case <-time.After(pause):
		case <-s.closed:
			return
		}
	}
}
