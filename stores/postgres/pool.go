package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"bailinghub/stores"
)

// locksPerSession is more than one operation holds, so a command has one connection.
const locksPerSession = 6

// holder returns the session that has the locks of ctx, and the innermost of them.
func (s *Store) holder(ctx context.Context) (*session, *stores.Hold) {
	for hold := range stores.Holds(ctx) {
		if c, ok := hold.Owner.(*session); ok && c.store == s {
			return c, hold
		}
	}
	return nil, nil
}

// anySession returns the least busy session, and opens another if all are busy.
func (s *Store) anySession(ctx context.Context) (*session, error) {
	s.mu.Lock()
	s.sessions = slices.DeleteFunc(s.sessions, (*session).hasEnded)
	var best *session
	if len(s.sessions) > 0 {
		load := func(c *session) int { return c.locksHeld() + len(c.turn) }
		best = slices.MinFunc(s.sessions, func(a, b *session) int { return cmp.Compare(load(a), load(b)) })
	}
	closed, full := s.closed, len(s.sessions) >= s.address.maxSessions
	s.mu.Unlock()
	if closed {
		return nil, s.unusable(errClosed)
	}
	if best != nil && (full || best.locksHeld() < locksPerSession) {
		return best, nil
	}
	opening := s.opening.DoChan("", func() (any, error) { return s.addSession() })
	if best != nil {
		return best, nil
	}
	ctx, stop := lingering(ctx)
	defer stop()
	select {
	case opened := <-opening:
		c, _ := opened.Val.(*session)
		return c, opened.Err
	case <-ctx.Done():
		return nil, s.unusable(errSilent)
	}
}

var (
	errClosed = errors.New("the store was closed")
	errSilent = errors.New("it did not answer in time")
)

func (s *Store) addSession() (*session, error) {
	c, err := s.connect()
	if err != nil {
		return nil, s.unusable(err)
	}
	err = s.checkHeader(context.Background(), c)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions = slices.DeleteFunc(s.sessions, (*session).hasEnded)
	switch {
	case err == nil && s.closed:
		err = s.unusable(errClosed)
	case err == nil && len(s.sessions) < s.address.maxSessions:
		s.sessions = append(s.sessions, c)
		return c, nil
	}
	c.close()
	if err != nil {
		return nil, err
	}
	return s.sessions[0], nil
}

// onSession runs what is safe to repeat. A holder stays on its own session, and fails
// with it, since what it read without its lock could be half of another's step.
// Anyone else tries another session for each that turns out to have ended.
func (s *Store) onSession(ctx context.Context, work func(*session) error) (err error) {
	c, hold := s.holder(ctx)
	for range s.address.maxSessions + 2 {
		if c == nil {
			if c, err = s.anySession(ctx); err != nil {
				return err
			}
		}
		if err = work(c); !errors.Is(err, errSessionEnded) {
			break
		}
		if c.has(hold) {
			return hold.Lose()
		}
		c = nil
	}
	return s.unusable(err)
}

func (s *Store) query(ctx context.Context, q statement) (rows [][][]byte, err error) {
	err = s.onSession(ctx, func(c *session) error {
		results, err := c.run(ctx, q)
		if err == nil {
			rows = results[0].Rows
		}
		return err
	})
	return rows, err
}

// change runs a statement on the very connection that has the caller's locks, so
// the server itself keeps it from landing after they have passed to another.
func (s *Store) change(ctx context.Context, key string, q statement) (rows int64, err error) {
	if err := cmp.Or(stores.CheckKey(key), stores.CheckLocks(ctx)); err != nil {
		return 0, err
	}
	c, hold := s.holder(ctx)
	if c == nil {
		// The ping finds a session that is alive, since a change cannot be tried twice.
		ping := func(tried *session) error {
			c = tried
			_, err := c.run(ctx, statement{name: "ping"})
			return err
		}
		if err := s.onSession(ctx, ping); err != nil {
			return 0, err
		}
	}
	var results []*pgconn.Result
	if err = s.ensureHeader(ctx, c); err == nil {
		results, err = c.run(ctx, q)
	}
	switch {
	case err == nil:
		return results[0].CommandTag.RowsAffected(), nil
	case hold != nil && errors.Is(err, errSessionEnded):
		return 0, hold.Lose()
	}
	return 0, s.unusable(err)
}

// unusable gives a kind to an error that has none.
func (s *Store) unusable(err error) error {
	if _, hasKind := errors.AsType[*stores.Error](err); err == nil || hasKind {
		return err
	}
	return &stores.Error{Kind: stores.ErrIO, Where: s.Address(), Cause: databaseError{err}}
}

type databaseError struct{ error }

func (databaseError) Is(target error) bool { return target == stores.ErrDatabase }

func (e databaseError) Unwrap() error { return e.error }
