// Package storetest checks that a stores.Backend keeps the promises that the
// rest of the program builds on. A host that supplies its own backend calls Run
// from one of its tests. Durability across a power cut, and locks between
// processes, cannot be seen from here and are the backend's own to test.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"bailinghub/stores"
)

// Run runs every check as a subtest, each on a new, empty backend from open.
// breakLock takes the named lock from its holder, in the way that this backend can lose one.
func Run[B stores.Backend](t *testing.T, open func(*testing.T) B, breakLock func(t *testing.T, b B, name string)) {
	losing := func(t *testing.T, b stores.Backend) {
		typed, _ := b.(B)
		lostLockStopsItsHolder(t, b, func(name string) { breakLock(t, typed, name) })
	}
	for _, check := range []struct {
		name string
		run  func(*testing.T, stores.Backend)
	}{
		{"absent is not empty", absentIsNotEmpty},
		{"values are copied", valuesAreCopied},
		{"reads are bounded", readsAreBounded},
		{"readers see whole values", readersSeeWholeValues},
		{"a swap compares", swapCompares},
		{"an ended context stops no prompt work", endedContextStopsNothing},
		{"list", list},
		{"remove", remove},
		{"a held lock is busy", heldLockIsBusy},
		{"a lock passes to its waiter", lockPassesToWaiter},
		{"a lock has one holder", lockHasOneHolder},
		{"a second unlock frees nothing", secondUnlockFreesNothing},
		{"a lost lock stops its holder", losing},
		{"a released lock allows no change", releasedLockAllowsNoChange},
		{"a move stops new work and waits for the old", moveStopsWork},
		{"no locked update is lost", noUpdateIsLost},
		{"one of racing saves wins", oneSaveWins},
		{"bad records stay untouched", badRecordsStay},
		{"the size limit is exact", sizeLimitIsExact},
	} {
		t.Run(check.name, func(t *testing.T) { check.run(t, open(t)) })
	}
}

const anyLength = 1 << 20

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantKind also refuses an error of two kinds, since callers branch on them.
func wantKind(t *testing.T, err, want error) {
	t.Helper()
	for _, kind := range []error{
		stores.ErrAbsent, stores.ErrUnsafe, stores.ErrCorrupt, stores.ErrNewer,
		stores.ErrTooLarge, stores.ErrStale, stores.ErrBusy, stores.ErrLockLost, stores.ErrMoved, stores.ErrKey, stores.ErrIO,
	} {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Fatalf("got %v, want only %q", err, want)
		}
	}
}

func write(t *testing.T, b stores.Backend, key string, data []byte) {
	t.Helper()
	must(t, stores.Locked(t.Context(), b, "writer", func(ctx context.Context) error { return b.Write(ctx, key, data) }))
}

func wantValue(t *testing.T, b stores.Backend, key string, want []byte) {
	t.Helper()
	if got, err := b.Read(t.Context(), key, anyLength); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s holds %.80q (%v), want %.80q", key, got, err, want)
	}
}

func wantAbsent(t *testing.T, b stores.Backend, key string) {
	t.Helper()
	_, err := b.Read(t.Context(), key, anyLength)
	wantKind(t, err, stores.ErrAbsent)
}
