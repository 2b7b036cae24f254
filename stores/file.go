package stores

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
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
type Files struct{ root string }

// NewFiles touches nothing until it is used.
func NewFiles(root string) *Files { return &Files{filepath.Clean(root)} }

// Read implements Backend.
func (f *Files) Read(key string, limit int) ([]byte, error) {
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
	if info.Size() > int64(limit) {
		return nil, Corrupt(name, "%d bytes, limit %d", info.Size(), limit)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, failure(name, err)
	}
	return data, nil
}

// Write implements Backend: temporary file, sync, rename, directory sync.
func (f *Files) Write(key string, data []byte) error {
	name, err := f.locate(key, true)
	if err != nil {
		return err
	}
	temp := name + tempSuffix
	if err = writeSynced(temp, data); err == nil {
		err = replace(func() error { return atomic.ReplaceFile(temp, name) })
	}
	if err != nil {
		_ = os.Remove(temp)
		return &Error{ErrIO, name, err}
	}
	if err := syncDir(filepath.Dir(name)); err != nil {
		return &Error{ErrIO, name, err}
	}
	return nil
}

func writeSynced(name string, data []byte) error {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL | guardFlags
	file, err := os.OpenFile(name, flags, fileMode)
	if errors.Is(err, fs.ErrExist) && os.Remove(name) == nil {
		file, err = os.OpenFile(name, flags, fileMode)
	}
	if err != nil {
		return err
	}
	// The umask may have taken the owner's own bits.
	if err = file.Chmod(fileMode); err == nil {
		_, err = file.Write(data)
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Remove implements Backend.
func (f *Files) Remove(key string) error {
	name, err := f.locate(key, false)
	if err != nil {
		return unlessAbsent(err)
	}
	for _, each := range []string{name + tempSuffix, name} {
		if err := unlessAbsent(failure(each, os.Remove(each))); err != nil {
			return err
		}
	}
	return nil
}

// RemoveAll implements Backend.
func (f *Files) RemoveAll(dir string) error {
	name, err := f.locate(dir, false)
	if err != nil {
		return unlessAbsent(err)
	}
	return failure(name, os.RemoveAll(name))
}

// List implements Backend.
func (f *Files) List(dir string) ([]string, error) {
	if err := checkKey(dir); err != nil && dir != "." {
		return nil, err
	}
	name, err := f.enter(dir, false)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	entries, err := os.ReadDir(name)
	if err != nil {
		return nil, failure(name, err)
	}
	var names []string
	for _, entry := range entries {
		if !isReserved(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Lock implements Backend with a kernel lock on a file that is never renamed.
func (f *Files) Lock(ctx context.Context, key string) (func(), error) {
	name, err := f.locate(key, true)
	if err != nil {
		return nil, err
	}
	name += lockSuffix
	lock := flock.New(name, flock.SetFlag(os.O_CREATE|os.O_RDWR|guardFlags), flock.SetPermissions(fileMode))
	unlock := func() { _ = lock.Unlock() }
	free, err := lock.TryLock()
	if err == nil && !free {
		// Polling starves waiters, so block in the kernel.
		acquired := make(chan error)
		go func() {
			err := lock.Lock()
			select {
			case acquired <- err:
			case <-ctx.Done():
				unlock()
			}
		}()
		select {
		case err = <-acquired:
		case <-ctx.Done():
			return nil, &Error{ErrBusy, name, nil}
		}
	}
	if err != nil {
		return nil, openFailure(name, err)
	}
	if err := checkLock(name, lock); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func checkLock(name string, lock *flock.Flock) error {
	info, err := lock.Stat()
	if err == nil && info.Mode().IsRegular() && info.Mode().Perm()&fileMode != fileMode {
		if err = os.Chmod(name, fileMode); err == nil {
			info, err = lock.Stat()
		}
	}
	if err != nil {
		return failure(name, err)
	}
	return checkFile(name, info)
}

// Audit returns a failure for each file or directory that is not private.
func (f *Files) Audit() []error {
	var found []error
	_ = filepath.WalkDir(f.root, func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case err != nil:
			err = unlessAbsent(failure(name, err))
		case name == f.root:
			_, err = f.enter(".", false)
		case info.IsDir():
			err = checkDir(name, info)
		default:
			err = checkFile(name, info)
		}
		if err != nil {
			found = append(found, err)
		}
		return nil
	})
	return found
}

// locate returns the file for key, once every directory above it is known to
// be private.
func (f *Files) locate(key string, create bool) (string, error) {
	if err := checkKey(key); err != nil {
		return "", err
	}
	dir, err := f.enter(path.Dir(key), create)
	return filepath.Join(dir, path.Base(key)), err
}

func checkKey(key string) error {
	if !fs.ValidPath(key) || strings.ContainsAny(key, `\:`) || slices.ContainsFunc(strings.Split(key, "/"), isReserved) {
		return &Error{ErrUnsafe, key, errors.New("not a key")}
	}
	return nil
}

// isReserved reports a name that holds no value: one of ours, or a dotfile such
// as the .DS_Store that file managers leave behind.
func isReserved(name string) bool {
	return strings.HasSuffix(name, tempSuffix) || strings.HasSuffix(name, lockSuffix) || strings.HasPrefix(name, ".")
}

// enter checks each directory in turn, since no-follow guards only the last
// part of a path.
func (f *Files) enter(dir string, create bool) (string, error) {
	name := f.root
	err := enterDir(name, create)
	if errors.Is(err, ErrUnsafe) && adoptEmptyDir(name) {
		err = enterDir(name, create)
	}
	for part := range strings.SplitSeq(dir, "/") {
		if err == nil && part != "." {
			name = filepath.Join(name, part)
			err = enterDir(name, create)
		}
	}
	return name, err
}

func enterDir(name string, create bool) error {
	info, err := os.Lstat(name)
	if create && errors.Is(err, fs.ErrNotExist) {
		if err := makeDir(name); err != nil {
			return &Error{ErrIO, name, err}
		}
		info, err = os.Lstat(name)
	}
	if err != nil {
		return failure(name, err)
	}
	return checkDir(name, info)
}

func makeDir(name string) error {
	err := os.Mkdir(name, dirMode)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(name) != name {
		if err = makeDir(filepath.Dir(name)); err == nil {
			err = os.Mkdir(name, dirMode)
		}
	}
	if err == nil {
		err = os.Chmod(name, dirMode)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(name))
}

// adoptEmptyDir makes a root from plain mkdir private. While it is empty,
// nothing in it can have been read or planted. It reports whether the root is
// worth a second look, which it also is when another process just adopted it.
func adoptEmptyDir(name string) bool {
	info, err := os.Lstat(name)
	if err != nil || !info.IsDir() || !ownedByUser(info) {
		return false
	}
	if entries, err := os.ReadDir(name); err == nil && len(entries) == 0 {
		return os.Chmod(name, dirMode) == nil
	}
	return true
}

func checkFile(name string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return &Error{ErrUnsafe, name, errors.New("a link or special file stands where a regular file belongs")}
	}
	return checkPrivate(name, info, fileMode)
}

func checkDir(name string, info fs.FileInfo) error {
	if !info.IsDir() {
		return &Error{ErrUnsafe, name, errors.New("a link or file stands where a directory belongs")}
	}
	return checkPrivate(name, info, dirMode)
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
