package stores_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"bailinghub/stores"
	"bailinghub/stores/storetest"
)

func TestWhatWorksOnAFullDisk(t *testing.T) {
	dir, fill := storetest.SmallDisk(t)
	files := stores.NewFiles(filepath.Join(dir, "home"))
	must(t, errors.Join(files.Write(t.Context(), "dir/a", []byte("old")), files.Reserve(t.Context(), "dir/a", 100)))
	fill(0)
	wantKind(t, "Write", files.Write(t.Context(), "dir/b", []byte("new")), stores.ErrIO)
	wantKind(t, "Reserve", files.Reserve(t.Context(), "dir/b", 100), stores.ErrIO)
	must(t, stores.Locked(t.Context(), files, "dir/b", func(ctx context.Context) error { return files.Write(ctx, "dir/b", nil) }))
	must(t, files.Write(t.Context(), "dir/a", []byte("new")))
}
