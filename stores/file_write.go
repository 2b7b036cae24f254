package stores

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/natefinch/atomic"
)

// syncFile is a variable so that tests can tell what a power cut would leave.
var syncFile = (*os.File).Sync

// Write implements Backend: temporary file, sync, rename, directory sync.
func (f *Files) Write(ctx context.Context, key string, data []byte) error {
	return f.write(ctx, key, data, false)
}

// write takes replacing to mean that key has a value, whose directory is therefore durable.
func (f *Files) write(ctx context.Context, key string, data []byte, replacing bool) error {
	name, err := f.locateToChange(ctx, key, true)
	if err != nil {
		return err
	}
	dir, temp := filepath.Dir(name), name+tempSuffix
	if !replacing {
		err = f.syncPathTo(dir)
	}
	if err == nil {
		err = writeSynced(temp, data)
	}
	if err == nil {
		err = whileShared(func() error { return atomic.ReplaceFile(temp, name) })
	}
	if err != nil {
		_ = os.Remove(temp)
		return &Error{ErrIO, name, err}
	}
	if err := syncDir(dir); err != nil {
		return &Error{ErrIO, name, err}
	}
	return nil
}

// Swap implements Backend. The caller's lock keeps other writers out between
// the comparison and the write.
func (f *Files) Swap(ctx context.Context, key string, old, data []byte) error {
	if err := cmp.Or(CheckLocks(ctx), Expect(ctx, f, key, old)); err != nil {
		return err
	}
	return f.write(ctx, key, data, old != nil)
}

// Reserve implements Reserver by filling the temporary file, whose blocks the
// next Write overwrites.
func (f *Files) Reserve(ctx context.Context, key string, size int) error {
	name, err := f.locateToChange(ctx, key, true)
	if err != nil {
		return err
	}
	if err := writeSynced(name+tempSuffix, make([]byte, size)); err != nil {
		_ = os.Remove(name + tempSuffix)
		return &Error{ErrIO, name, err}
	}
	return nil
}

// syncPathTo makes dir and the directories above it survive a power cut. That
// falls to whoever stores a directory's first value, because the process that
// made it may have been killed, or may only have wanted a lock.
func (f *Files) syncPathTo(dir string) error {
	for ; !f.holdsValue(dir); dir = filepath.Dir(dir) {
		if dir == f.root {
			syncAllAbove(dir)
			return nil
		}
		if err := syncDir(filepath.Dir(dir)); err != nil {
			return err
		}
	}
	return nil
}

// syncAllAbove passes over failures, since most of these directories are not ours.
func syncAllAbove(dir string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_ = syncDir(filepath.Dir(dir))
	}
}

// holdsValue may give a wrong "no", which costs one sync.
func (f *Files) holdsValue(dir string) bool {
	if seen, ok := f.seenValues.Load(dir); ok {
		if info, err := os.Lstat(seen.(string)); err == nil && info.Mode().IsRegular() {
			return true
		}
	}
	file, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer file.Close()
	entries, _ := file.ReadDir(16)
	i := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return entry.Type().IsRegular() && !isReserved(entry.Name()) })
	// Only these few folders grow large, and so slow to list.
	if i >= 0 && filepath.Dir(dir) == f.root {
		f.seenValues.Store(dir, filepath.Join(dir, entries[i].Name()))
	}
	return i >= 0
}

func writeSynced(name string, data []byte) error {
	file, reused, err := openTemp(name)
	if err != nil {
		return err
	}
	// The umask may have taken the owner's own bits.
	if err = file.Chmod(fileMode); err == nil {
		_, err = file.Write(data)
	}
	if err == nil && reused {
		err = file.Truncate(int64(len(data)))
	}
	if err == nil {
		err = syncFile(file)
	}
	return errors.Join(err, file.Close())
}

// openTemp keeps a file that is already there, and so its blocks, if it is
// private. Anything else of that name is removed, and never written through.
func openTemp(name string) (file *os.File, reused bool, err error) {
	const open, create = os.O_WRONLY | guardFlags, os.O_WRONLY | guardFlags | os.O_CREATE | os.O_EXCL
	if file, err = os.OpenFile(name, create, fileMode); !errors.Is(err, fs.ErrExist) {
		return file, false, err
	}
	if file, err = os.OpenFile(name, open, 0); err == nil {
		if info, err := file.Stat(); err == nil && checkFile(name, info) == nil {
			return file, true, nil
		}
		_ = file.Close()
	}
	if err = os.Remove(name); err == nil {
		file, err = os.OpenFile(name, create, fileMode)
	}
	return file, false, err
}
