//go:build unix

package stores_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"bailinghub/stores"
)

func wantMode(t *testing.T, name string, want fs.FileMode) {
	t.Helper()
	info, err := os.Lstat(name)
	if must(t, err); info.Mode().Perm() != want {
		t.Errorf("%s has mode %04o, want %04o", name, info.Mode().Perm(), want)
	}
}

func TestModesIgnoreTheUmask(t *testing.T) {
	for _, umask := range []int{0, 0o022, 0o277, 0o777} {
		parent := filepath.Join(t.TempDir(), "state")
		files := stores.NewFiles(filepath.Join(parent, "home"))
		before := syscall.Umask(umask)
		_, unlock, err := files.Lock(t.Context(), "dir/a", stores.Forever)
		err = errors.Join(err, files.Write(t.Context(), "dir/a", nil))
		syscall.Umask(before)
		must(t, err)
		for name, mode := range map[string]fs.FileMode{".": 0o700, "home": 0o700, "home/dir": 0o700, "home/dir/a": 0o600, "home/dir/a.lock": 0o600} {
			wantMode(t, filepath.Join(parent, name), mode)
		}
		unlock()
	}
}

// spoilers each make a private file or directory unsafe.
var spoilers = map[string]func(t *testing.T, name string) error{
	"readable by the group": func(_ *testing.T, name string) error {
		info, err := os.Stat(name)
		return errors.Join(err, os.Chmod(name, info.Mode()|0o040))
	},
	"another user's": func(t *testing.T, name string) error {
		if os.Geteuid() != 0 {
			t.Skip("only root can give a file away")
		}
		return os.Chown(name, 12345, -1)
	},
	"symbolic link": func(t *testing.T, name string) error {
		target := filepath.Join(t.TempDir(), "target")
		return errors.Join(os.Rename(name, target), os.Symlink(target, name))
	},
	"dangling link": func(t *testing.T, name string) error {
		target := filepath.Join(t.TempDir(), "target")
		t.Cleanup(func() { must(t, absent(target)) })
		return errors.Join(os.RemoveAll(name), os.Symlink(target, name))
	},
	"FIFO": func(_ *testing.T, name string) error {
		return errors.Join(os.RemoveAll(name), syscall.Mkfifo(name, 0o600))
	},
}

func TestUnsafeFilesAreRefused(t *testing.T) {
	kind := stores.Kind[int]{Schema: "n", Version: 1, Limit: 1000}
	check := func(how string, spoil func(*testing.T, string) error) {
		t.Run(how, func(t *testing.T) {
			files, root := newFiles(t)
			must(t, errors.Join(kind.Put(t.Context(), files, "a", 1), os.WriteFile(filepath.Join(root, "a.lock"), nil, 0o600)))
			must(t, errors.Join(spoil(t, filepath.Join(root, "a")), spoil(t, filepath.Join(root, "a.lock"))))
			_, _, err := kind.Load(t.Context(), files, "a")
			wantKind(t, "Load", err, stores.ErrUnsafe)
			wantKind(t, "Put", kind.Put(t.Context(), files, "a", 2), stores.ErrUnsafe)
			_, _, err = files.Lock(t.Context(), "a", stores.Forever)
			wantKind(t, "Lock", err, stores.ErrUnsafe)
			if found := files.Audit(); len(found) != 2 {
				t.Errorf("Audit found %v, want the record and the lock", found)
			}
		})
	}
	for how, spoil := range spoilers {
		check(how, spoil)
	}
	check("hard link", func(t *testing.T, name string) error { return os.Link(name, filepath.Join(t.TempDir(), "other")) })
	check("directory", func(_ *testing.T, name string) error { return errors.Join(os.Remove(name), os.Mkdir(name, 0o755)) })
}

func TestUnsafeDirectoriesAreRefused(t *testing.T) {
	for how, spoil := range spoilers {
		for _, dir := range []string{".", "outer", "outer/inner"} {
			t.Run(how+" "+dir, func(t *testing.T) {
				files, root := newFiles(t)
				must(t, files.Write(t.Context(), "outer/inner/a", nil))
				must(t, spoil(t, filepath.Join(root, dir)))
				wantAllRefused(t, files, "outer/inner")
				if found := files.Audit(); len(found) != 1 {
					t.Errorf("Audit found %v, want one failure", found)
				}
			})
		}
	}
}

