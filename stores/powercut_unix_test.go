//go:build unix

package stores

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// disk remembers only what was synced, by inode, as a power cut would.
type disk struct {
	contents map[uint64]string
	entries  map[uint64]map[string]uint64
	// beforeSync, if set, is a moment at which the power may go.
	beforeSync func()
}

func inode(t *testing.T, name string) uint64 {
	t.Helper()
	info, err := os.Lstat(name)
	if err != nil {
		t.Fatal(err)
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat.Ino
}

// watchSyncs models the directories from top down.
func watchSyncs(t *testing.T, top string) *disk {
	d := &disk{contents: map[uint64]string{}, entries: map[uint64]map[string]uint64{}}
	realSync := syncFile
	t.Cleanup(func() { syncFile = realSync })
	syncFile = func(file *os.File) error {
		if !strings.HasPrefix(file.Name(), top) {
			return nil
		}
		if d.beforeSync != nil {
			d.beforeSync()
		}
		synced := inode(t, file.Name())
		data, _ := os.ReadFile(file.Name())
		entries, _ := os.ReadDir(file.Name())
		d.contents[synced], d.entries[synced] = string(data), map[string]uint64{}
		for _, entry := range entries {
			d.entries[synced][entry.Name()] = inode(t, filepath.Join(file.Name(), entry.Name()))
		}
		return nil
	}
	return d
}

func (d *disk) afterPowerCut(t *testing.T, top, name string) string {
	at := inode(t, top)
	for part := range strings.SplitSeq(name, "/") {
		at = d.entries[at][part]
	}
	return d.contents[at]
}

func TestAWriteSurvivesAPowerCut(t *testing.T) {
	const key, name = "outer/inner/a", "state/home/outer/inner/a"
	for made, prepare := range map[string]func(files *Files) error{
		"by this write": func(*Files) error { return nil },
		"by a process that synced nothing": func(files *Files) error {
			return os.MkdirAll(filepath.Join(files.root, "outer/inner"), dirMode)
		},
		"for a lock": func(files *Files) error {
			return Locked(t.Context(), files, key, func(context.Context) error { return nil })
		},
		"for a reservation":       func(files *Files) error { return files.Reserve(t.Context(), key, 100) },
		"below an earlier record": func(files *Files) error { return files.Write(t.Context(), "b", nil) },
	} {
		t.Run("directories made "+made, func(t *testing.T) {
			top := t.TempDir()
			d, files := watchSyncs(t, top), NewFiles(filepath.Join(top, "state/home"))
			if err := prepare(files); err != nil {
				t.Fatal(err)
			}
			// A disk may keep a rename that was never synced, so the data comes first.
			d.beforeSync = func() {
				if data, err := fs.ReadFile(os.DirFS(top), name); err == nil && d.contents[inode(t, filepath.Join(top, name))] != string(data) {
					t.Errorf("%q was in place before it was synced", data)
				}
			}
			for _, value := range []string{"first", "second"} {
				if err := files.Write(t.Context(), key, []byte(value)); err != nil {
					t.Fatal(err)
				}
				if got := d.afterPowerCut(t, top, name); got != value {
					t.Errorf("a power cut leaves %q, want %q", got, value)
				}
			}
		})
	}
}

func TestAWriteBesideAnotherValueSyncsTwice(t *testing.T) {
	top := t.TempDir()
	d, files, syncs := watchSyncs(t, top), NewFiles(filepath.Join(top, "home")), 0
	err := files.Write(t.Context(), "outer/inner/a", nil)
	d.beforeSync = func() { syncs++ }
	if err != nil || files.Write(t.Context(), "outer/inner/b", nil) != nil || syncs != 2 {
		t.Errorf("%d syncs (%v)", syncs, err)
	}
}
