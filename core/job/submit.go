package job

import (
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/text"
	"bailinghub/stores"
)

// The Hub's limits, in UTF-16 units.
const (
	MaxRequestID = 128
	MaxInput     = 100_000
)

const (
	sendAttempts = 3
	resendPause  = 200 * time.Millisecond
	// lockWait outlasts every attempt of the process that holds the lock.
	lockWait = time.Minute
)

// Receipt says that the Hub has the job. Job holds only its ids and status.
type Receipt struct {
	Job hub.Job
	// Replayed means that the job existed before the last request for it.
	Replayed bool
	// Stale is why the status is the one from the first submit, if it is.
	Stale error
	// Unsaved is why the job id could not be recorded, if it could not. A
	// repeat then learns it from the Hub.
	Unsaved error
}

// Submit makes one job for a request id, however often it is called and
// wherever it is cut short. Both texts are trimmed first.
func (s *Service) Submit(ctx context.Context, requestID, input string) (Receipt, error) {
	request := hub.JobRequest{RequestID: text.Trim(requestID), Route: s.route, Input: text.Trim(input), Metadata: s.metadata}
	if err := check(request); err != nil {
		return Receipt{}, err
	}
	wanted := s.newRecord(request)
	// A confirmed record never changes, so its replay needs no lock.
	if found, _, _ := s.earlier(ctx, wanted); found.JobID != "" {
		return s.replay(ctx, found), nil
	}
	ctx, unlock, err := s.store.Lock(ctx, s.key(request.RequestID), lockWait)
	if errors.Is(err, stores.ErrBusy) {
		return Receipt{}, unconfirmed("this request id is being submitted elsewhere", err)
	} else if err != nil {
		return Receipt{}, err
	}
	defer unlock()

	found, sentBefore, err := s.earlier(ctx, wanted)
	switch {
	case err != nil:
		return Receipt{}, err
	case found.JobID != "":
		return s.replay(ctx, found), nil
	case !sentBefore:
		if err := hostid.CheckNewWrite("request id", request.RequestID); err != nil {
			return Receipt{}, err
		}
		found = wanted
		if err := records.Save(ctx, s.store, s.key(request.RequestID), 0, found); err != nil {
			return Receipt{}, err
		}
	}
	return s.send(ctx, request, found, sentBefore)
}

func check(r hub.JobRequest) error {
	switch {
	case !text.IsLine(r.RequestID, MaxRequestID):
		return fault.InvalidInput.New("the request id must be 1-%d characters of UTF-8 without control characters", MaxRequestID)
	case r.Input == "":
		return fault.InvalidInput.New("the job's text is empty")
	case !utf8.ValidString(r.Input):
		return fault.InvalidText.New("the job's text is not valid UTF-8")
	case text.Units(r.Input) > MaxInput:
		return fault.InputTooLarge.New("the job's text has %d UTF-16 units, and the Hub takes %d", text.Units(r.Input), MaxInput)
	}
	return nil
}

// replay reads the job instead of sending it again: a read is not rate
// limited, works on a paused Hub, and cannot start a job that the Hub forgot.
func (s *Service) replay(ctx context.Context, r record) Receipt {
	current, err := s.hub.Get(ctx, r.JobID)
	if err == nil {
		r.Status = current.Status
	}
	return Receipt{Job: hub.Job{JobID: r.JobID, RequestID: r.RequestID, Status: r.Status}, Replayed: true, Stale: err}
}

// send runs under the record's lock. Once a request may have arrived, a later
// refusal says nothing about it.
func (s *Service) send(ctx context.Context, request hub.JobRequest, r record, mayHaveArrived bool) (Receipt, error) {
	key := s.key(r.RequestID)
	for attempt := 1; ; attempt++ {
		job, replayed, err := s.hub.Submit(ctx, request)
		if err == nil && replayed && !mayHaveArrived {
			if err = s.checkStranger(ctx, job.JobID, request.Input); err != nil {
				return s.release(ctx, key, err)
			}
		}
		if err == nil {
			r.JobID, r.Status = job.JobID, job.Status
			job = hub.Job{JobID: job.JobID, RequestID: job.RequestID, Status: job.Status}
			return Receipt{Job: job, Replayed: replayed, Unsaved: records.Put(ctx, s.store, key, r)}, nil
		}
		mayHaveArrived = mayHaveArrived || leavesDoubt(err)
		// If the id belongs to another job, no attempt of ours can have made one.
		if !mayHaveArrived || fault.Is(err, fault.IDConflict) {
			return s.release(ctx, key, err)
		}
		if attempt == sendAttempts || fault.ClassOf(err) != fault.Unavailable || !pause(ctx, time.Duration(attempt)*resendPause) {
			return Receipt{}, unconfirmed("the Hub may have the job, and has not confirmed it", err)
		}
	}
}

// leavesDoubt reports a failure after which the job may exist. A proxy may have sent
// the request twice, so a passing refusal, such as a pause, may be of the second copy.
func leavesDoubt(err error) bool {
	failure := fault.From(err)
	return failure.Dispatch != fault.NotDispatched || failure.Answered && fault.ClassOf(err) == fault.Unavailable
}

// checkStranger looks at a job that was submitted under our request id from
// somewhere else, such as a container whose home is gone.
func (s *Service) checkStranger(ctx context.Context, jobID, input string) error {
	other, err := s.hub.HasOtherInput(ctx, jobID, input)
	switch {
	case err != nil:
		return unconfirmed("the Hub already has a job under this request id, which could not be compared", err)
	case other:
		return fault.IDConflict.New("the Hub has a job with other input under this request id").Detailed("job %s", jobID)
	}
	return nil
}

// release frees a request id under which we made no job. A record that stays
// behind errs on the safe side, so a failed removal does not hide the cause.
func (s *Service) release(ctx context.Context, key string, cause error) (Receipt, error) {
	_ = s.store.Remove(ctx, key)
	return Receipt{}, cause
}

func unconfirmed(what string, cause error) error {
	failure := fault.JobUnconfirmed.New("%s", what).Because(cause).Dispatched(fault.DispatchUnknown)
	failure.Retryable = fault.From(cause).Retryable
	if !failure.Retryable {
		return failure.Next("An operator must remove the cause and repeat the same request, or look for the request id on the Hub. Never use a new one.")
	}
	return failure
}

// pause reports whether it lasted to its end.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
