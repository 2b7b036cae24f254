package invocation

import (
	"cmp"
	"context"
	"time"

	"bailinghub/core/fault"
	"bailinghub/core/ledger"
)

// A lost answer is chased a few times even without --wait.
var recoveryPauses = [...]time.Duration{0, 100 * time.Millisecond, 500 * time.Millisecond}

const (
	firstPoll   = 50 * time.Millisecond
	longestPoll = 2 * time.Second
)

// follow repeats step until the call has a result, or waiting can or may bring none.
func (r *report) follow(ctx context.Context, wait Wait, step func() error) (Outcome, error) {
	deadline, poll, recoveries := time.Now().Add(wait.For), firstPoll, 0
	for {
		cause := step()
		r.steps++
		if r.done() || !temporary(cause) || ctx.Err() != nil {
			return r.conclude(cause)
		}
		least := r.call.RateLimitLeft()
		if cause != nil {
			least = max(least, fault.From(cause).RetryAfter)
		}
		pause, left := poll, time.Until(deadline)
		var until <-chan struct{}
		switch {
		case r.call.State == ledger.Unknown && recoveries < len(recoveryPauses) && least <= time.Second && !fault.Is(cause, fault.LockConflict):
			pause = recoveryPauses[recoveries]
			recoveries++
		case left <= 0 || least > left:
			r.timedOut = wait.For > 0
			return r.conclude(cause)
		default:
			if poll == firstPoll && wait.Began != nil {
				wait.Began(r.outcome())
			}
			pause, poll, until = min(pause, left), min(2*poll, longestPoll), wait.Until
		}
		select {
		case <-time.After(max(pause, least)):
		case <-until:
			return r.conclude(cause)
		case <-ctx.Done():
			return r.conclude(cmp.Or(cause, ctx.Err()))
		}
	}
}

// done reports that a further step could change nothing. Once its turn has ended,
// a command goes on only to learn what became of a lost answer.
func (r *report) done() bool {
	if r.call == nil || !r.call.Unfinished() || r.overriding != nil {
		return true
	}
	return r.turnEnded && r.call.State != ledger.Unknown
}

// temporary reports that whatever stopped a step, if anything did, may pass.
func temporary(cause error) bool { return cause == nil || fault.ClassOf(cause) == fault.Unavailable }
