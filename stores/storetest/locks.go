package storetest

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"bailinghub/stores"
)

func heldLockIsBusy(t *testing.T, b stores.Backend) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, unlock, err := b.Lock(ended, "a", 0)
	must(t, err)
	// The later tries also show that giving up did not break the holder's lock.
	_, _, err = b.Lock(ended, "a", stores.Forever)
	wantKind(t, err, stores.ErrBusy)
	for _, wait := range []time.Duration{time.Millisecond, 0} {
		_, _, err = b.Lock(t.Context(), "a", wait)
		wantKind(t, err, stores.ErrBusy)
	}
	must(t, stores.Locked(ended, b, "another", func(context.Context) error { return nil }))
	unlock()
	// Waiters that gave up must not keep it.
	must(t, stores.Locked(t.Context(), b, "a", func(context.Context) error { return nil }))
}

func lockPassesToWaiter(t *testing.T, b stores.Backend) {
	_, unlock, err := b.Lock(t.Context(), "a", 0)
	must(t, err)
	var waiter errgroup.Group
	var seen []byte
	waiter.Go(func() error {
		return stores.Locked(t.Context(), b, "a", func(ctx context.Context) (err error) {
			seen, err = b.Read(ctx, "a", anyLength)
			return err
		})
	})
	err = b.Write(t.Context(), "a", []byte("before the unlock"))
	unlock()
	must(t, waiter.Wait())
	if must(t, err); string(seen) != "before the unlock" {
		t.Fatalf("the waiter saw %q", seen)
	}
}

func noUpdateIsLost(t *testing.T, b stores.Backend) {
	const writers, each = 8, 5
	var all errgroup.Group
	for range writers {
		all.Go(func() (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = stores.Locked(t.Context(), b, "a", func(ctx context.Context) error {
					value, revision, err := note.Load(ctx, b, "a")
					if err != nil {
						return err
					}
					return note.Save(ctx, b, "a", revision, value+"x")
				})
			}
			return err
		})
	}
	must(t, all.Wait())
	if value, revision, err := note.Load(t.Context(), b, "a"); err != nil || len(value) != writers*each || revision != writers*each {
		t.Fatalf("%d updates at revision %d (%v), want %d", len(value), revision, err, writers*each)
	}
}

func lockHasOneHolder(t *testing.T, b stores.Backend) {
	var holders atomic.Int32
	hold := func(context.Context) error {
		defer holders.Add(-1)
		if holders.Add(1) > 1 {
			return errors.New("two holders at once")
		}
		runtime.Gosched()
		_, err := b.List(t.Context(), ".")
		return err
	}
	var all errgroup.Group
	for range 8 {
		all.Go(func() (err error) {
			for i := 0; i < 200 && err == nil; i++ {
				err = stores.Locked(t.Context(), b, "dir/a", hold)
			}
			return err
		})
	}
	must(t, all.Wait())
}

func secondUnlockFreesNothing(t *testing.T, b stores.Backend) {
	_, first, err := b.Lock(t.Context(), "a", 0)
	must(t, err)
	first()
	_, second, err := b.Lock(t.Context(), "a", 0)
	must(t, err)
	defer second()
	first()
	_, _, err = b.Lock(t.Context(), "a", 0)
	wantKind(t, err, stores.ErrBusy)
}

// wantNoChange tries every change to dir/a, which holds "kept".
func wantNoChange(ctx context.Context, t *testing.T, b stores.Backend) {
	t.Helper()
	wantKind(t, b.Write(ctx, "dir/a", nil), stores.ErrLockLost)
	wantKind(t, b.Swap(ctx, "dir/a", []byte("kept"), nil), stores.ErrLockLost)
	wantKind(t, note.Save(ctx, b, "overtaken", 1, ""), stores.ErrLockLost)
	wantKind(t, b.Remove(ctx, "dir/a"), stores.ErrLockLost)
	wantKind(t, b.RemoveAll(ctx, "dir"), stores.ErrLockLost)
	wantValue(t, b, "dir/a", []byte("kept"))
}

func lostLockStopsItsHolder(t *testing.T, b stores.Backend, breakLock func(name string)) {
	outer, unlockOuter, err := b.Lock(t.Context(), "outer", 0)
	must(t, err)
	defer unlockOuter()
	inner, unlockInner, err := b.Lock(outer, "inner", 0)
	must(t, err)
	defer unlockInner()
	must(t, b.Write(inner, "dir/a", []byte("kept")))

	breakLock("outer")
	next, unlockNext, err := b.Lock(t.Context(), "outer", time.Minute)
	must(t, err)
	defer unlockNext()
	for _, ctx := range []context.Context{context.WithoutCancel(inner), inner, outer} {
		wantNoChange(ctx, t, b)
	}
	wantKind(t, context.Cause(outer), stores.ErrLockLost)
	wantKind(t, context.Cause(inner), stores.ErrLockLost)
	must(t, b.Write(stores.WithoutLocks(inner), "b", nil))

	// The loser's unlock must not free what is now another's.
	unlockOuter()
	_, _, err = b.Lock(t.Context(), "outer", 0)
	wantKind(t, err, stores.ErrBusy)
	must(t, b.Write(next, "dir/a", nil))
}

func releasedLockAllowsNoChange(t *testing.T, b stores.Backend) {
	held, unlock, err := b.Lock(t.Context(), "a", 0)
	must(t, err)
	must(t, b.Write(held, "dir/a", []byte("kept")))
	unlock()
	wantNoChange(context.WithoutCancel(held), t, b)
}

func moveStopsWork(t *testing.T, b stores.Backend) {
	movable, ok := b.(stores.Movable)
	if !ok {
		t.Skip("this backend cannot be moved")
	}
	working, finish, err := b.Lock(t.Context(), "dir/work", 0)
	must(t, err)
	moving, unlock, err := b.Lock(t.Context(), stores.MoveKey, 0)
	must(t, err)
	defer unlock()
	must(t, b.Write(moving, stores.MoveKey, nil))
	_, _, err = b.Lock(t.Context(), "new", 0)
	wantKind(t, err, stores.ErrMoved)
	wantKind(t, movable.AwaitIdle(moving, time.Millisecond), stores.ErrBusy)
	must(t, b.Write(working, "dir/sub/a", nil))
	finish()
	must(t, movable.AwaitIdle(moving, time.Minute))
	var keys []string
	for key, err := range movable.Keys(moving) {
		must(t, err)
		keys = append(keys, key)
	}
	if slices.Sort(keys); !slices.Equal(keys, []string{"dir/sub/a", stores.MoveKey}) {
		t.Fatalf("the keys are %q", keys)
	}
}