func TestWriteNeverGoesThroughItsTemporaryName(t *testing.T) {
	for how, link := range map[string]func(target, name string) error{
		"symbolic link": os.Symlink, "hard link": os.Link, "FIFO": func(_, name string) error { return syscall.Mkfifo(name, 0o600) },
	} {
		files, root := newFiles(t)
		target := filepath.Join(t.TempDir(), "target")
		must(t, errors.Join(files.Write(t.Context(), "a", nil), os.WriteFile(target, []byte("theirs"), 0o600), link(target, filepath.Join(root, "a.tmp"))))
		must(t, files.Write(t.Context(), "a", []byte("ours")))
		theirs, err := os.ReadFile(target)
		must(t, err)
		if ours, err := files.Read(t.Context(), "a", 100); err != nil || string(ours) != "ours" || string(theirs) != "theirs" {
			t.Errorf("%s: the record holds %q (%v), and the target %q", how, ours, err, theirs)
		}
	}
}

func TestAWriteUsesTheReservedFile(t *testing.T) {
	files, root := newFiles(t)
	must(t, files.Reserve(t.Context(), "a", 100))
	// Holding it open keeps a new file from getting the same inode.
	reserved, err := os.Open(filepath.Join(root, "a.tmp"))
	must(t, err)
	defer reserved.Close()
	must(t, files.Write(t.Context(), "a", []byte("short")))
	inPlace, err := io.ReadAll(reserved)
	must(t, err)
	if stored, err := files.Read(t.Context(), "a", 100); err != nil || string(stored) != "short" || string(inPlace) != "short" {
		t.Errorf("the record holds %q (%v), and the reserved file %q", stored, err, inPlace)
	}
}

func TestAnEmptyRootIsMadePrivate(t *testing.T) {
	files, root := newFiles(t)
	must(t, errors.Join(os.Mkdir(root, 0o700), os.Chmod(root, 0o755), files.Write(t.Context(), "a", nil)))
	wantMode(t, root, 0o700)
}

func TestAHugeFileIsNotRead(t *testing.T) {
	files, root := newFiles(t)
	must(t, errors.Join(files.Write(t.Context(), "a", nil), os.Truncate(filepath.Join(root, "a"), 1<<40)))
	_, err := files.Read(t.Context(), "a", 1<<20)
	wantKind(t, "Read", err, stores.ErrCorrupt)
}

func TestLockExcludesAnotherProcessUntilItDies(t *testing.T) {
	const variable = "STORES_TEST_HOLD_LOCK_IN"
	if root := os.Getenv(variable); root != "" {
		must(t, stores.Locked(t.Context(), stores.NewFiles(root), "a", func(context.Context) error {
			fmt.Println("held")
			_, err := io.ReadAll(os.Stdin)
			return err
		}))
		return
	}
	files, root := newFiles(t)
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), variable+"="+root)
	stdin, err := holder.StdinPipe()
	must(t, err)
	defer stdin.Close()
	stdout, err := holder.StdoutPipe()
	must(t, errors.Join(err, holder.Start()))
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "held\n" {
		t.Fatalf("the holder said %q, %v", line, err)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err = files.Lock(ended, "a", stores.Forever)
	wantKind(t, "Lock", err, stores.ErrBusy)

	must(t, holder.Process.Kill())
	_ = holder.Wait()
	must(t, stores.Locked(t.Context(), files, "a", func(context.Context) error { return nil }))
	must(t, absent(filepath.Join(root, "a.lock")))
}

func TestALockOutlivesItsDirectory(t *testing.T) {
	files, root := newFiles(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, first, err := files.Lock(ended, "dir/a", stores.Forever)
	must(t, errors.Join(err, files.RemoveAll(t.Context(), "dir")))
	_, second, err := files.Lock(ended, "dir/a", stores.Forever)
	must(t, err)
	first()
	_, _, err = files.Lock(ended, "dir/a", stores.Forever)
	wantKind(t, "Lock, after a holder of the removed file let go", err, stores.ErrBusy)
	second()

	var others errgroup.Group
	for range 4 {
		others.Go(func() (err error) {
			for i := 0; i < 100 && err == nil; i++ {
				err = stores.Locked(t.Context(), files, "dir/a", func(context.Context) error { return nil })
				_ = os.Remove(filepath.Join(root, "dir"))
			}
			return err
		})
	}
	must(t, others.Wait())
}
