package stores_test

import (
	"errors"
	"os"
	"path/filepath"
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
	storetest.Run(t, func(t *testing.T) stores.Backend {
		files, _ := newFiles(t)
		return files
	})
}

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) stores.Backend { return stores.NewMemory() })
}

// wantAllRefused tries everything that takes a key or its directory.
func wantAllRefused(t *testing.T, files *stores.Files, dir string) {
	t.Helper()
	key := dir + "/a"
	_, err := files.Read(key, 100)
	wantKind(t, "Read "+key, err, stores.ErrUnsafe)
	_, err = files.List(dir)
	wantKind(t, "List "+dir, err, stores.ErrUnsafe)
	_, err = files.Lock(t.Context(), key)
	wantKind(t, "Lock "+key, err, stores.ErrUnsafe)
	wantKind(t, "Write "+key, files.Write(key, nil), stores.ErrUnsafe)
	wantKind(t, "Remove "+key, files.Remove(key), stores.ErrUnsafe)
	wantKind(t, "RemoveAll "+key, files.RemoveAll(key), stores.ErrUnsafe)
}

func TestKeysStayInsideTheRoot(t *testing.T) {
	files, _ := newFiles(t)
	for _, dir := range []string{"..", "a/../..", "/a", "", `a\b`, "c:", "a.tmp", "a.lock", ".hidden"} {
		wantAllRefused(t, files, dir)
	}
	wantKind(t, "RemoveAll of the root", files.RemoveAll("."), stores.ErrUnsafe)
}

func TestLookingCreatesNothing(t *testing.T) {
	files, root := newFiles(t)
	_, err := files.Read("dir/a", 100)
	wantKind(t, "Read", err, stores.ErrAbsent)
	_, err = files.List("dir")
	must(t, errors.Join(err, files.Remove("dir/a"), errors.Join(files.Audit()...)))
	_, err = os.Lstat(root)
	wantKind(t, "the root", err, os.ErrNotExist)
}

func TestLeftoversOfAKilledWrite(t *testing.T) {
	files, root := newFiles(t)
	temp := filepath.Join(root, "a.tmp")
	must(t, files.Write("a", []byte("old")))
	must(t, os.WriteFile(filepath.Join(root, ".DS_Store"), nil, 0o600))
	for name, sweep := range map[string]func() error{
		"Write":  func() error { return files.Write("a", []byte("old")) },
		"Remove": func() error { return errors.Join(files.Remove("a"), absent(temp), files.Write("a", []byte("old"))) },
	} {
		must(t, os.WriteFile(temp, []byte("half a secr"), 0o600))
		if data, err := files.Read("a", 100); err != nil || string(data) != "old" {
			t.Fatalf("read %q, %v", data, err)
		}
		if names, err := files.List("."); err != nil || len(names) != 1 {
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
	must(t, files.Write("a", []byte("old")))
	must(t, os.MkdirAll(filepath.Join(root, "a.tmp", "in-the-way"), 0o700))
	wantKind(t, "Write", files.Write("a", []byte("new")), stores.ErrIO)
	if data, err := files.Read("a", 100); err != nil || string(data) != "old" {
		t.Fatalf("read %q, %v", data, err)
	}
}
