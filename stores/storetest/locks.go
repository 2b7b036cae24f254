package storetest

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"bailinghub/stores"
)

func heldLockIsBusy(t *testing.T, b stores.Backend) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	unlock, err := b.Lock(ended, "a")
	must(t, err)
	// The second try shows that giving up did not break the holder's lock.
	for range 2 {
		_, err = b.Lock(ended, "a")
		wantKind(t, err, stores.ErrBusy)
	}
	must(t, stores.Locked(ended, b, "another", func() error { return nil }))
	unlock()
	// Waiters that gave up must not keep it.
	must(t, stores.Locked(t.Context(), b, "a", func() error { return nil }))
}

func lockPassesToWaiter(t *testing.T, b stores.Backend) {
	unlock, err := b.Lock(t.Context(), "a")
	must(t, err)
	var waiter errgroup.Group
	var seen []byte
	waiter.Go(func() error {
		return stores.Locked(t.Context(), b, "a", func() (err error) {
			seen, err = b.Read("a", anyLength)
			return err
		})
	})
	err = b.Write("a", []byte("before the unlock"))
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
				err = stores.Locked(t.Context(), b, "a", func() error {
					value, revision, err := note.Load(b, "a")
					if err != nil {
						return err
					}
					return note.Save(b, "a", revision, value+"x")
				})
			}
			return err
		})
	}
	must(t, all.Wait())
	if value, revision, err := note.Load(b, "a"); err != nil || len(value) != writers*each || revision != writers*each {
		t.Fatalf("%d updates at revision %d (%v), want %d", len(value), revision, err, writers*each)
	}
}

func lockHasOneHolder(t *testing.T, b stores.Backend) {
	var holders atomic.Int32
	hold := func() error {
		defer holders.Add(-1)
		if holders.Add(1) > 1 {
			return errors.New("two holders at once")
		}
		runtime.Gosched()
		_, err := b.List(".")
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
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	first, err := b.Lock(ended, "a")
	must(t, err)
	first()
	second, err := b.Lock(ended, "a")
	must(t, err)
	defer second()
	first()
	_, err = b.Lock(ended, "a")
	wantKind(t, err, stores.ErrBusy)
}
