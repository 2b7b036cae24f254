package stores

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/windows"
)

const guardFlags = windows.O_FILE_FLAG_OPEN_REPARSE_POINT

func openToRead(name string) (file *os.File, err error) {
	err = whileShared(func() error {
		file, err = os.OpenFile(name, os.O_RDONLY|guardFlags, 0)
		return err
	})
	return file, err
}

// release relies on Windows refusing to remove a file that anyone has open, so
// the file stays for as long as it has a holder or a waiter.
func release(lock *flock.Flock) {
	_ = lock.Unlock()
	_ = os.Remove(lock.Path())
}

// whileShared waits out a reader or virus scanner: Windows cannot replace or
// remove a file that is open, nor open one that is being replaced. A busy reader
// leaves only brief gaps, so the attempts are many, and at random times.
func whileShared(attempt func() error) error {
	const longestWait, longestPause = 2 * time.Second, 2 * time.Millisecond
	for waited := time.Duration(0); ; {
		err := attempt()
		if waited >= longestWait || !errors.Is(err, windows.ERROR_SHARING_VIOLATION) && !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
			return err
		}
		pause := rand.N(longestPause)
		pauseWhileShared(pause)
		waited += pause
	}
}

// pauseWhileShared is a variable so that tests can end the sharing.
var pauseWhileShared = time.Sleep

// Windows has no mode bits. Privacy comes from the access list that the
// user's profile folder hands down.
func ownedByUser(fs.FileInfo) bool                        { return true }
func hasOtherLinks(fs.FileInfo) bool                      { return false }
func checkPrivate(string, fs.FileInfo, fs.FileMode) error { return nil }

// syncDir has nothing to do: the replacement itself is write-through.
func syncDir(string) error { return nil }
