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
	must(t, stores.Locked(t.Context(), files, "dir/a", func() error { return nil }))
	must(t, absent(filepath.Join(root, "dir", "a.lock")))
}

func TestRemoveStaleLocksSparesHeldOnesAndValues(t *testing.T) {
	files, root := newFiles(t)
	files.RemoveStaleLocks("dir")
	must(t, absent(root))

	unlock, err := files.Lock(t.Context(), "dir/held")
	must(t, err)
	defer unlock()
	stale := filepath.Join(root, "dir", "stale.lock")
	must(t, errors.Join(os.WriteFile(stale, nil, 0o600), files.Write("dir/stale", nil)))
	files.RemoveStaleLocks("dir")

	_, err = files.Read("dir/stale", 0)
	must(t, errors.Join(err, absent(stale)))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = files.Lock(ended, "dir/held")
	wantKind(t, "Lock", err, stores.ErrBusy)
}
