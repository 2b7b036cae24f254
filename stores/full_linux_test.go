package stores_test

import (
	"errors"
	"path/filepath"
	"testing"

	"bailinghub/stores"
	"bailinghub/stores/storetest"
)

func TestWhatWorksOnAFullDisk(t *testing.T) {
	dir, fill := storetest.SmallDisk(t)
	files := stores.NewFiles(filepath.Join(dir, "home"))
	must(t, errors.Join(files.Write("dir/a", []byte("old")), files.Reserve("dir/a", 100)))
	fill(0)
	wantKind(t, "Write", files.Write("dir/b", []byte("new")), stores.ErrIO)
	wantKind(t, "Reserve", files.Reserve("dir/b", 100), stores.ErrIO)
	must(t, stores.Locked(t.Context(), files, "dir/b", func() error { return files.Write("dir/b", nil) }))
	must(t, files.Write("dir/a", []byte("new")))
}
