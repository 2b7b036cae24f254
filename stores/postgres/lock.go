package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"bailinghub/stores"
)

// A lock is an advisory lock, named by hashes of the store's name and its own.
// The server lets a connection take one twice, so Store.local excludes within the
// process. Waiting in the server would block a shared connection, so waiters poll.

const (
	firstPause   = time.Millisecond
	longestPause = 25 * time.Millisecond
)

func lockID(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:4]
}

// Lock implements stores.Backend.
func (s *Store) Lock(ctx context.Context, name string, wait time.Duration) (context.Context, func(), error) {
	if err := stores.CheckKey(name); err != nil {
		return nil, nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	busy := &stores.Error{Kind: stores.ErrBusy, Where: name}
	_, free, err := s.local.Lock(waiting, string(lockID(name)), wait)
	if err != nil {
		return nil, nil, busy
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		held, unlock, err := s.tryLock(ctx, name, free)
		if held != nil || err != nil {
			return held, unlock, err
		}
		if !sleep(waiting, pause) {
			free()
			return nil, nil, busy
		}
	}
}

func sleep(ctx context.Context, about time.Duration) (slept bool) {
	select {
	case <-time.After(about/2 + rand.N(about)): //nolint:gosec // only spreads the waiters out
		return true
	case <-ctx.Done():
		return false
	}
}

// tryLock returns nothing if another process has the lock. Otherwise it sees to free.
func (s *Store) tryLock(ctx context.Context, name string, free func()) (held context.Context, unlock func(), err error) {
	id := [][]byte{lockID(s.address.store), lockID(name)}
	outerSession, outer := s.holder(ctx)
	var c *session
	var results []*pgconn.Result
	err = s.onSession(ctx, func(tried *session) (err error) {
		if outer != nil && tried != outerSession {
			return outer.Lose()
		}
		// It looks for a move after it has the lock, so that a mover either finds the lock or is found.
		c = tried
		results, err = c.run(ctx, statement{"try_lock", id}, s.readStatement(stores.MoveKey, 0))
		return err
	})
	if c == nil {
		free()
		return nil, nil, err
	}
	hold := &stores.Hold{Name: name, Owner: c}
	release := func() { c.release(hold, id, free) }
	switch {
	case err != nil:
		// A try that was given up on may still succeed.
		go release()
		return nil, nil, err
	case results[0].Rows[0][0][0] == 0:
		return nil, nil, nil
	case len(results[1].Rows) > 0 && name != stores.MoveKey:
		release()
		return nil, nil, &stores.Error{Kind: stores.ErrMoved, Where: s.Address()}
	}
	held, unlock = hold.Begin(ctx, func() { awaitBriefly(release) })
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holds[hold] = free; c.hasEnded() {
		free()
		return nil, nil, hold.Lose()
	}
	return held, unlock, nil
}

func (c *session) release(hold *stores.Hold, id [][]byte, free func()) {
	// A lock that cannot be released must end with its connection.
	if _, err := c.run(context.Background(), statement{"unlock", id}); err != nil && !errors.Is(err, errSessionEnded) {
		c.close()
	}
	c.mu.Lock()
	delete(c.holds, hold)
	c.mu.Unlock()
	free()
}

// awaitBriefly leaves work to finish on its own if the server is slow.
func awaitBriefly(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(afterCancel):
	}
}

// AwaitIdle implements stores.Movable.
func (s *Store) AwaitIdle(ctx context.Context, wait time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		var results []*pgconn.Result
		err := s.onSession(ctx, func(c *session) (err error) {
			var batch pgconn.Batch
			batch.ExecParams(otherLocks, [][]byte{lockID(s.address.store), lockID(stores.MoveKey)}, nil, []int16{pgBinary}, nil)
			results, err = c.send(ctx, &batch)
			return err
		})
		if err != nil || results[0].CommandTag.RowsAffected() == 0 {
			return err
		}
		if !sleep(waiting, longestPause) {
			return &stores.Error{Kind: stores.ErrBusy, Where: s.Address()}
		}
	}
}
