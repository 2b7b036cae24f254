package job

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"bailinghub/core/fault"
)

// Two statuses of a listing are ours, not the Hub's.
const (
	// Unconfirmed means that the submit was never answered.
	Unconfirmed = "unconfirmed"
	// Unknown means that the job could not be read now.
	Unknown = "unknown"
)

const parallelReads = 8

// Entry is one submit that this home remembers.
type Entry struct {
	JobID       string    `json:"job_id,omitzero"`
	RequestID   string    `json:"request_id"`
	Status      string    `json:"status"`
	Route       string    `json:"route"`
	SubmittedAt time.Time `json:"submitted_at"`
}

// List returns the newest submits to this Hub, at most limit of total, each
// with its present status. Beside an error it returns what it could learn.
func (s *Service) List(ctx context.Context, limit int) (entries []Entry, total int, err error) {
	names, err := s.store.List(ctx, s.dir())
	for _, name := range names {
		r, revision, loadErr := records.Load(ctx, s.store, s.dir()+"/"+name)
		err = fault.Worst(err, loadErr)
		if revision != 0 {
			entries = append(entries, Entry{JobID: r.JobID, RequestID: r.RequestID, Status: Unconfirmed, Route: r.Route, SubmittedAt: r.SubmittedAt})
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return b.SubmittedAt.Compare(a.SubmittedAt) })
	total, entries = len(entries), entries[:min(limit, len(entries))]

	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i := range entries {
		if entry := &entries[i]; entry.JobID != "" {
			reads.Go(func() error { return s.readStatus(ctx, entry) })
		}
	}
	return entries, total, fault.Worst(err, reads.Wait())
}

func (s *Service) readStatus(ctx context.Context, entry *Entry) error {
	job, err := s.hub.Get(ctx, entry.JobID)
	entry.Status = job.Status
	if err != nil {
		entry.Status = Unknown
	}
	// A job of another Client Token is no reason to stop reading the rest.
	if fault.Is(err, fault.JobNotFound) {
		return nil
	}
	return err
}
