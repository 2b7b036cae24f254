package stores_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"bailinghub/stores"
	"bailinghub/stores/storetest"
)

func newFiles(t *testing.T) (*stores.Files, string) {
	root := filepath.Join(t.TempDir(), "home")
	return stores.NewFiles(root), root
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s gave %v, want %v", what, err, want)
	}
}

func TestFiles(t *testing.T) {
	var root string
	storetest.Run(t, func(t *testing.T) (files *stores.Files) {
		files, root = newFiles(t)
		return files
	}, func(t *testing.T, _ *stores.Files, name string) {
		if runtime.GOOS == "windows" {
			t.Skip("Windows does not let a held lock's file be removed")
		}
		must(t, os.Remove(filepath.Join(root, name+".lock")))
	})
}

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) *stores.Memory { return stores.NewMemory() },
		func(_ *testing.T, m *stores.Memory, name string) { m.BreakLock(name) })
}

// wantAllRefused tries everything that takes a key or its directory.
func wantAllRefused(t *testing.T, files *stores.Files, dir string) {
	t.Helper()
	key := dir + "/a"
	_, err := files.Read(t.Context(), key, 100)
	wantKind(t, "Read "+key, err, stores.ErrUnsafe)
	_, err = files.List(t.Context(), dir)
	wantKind(t, "List "+dir, err, stores.ErrUnsafe)
	_, _, err = files.Lock(t.Context(), key, 0)
	wantKind(t, "Lock "+key, err, stores.ErrUnsafe)
	wantKind(t, "Write "+key, files.Write(t.Context(), key, nil), stores.ErrUnsafe)
	wantKind(t, "Remove "+key, files.Remove(t.Context(), key), stores.ErrUnsafe)
	wantKind(t, "RemoveAll "+key, files.RemoveAll(t.Context(), key), stores.ErrUnsafe)
}

func TestKeysStayInsideTheRoot(t *testing.T) {
	files, _ := newFiles(t)
	for _, dir := range []string{"..", "a/../..", "/a", "", `a\b`, "c:", "a.tmp", "a.lock", ".hidden"} {
		wantAllRefused(t, files, dir)
	}
	wantKind(t, "RemoveAll of the root", files.RemoveAll(t.Context(), "."), stores.ErrUnsafe)
}

func TestLookingCreatesNothing(t *testing.T) {
	files, root := newFiles(t)
	_, err := files.Read(t.Context(), "dir/a", 100)
	wantKind(t, "Read", err, stores.ErrAbsent)
	_, err = files.List(t.Context(), "dir")
	must(t, errors.Join(err, files.Remove(t.Context(), "dir/a"), errors.Join(files.Audit()...)))
	_, err = os.Lstat(root)
	wantKind(t, "the root", err, os.ErrNotExist)
}

func TestLeftoversOfAKilledWrite(t *testing.T) {
	files, root := newFiles(t)
	temp := filepath.Join(root, "a.tmp")
	must(t, files.Write(t.Context(), "a", []byte("old")))
	must(t, os.WriteFile(filepath.Join(root, ".DS_Store"), nil, 0o600))
	for name, sweep := range map[string]func() error{
		"Write": func() error { return files.Write(t.Context(), "a", []byte("old")) },
		"Remove": func() error {
			return errors.Join(files.Remove(t.Context(), "a"), absent(temp), files.Write(t.Context(), "a", []byte("old")))
		},
	} {
		must(t, os.WriteFile(temp, []byte("half a secr"), 0o600))
		if data, err := files.Read(t.Context(), "a", 100); err != nil || string(data) != "old" {
			t.Fatalf("read %q, %v", data, err)
		}
		if names, err := files.List(t.Context(), "."); err != nil || len(names) != 1 {
			t.Fatalf("listed %q, %v", names, err)
		}
		if err := errors.Join(sweep(), absent(temp)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func absent(name string) error {
	if _, err := os.Lstat(name); !errors.Is(err, os.ErrNotExist) {
		return errors.New(name + " exists")
	}
	return nil
}

func TestFailedWriteKeepsTheOldValue(t *testing.T) {
	files, root := newFiles(t)
	must(t, files.Write(t.Context(), "a", []byte("old")))
	must(t, os.MkdirAll(filepath.Join(root, "a.tmp", "in-the-way"), 0o700))
	wantKind(t, "Write", files.Write(t.Context(), "a", []byte("new")), stores.ErrIO)
	if data, err := files.Read(t.Context(), "a", 100); err != nil || string(data) != "old" {
		t.Fatalf("read %q, %v", data, err)
	}
}
