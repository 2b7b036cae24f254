package batch

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
)

const (
	// mostOutages is how many rows in a row may fail to reach the Hub. Each could be left unknown.
	mostOutages = 3
	// longestPause is how long a rate limit is waited out, unless the request waits longer.
	longestPause = time.Hour + time.Minute
	// mostRefusals bounds the tries of one row, where others use up a shared limit.
	mostRefusals = 60
	firstPoll    = 100 * time.Millisecond
	longestPoll  = 5 * time.Second
)

// runner sends a batch's rows.
type runner struct {
	*batch
	pacer pacer
	// going ends when no further row may start. Rows that are under way are not cut off.
	going context.Context
	stop  context.CancelCauseFunc

	mu            sync.Mutex
	done, outages int
	polling       bool

	finishing   errgroup.Group
	undelivered atomic.Bool
}

// run reports whether the audit trail reached the Hub, and why it stopped early, if it did.
func (b *batch) run(ctx context.Context) (delivered bool, stopped error) {
	r := &runner{batch: b, pacer: pacer{asked: b.request.Rate}}
	r.going, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	r.finishing.SetLimit(4)
	for _, result := range b.results {
		if !result.work {
			r.done++
		}
	}
	r.pass(ctx)
	r.polling = true
	deadline := time.Now().Add(b.request.Wait)
	for poll := firstPoll; r.going.Err() == nil && time.Now().Before(deadline) && r.markPending(); poll = min(2*poll, longestPoll) {
		sleep(r.going, min(poll, time.Until(deadline)))
		r.pass(ctx)
	}
	_ = r.finishing.Wait()
	// This also ends the turns that a killed run left open.
	for conversationID := range b.earlier {
		r.finishLater(ctx, conversationID)
	}
	_ = r.finishing.Wait()
	r.report(len(b.results))
	return !r.undelivered.Load(), context.Cause(r.going)
}

// markPending picks the rows for another pass, and reports whether there are any.
func (r *runner) markPending() (found bool) {
	r.done = len(r.results)
	for i := range r.results {
		result := &r.results[i]
		if result.work = fault.ClassOf(result.failure) == fault.Pending; result.work {
			found = true
			r.done--
		}
	}
	return found
}

// pass takes each row that needs the Hub one step forward.
func (r *runner) pass(ctx context.Context) {
	next := &part{batch: r.batch, ctx: ctx}
	err := r.eachRow(func(row Row, result *RowResult) error {
		if t := (task{row, result}); result.work && !next.add(t) {
			r.runPart(ctx, next)
			next = &part{batch: r.batch, ctx: ctx}
			next.add(t)
		}
		return context.Cause(r.going)
	})
	if err != nil {
		r.stop(err)
	}
	r.runPart(ctx, next)
}

func (r *runner) runPart(ctx context.Context, p *part) {
	var rows errgroup.Group
	rows.SetLimit(r.request.Parallel)
	for _, t := range p.tasks {
		rows.Go(func() error {
			r.runRow(ctx, p, t)
			return nil
		})
	}
	_ = rows.Wait()
	conversationID := p.leave()
	if conversationID == "" {
		return
	}
	if r.request.Wait > 0 && slices.ContainsFunc(p.tasks, func(t task) bool { return fault.ClassOf(t.result.failure) == fault.Pending }) {
		r.earlier[conversationID] = true
	}
	r.finishLater(ctx, conversationID)
}

func (r *runner) finishLater(ctx context.Context, conversationID string) {
	r.finishing.Go(func() error {
		if !r.finish(ctx, conversationID) {
			r.undelivered.Store(true)
		}
		return nil
	})
}

// runRow repeats a row for as long as a rate limit refuses it.
func (r *runner) runRow(ctx context.Context, p *part, t task) {
	for refusals := 1; r.pacer.wait(r.going, r.pausing) == nil; refusals++ {
		outcome, err := invocation.InvokeAs(ctx, r.Connections, p, r.requestFor(t.Row))
		limited := outcome.RetryAfterMS != nil && outcome.State != ledger.Unknown && (fault.ClassOf(err) == fault.Pending || fault.ClassOf(err) == fault.Unavailable)
		r.pacer.done(time.Now(), !limited && !outcome.Replayed && outcome.State != ledger.NotDispatched)
		t.result.set(outcome, err)
		p.noteRevision(outcome)
		if !limited {
			r.judge(t, outcome, err, p.isOwn(outcome))
			return
		}
		pause := max(time.Duration(*outcome.RetryAfterMS+1)*time.Millisecond, min(time.Duration(refusals-1)*time.Second, appWindow))
		if r.tooLong(pause) || refusals == mostRefusals {
			r.stop(atLine(t.Line, err))
		} else if r.pacer.refused(time.Now(), pause, outcome.Limit) && r.request.Paused != nil {
			r.request.Paused(pause)
		}
	}
}

func (r *runner) tooLong(pause time.Duration) bool { return pause > max(longestPause, r.request.Wait) }

// pausing stops the batch before a limit that it has learned would hold it up for hours.
func (r *runner) pausing(pause time.Duration) {
	if r.tooLong(pause) {
		r.stop(fault.RateLimited.New("the rate limit allows no further row for %s", pause.Round(time.Minute)).Next(runAgainLater))
	}
}

// judge stops the batch after a failure that the next rows would only meet again.
// A row that is not this command's own may be stuck with an earlier login, which stops nothing.
func (r *runner) judge(t task, outcome invocation.Outcome, err error, own bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done++
	r.report(r.done)
	class, cause := fault.ClassOf(err), fault.ClassOf(cmp.Or(outcome.Unconfirmed, err))
	switch {
	case class == fault.Storage, class == fault.Bug, own && (class == fault.Blocked || fault.Is(err, fault.CapabilityChanged) || fault.Is(err, fault.ToolNotFound)):
		r.stop(atLine(t.Line, err))
	case r.polling:
		// The wait has its own end, and a poll that fails leaves nothing unknown.
	case cause == fault.Unavailable || class == fault.Unknown && !outcome.Replayed:
		if r.outages++; r.outages >= mostOutages {
			r.stop(atLine(t.Line, err))
		}
	default:
		r.outages = 0
	}
}

func (r *runner) report(done int) {
	if r.request.Progress != nil {
		r.request.Progress(done, len(r.results))
	}
}
