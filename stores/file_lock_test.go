package stores_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"bailinghub/stores"
)

func TestAReleasedLockLeavesNoFile(t *testing.T) {
	files, root := newFiles(t)
	must(t, stores.Locked(t.Context(), files, "dir/a", func(context.Context) error { return nil }))
	must(t, absent(filepath.Join(root, "dir", "a.lock")))
}

func TestRemoveStaleLocksSparesHeldOnesAndValues(t *testing.T) {
	files, root := newFiles(t)
	files.RemoveStaleLocks(t.Context(), "dir")
	must(t, absent(root))

	_, unlock, err := files.Lock(t.Context(), "dir/held", 0)
	must(t, err)
	defer unlock()
	stale := filepath.Join(root, "dir", "stale.lock")
	must(t, errors.Join(os.WriteFile(stale, nil, 0o600), files.Write(t.Context(), "dir/stale", nil)))
	files.RemoveStaleLocks(t.Context(), "dir")

	_, err = files.Read(t.Context(), "dir/stale", 0)
	must(t, errors.Join(err, absent(stale)))
	_, _, err = files.Lock(t.Context(), "dir/held", 0)
	wantKind(t, "Lock", err, stores.ErrBusy)
}
