package job

import (
	"cmp"
	"context"
	"errors"
	"time"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

// Polls start close together, so that a quick job is seen quickly.
const (
	firstPollPause   = 25 * time.Millisecond
	longestPollPause = 2 * time.Second
)

// Progress is the last that a wait saw of a job.
type Progress struct {
	Job     hub.Job
	Polls   int
	Elapsed time.Duration
	// Stale is why the last read failed, if it did.
	Stale error
}

// Wait reads a job until it finishes, or until limit or ctx's deadline has
// passed, which is no error. After one good read it outlasts an outage.
func (s *Service) Wait(ctx context.Context, jobID string, limit time.Duration) (Progress, error) {
	started := time.Now()
	var seen Progress
	for interval := firstPollPause; ; interval = min(interval*3/2, longestPollPause) {
		job, err := s.hub.Get(ctx, jobID)
		seen.Polls, seen.Elapsed = seen.Polls+1, time.Since(started)
		switch {
		case err == nil:
			seen.Job, seen.Stale = job, nil
		case seen.Polls == 1 || !fault.From(err).Retryable:
			return seen, err
		case ctx.Err() == nil:
			seen.Stale = err
		}
		if seen.Job.Terminal() || seen.Elapsed >= limit {
			return seen, nil
		}
		if !pause(ctx, min(interval, limit-seen.Elapsed)) {
			seen.Elapsed = time.Since(started)
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return seen, nil
			}
			return seen, ctx.Err()
		}
	}
}

// SubmitAndWait is Submit, and then Wait if limit is set. The job exists by then, so a failure
// to read it is only noted as Stale, and cannot look like one to send it. The view is nil
// if the submit failed.
func (s *Service) SubmitAndWait(ctx context.Context, requestID, input string, limit time.Duration) (Receipt, *View, error) {
	receipt, err := s.Submit(ctx, requestID, input)
	if err != nil {
		return receipt, nil, err
	}
	view := receipt.View()
	if limit > 0 {
		seen, unread := s.Wait(ctx, receipt.Job.JobID, limit)
		if seen.Job.JobID == "" {
			seen.Job = receipt.Job
		}
		seen.Stale = cmp.Or(unread, seen.Stale)
		view, err = seen.View(), seen.Outcome()
	}
	view.Replayed = &receipt.Replayed
	return receipt, &view, err
}

// Outcome is nil for a job that is done, which says nothing about what the
// business system answered.
func (p Progress) Outcome() error {
	var failure *fault.Error
	switch p.Job.Status {
	case hub.JobDone:
		return nil
	case hub.JobRejected:
		return fault.JobRejected.New("the Hub rejected the job")
	case hub.JobError:
		failure = fault.JobFailed.New("the job ended in error")
	default:
		failure = fault.JobUnfinished.New("the job was last seen %s", p.Job.Status).Because(p.Stale)
	}
	return failure.Dispatched(fault.Attempted)
}
