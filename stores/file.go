package stores

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const (
	fileMode fs.FileMode = 0o600
	dirMode  fs.FileMode = 0o700

	// Writers hold a lock, so one fixed name is enough, and a kill leaves at
	// most one temporary file, which the next Write or Remove clears.
	tempSuffix = ".tmp"
	lockSuffix = ".lock"
)

// Files is the Backend on disk: one file per key, below a root directory that
// is created on the first write.
type Files struct {
	root    string
	waiters queues
	// seenValues has, for each folder directly in the root, a value that was last seen there.
	seenValues sync.Map
}

// NewFiles touches nothing until it is used.
func NewFiles(root string) *Files { return &Files{root: filepath.Clean(root)} }

// Exists reports whether the root is there, usable or not.
func (f *Files) Exists(context.Context) (bool, error) {
	_, err := os.Lstat(f.root)
	return !errors.Is(err, fs.ErrNotExist), nil
}

// Read implements Backend.
func (f *Files) Read(_ context.Context, key string, limit int) ([]byte, error) {
	return f.read(key, limit, true)
}

// Peek implements Backend.
func (f *Files) Peek(_ context.Context, key string, n int) ([]byte, error) {
	return f.read(key, n, false)
}

func (f *Files) read(key string, limit int, whole bool) ([]byte, error) {
	name, err := f.locate(key, false)
	if err != nil {
		return nil, err
	}
	file, err := openToRead(name)
	if err != nil {
		return nil, openFailure(name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, failure(name, err)
	}
	if err := checkFile(name, info); err != nil {
		return nil, err
	}
	if whole && info.Size() > int64(limit) {
		return nil, Corrupt(name, "%d bytes, limit %d", info.Size(), limit)
	}
	data := make([]byte, min(info.Size(), int64(limit)))
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, failure(name, err)
	}
	return data, nil
}

// locateToChange is locate, if the caller still has its locks.
func (f *Files) locateToChange(ctx context.Context, key string, create bool) (string, error) {
	if err := CheckLocks(ctx); err != nil {
		return "", err
	}
	return f.locate(key, create)
}

// Remove implements Backend.
func (f *Files) Remove(ctx context.Context, key string) error {
	name, err := f.locateToChange(ctx, key, false)
	if err != nil {
		return unlessAbsent(err)
	}
	for _, each := range []string{name + tempSuffix, name} {
		if err := unlessAbsent(failure(each, whileShared(func() error { return os.Remove(each) }))); err != nil {
			return err
		}
	}
	return nil
}

// RemoveAll implements Backend by first renaming the directory out of sight.
func (f *Files) RemoveAll(ctx context.Context, dir string) error {
	name, err := f.locateToChange(ctx, dir, false)
	if err != nil {
		return unlessAbsent(err)
	}
	removed := name + tempSuffix
	// That name may still be taken by a removal that was killed.
	if err = removeTree(removed); err == nil {
		err = whileShared(func() error { return os.Rename(name, removed) })
	}
	if err == nil {
		err = syncDir(filepath.Dir(name))
	}
	if err == nil {
		err = removeTree(removed)
	}
	return unlessAbsent(failure(name, err))
}

func removeTree(name string) error { return whileShared(func() error { return os.RemoveAll(name) }) }

// FinishRemovals deletes what is left of the directories in dir whose RemoveAll was killed.
func (f *Files) FinishRemovals(dir string) {
	entries, _ := f.entries(dir)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasSuffix(entry.Name(), tempSuffix) {
			_ = removeTree(filepath.Join(f.root, dir, entry.Name()))
		}
	}
}

// List implements Backend.
func (f *Files) List(_ context.Context, dir string) ([]string, error) {
	entries, err := f.entries(dir)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	var names []string
	for _, entry := range entries {
		if !isReserved(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

func (f *Files) entries(dir string) ([]fs.DirEntry, error) {
	if err := CheckKey(dir); err != nil && dir != "." {
		return nil, err
	}
	name, err := f.enter(dir, false)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(name)
	return entries, failure(name, err)
}

// openFailure names a link or special file as such, whichever errno this
// system gives for refusing to open one.
func openFailure(name string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		if info, statErr := os.Lstat(name); statErr == nil && checkFile(name, info) != nil {
			return checkFile(name, info)
		}
	}
	return failure(name, err)
}

func failure(name string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return &Error{ErrAbsent, name, nil}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%s: %w", pathErr.Op, pathErr.Err)
	}
	return &Error{ErrIO, name, err}
}

func unlessAbsent(err error) error {
	if errors.Is(err, ErrAbsent) {
		return nil
	}
	return err
}
