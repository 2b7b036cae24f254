//go:build unix

package stores

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/gofrs/flock"
)

// guardFlags refuse a symbolic link and keep a FIFO from hanging the open.
const guardFlags = syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func openToRead(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|guardFlags, 0)
}

// whileShared has nothing to wait for: an open file can be replaced and removed.
func whileShared(attempt func() error) error { return attempt() }

// release removes the file while it still holds the lock, so whoever gets the
// lock next sees that the file is gone, and starts again.
func release(lock *flock.Flock) {
	if _, err := lockedFile(lock); err == nil {
		_ = os.Remove(lock.Path())
	}
	_ = lock.Unlock()
}

var userID = os.Geteuid()

func ownedByUser(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == userID
}

func hasOtherLinks(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 1
}

// groupVolume is what Kubernetes adds to each directory's mode when it mounts a
// volume for a pod with an fsGroup.
const groupVolume = fs.ModeDir | fs.ModeSetgid | 0o070

func checkPrivate(name string, info fs.FileInfo, want fs.FileMode) error {
	stat, _ := info.Sys().(*syscall.Stat_t)
	switch {
	case info.Mode()&groupVolume == groupVolume:
		return &Error{ErrUnsafe, name, ErrGroupVolume}
	case !ownedByUser(info):
		return &Error{ErrUnsafe, name, fmt.Errorf("%w (uid %d), and this command runs as uid %d", ErrOtherOwner, stat.Uid, userID)}
	case info.Mode().Perm() != want:
		return &Error{ErrUnsafe, name, fmt.Errorf("its mode is %04o and must be %04o", info.Mode().Perm(), want)}
	case !info.IsDir() && hasOtherLinks(info):
		return &Error{ErrUnsafe, name, errors.New("it has another hard link")}
	}
	return nil
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(syncFile(dir), dir.Close())
}
