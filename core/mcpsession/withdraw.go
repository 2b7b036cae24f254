package mcpsession

import (
	"context"
	"errors"
	"time"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// ErrCancelled is the cause that ends a tool call's context when the user has stopped the call.
var ErrCancelled = errors.New("the host cancelled the request")

// withdrawFor is how long the Hub is asked about a cancelled call whose request was under way.
const withdrawFor = 30 * time.Second

// withdraw keeps an approval from making a cancelled call run. If it is too late for
// that, the host has told its user of a cancellation, so the next answer tells what happened.
func (s *Session) withdraw(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	p := s.latest()
	call, err := p.Ledger().ByInvocation(ctx, id)
	if call.NeverRan() || call.PlainRead() || call.Settled != "" {
		return err
	}
	g, _, err := p.Reach(ctx, id, false)
	if err != nil {
		return err
	}
	outcome, err := invocation.Withdraw(ctx, g, id)
	if outcome.Settled == "" {
		s.waiting.add(call)
	}
	if err != nil && !fault.Is(err, fault.LockConflict) {
		return err
	}
	if outcome = s.awaitFinal(ctx, g, outcome); outcome.Settled == ledger.Cancelled {
		// The user did this, and needs no telling.
		s.waiting.told(outcome, catalog.ToolCall{})
		s.markReported(ctx, outcome)
	}
	return nil
}

// awaitFinal only closes a withdrawn call sooner, so an exit does not wait for it.
func (s *Session) awaitFinal(ctx context.Context, g scope.Group, outcome invocation.Outcome) invocation.Outcome {
	ctx, cancel := context.WithTimeout(ctx, withdrawFor)
	defer cancel()
	defer context.AfterFunc(s.lifetime, cancel)()
	for id, pause := outcome.ID, time.Duration(0); !outcome.Final(); pause = min(2*pause+50*time.Millisecond, time.Second) {
		select {
		case <-time.After(pause):
			outcome, _ = invocation.Inspect(ctx, g, id)
		case <-ctx.Done():
			return outcome
		}
	}
	return outcome
}
