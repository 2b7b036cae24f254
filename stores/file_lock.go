package stores

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// errLockMoved means that the lock's last holder removed the file that we had open.
var errLockMoved = errors.New("the lock file was removed")

// maxLostDirs ends the tries at a directory that can never be made, such as
// one below a dangling link.
const maxLostDirs = 100

// lock takes a kernel lock on a file that exists only while
// it is held, or after its holder was killed. It is lost if that file is removed.
func (f *Files) lock(ctx context.Context, key string, wait time.Duration) (context.Context, func(), error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	queued := f.waiters.join(waiting, key)
	defer func() { queued.leave() }()
	for lostDirs := 0; ; {
		name, err := f.locate(key, true)
		if err == nil {
			lock := flock.New(name+lockSuffix, flock.SetFlag(os.O_CREATE|os.O_RDWR|guardFlags), flock.SetPermissions(fileMode))
			if err = acquire(waiting, lock, queued); err == nil {
				hold := &Hold{Name: key, Intact: func() bool {
					_, err := lockedFile(lock)
					return !errors.Is(err, errLockMoved)
				}}
				held, unlock := hold.Begin(ctx, func() { release(lock) })
				return held, unlock, nil
			}
		}
		switch {
		case errors.Is(err, errLockMoved):
		case (errors.Is(err, ErrAbsent) || errors.Is(err, fs.ErrNotExist)) && lostDirs < maxLostDirs:
			lostDirs++
		default:
			return nil, nil, err
		}
	}
}

// RemoveStaleLocks clears the lock files that killed holders left in dir. It
// takes each free lock for an instant, and leaves held ones alone.
func (f *Files) RemoveStaleLocks(ctx context.Context, dir string) {
	entries, _ := f.entries(dir)
	for _, entry := range entries {
		if key, isLock := strings.CutSuffix(entry.Name(), lockSuffix); isLock {
			if _, unlock, err := f.Lock(ctx, path.Join(dir, key), 0); err == nil {
				unlock()
			}
		}
	}
}

func acquire(ctx context.Context, lock *flock.Flock, queued *place) error {
	var free bool
	err := whileShared(func() (err error) {
		free, err = lock.TryLock()
		return err
	})
	if err != nil {
		return openFailure(lock.Path(), err)
	}
	if !free {
		if err := await(ctx, lock, queued); err != nil {
			return err
		}
	}
	if err = checkLock(lock); err != nil {
		_ = lock.Unlock()
	}
	return err
}

// await blocks in the kernel, because polling starves waiters.
func await(ctx context.Context, lock *flock.Flock, queued *place) error {
	busy := &Error{ErrBusy, lock.Path(), nil}
	if ctx.Err() != nil {
		return busy
	}
	acquired := make(chan error, 1)
	go func() { acquired <- whileShared(lock.Lock) }()
	select {
	case err := <-acquired:
		if err != nil {
			return openFailure(lock.Path(), err)
		}
		return nil
	case <-ctx.Done():
		// That wait cannot be ended. It keeps the front of the queue, so that later
		// waiters do not each leave a thread and a descriptor behind too.
		leave := queued.handOver()
		go func() {
			defer leave()
			if <-acquired == nil {
				release(lock)
			}
		}()
		return busy
	}
}

// lockedFile describes the file of a held lock, if its path still names it. A
// lock on a removed file excludes nobody.
func lockedFile(lock *flock.Flock) (fs.FileInfo, error) {
	held, err := lock.Stat()
	if err != nil {
		return nil, failure(lock.Path(), err)
	}
	named, err := os.Lstat(lock.Path())
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(held, named) {
		return nil, errLockMoved
	}
	return named, failure(lock.Path(), err)
}

func checkLock(lock *flock.Flock) error {
	info, err := lockedFile(lock)
	// The umask may have taken the owner's own bits.
	if err == nil && info.Mode().IsRegular() && info.Mode().Perm()&fileMode != fileMode {
		if err = failure(lock.Path(), os.Chmod(lock.Path(), fileMode)); err == nil {
			info, err = lockedFile(lock)
		}
	}
	if err != nil {
		return err
	}
	return checkFile(lock.Path(), info)
}
