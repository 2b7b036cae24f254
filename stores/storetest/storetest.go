// Package storetest checks that a stores.Backend keeps the promises that the
// rest of the program builds on. A host that supplies its own backend calls Run
// from one of its tests. Durability across a power cut, and locks between
// processes, cannot be seen from here and are the backend's own to test.
package storetest

import (
	"bytes"
	"errors"
	"testing"

	"bailinghub/stores"
)

// Run runs every check as a subtest, each on a new, empty backend from open.
func Run(t *testing.T, open func(*testing.T) stores.Backend) {
	for _, check := range []struct {
		name string
		run  func(*testing.T, stores.Backend)
	}{
		{"absent is not empty", absentIsNotEmpty},
		{"values are copied", valuesAreCopied},
		{"reads are bounded", readsAreBounded},
		{"readers see whole values", readersSeeWholeValues},
		{"list", list},
		{"remove", remove},
		{"a held lock is busy", heldLockIsBusy},
		{"a lock passes to its waiter", lockPassesToWaiter},
		{"a lock has one holder", lockHasOneHolder},
		{"a second unlock frees nothing", secondUnlockFreesNothing},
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
		stores.ErrTooLarge, stores.ErrStale, stores.ErrBusy, stores.ErrIO,
	} {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Fatalf("got %v, want only %q", err, want)
		}
	}
}

func write(t *testing.T, b stores.Backend, key string, data []byte) {
	t.Helper()
	must(t, stores.Locked(t.Context(), b, "writer", func() error { return b.Write(key, data) }))
}

func wantValue(t *testing.T, b stores.Backend, key string, want []byte) {
	t.Helper()
	if got, err := b.Read(key, anyLength); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s holds %.80q (%v), want %.80q", key, got, err, want)
	}
}

func wantAbsent(t *testing.T, b stores.Backend, key string) {
	t.Helper()
	_, err := b.Read(key, anyLength)
	wantKind(t, err, stores.ErrAbsent)
}
