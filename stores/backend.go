// Package stores keeps small private records durably. It knows no business
// rule: a Backend holds bytes under keys, and Load and Save add the format
// version, checksum and revision that every record carries.
package stores

import (
	"context"
	"errors"
	"fmt"
)

// Backend holds bytes under slash-separated keys. storetest.Run checks an
// implementation against the obligations stated here.
type Backend interface {
	// Read returns ErrAbsent only when it is certain that nothing is stored,
	// and ErrCorrupt rather than more than limit bytes. It needs no lock.
	Read(key string, limit int) ([]byte, error)
	// Peek is Read for at most the first n bytes of a value of any size.
	Peek(key string, n int) ([]byte, error)
	// Write replaces the value atomically, and returns once the new value
	// would survive a power cut. After an error either value may be stored.
	// The caller holds a lock that covers key. An empty value needs no free
	// disk block, if its dir exists.
	Write(key string, data []byte) error
	// Remove deletes the value and whatever an interrupted Write left of it.
	// Removing nothing succeeds. A power cut may undo a removal.
	Remove(key string) error
	// RemoveAll deletes everything below dir, and nobody ever sees only a part
	// of it gone. That includes its locks, so it is only for a dir whose locks
	// guard nothing any more.
	RemoveAll(dir string) error
	// List returns the sorted names of the values and dirs directly in dir,
	// which is "." for the top. A dir that holds no value may be left out.
	List(dir string) ([]string, error)
	// Lock excludes every other holder of name, in any process, until unlock
	// is called or the process dies. A free lock is taken even if ctx has
	// ended; waiting for a held one ends with ctx, as ErrBusy. A lock
	// that was released takes up no room.
	Lock(ctx context.Context, name string) (unlock func(), err error)
}

// Reserver is a Backend that can set room aside.
type Reserver interface {
	// Reserve keeps the next Write of key, of up to size bytes, from failing
	// for want of space. Remove gives the room back. The caller holds a lock
	// that covers key.
	Reserve(key string, size int) error
}

// The ways in which a store fails. Every Error wraps exactly one of them.
var (
	ErrAbsent   = errors.New("absent")
	ErrUnsafe   = errors.New("not private")
	ErrCorrupt  = errors.New("damaged")
	ErrNewer    = errors.New("written by a newer version")
	ErrTooLarge = errors.New("too large to store")
	ErrStale    = errors.New("changed by another process")
	ErrBusy     = errors.New("locked by another process")
	ErrIO       = errors.New("cannot be read or written")
)

// Error says what went wrong with which key or file.
type Error struct {
	Kind  error
	Where string
	Cause error
}

func (e *Error) Error() string {
	if e.Cause == nil {
		return fmt.Sprintf("%s: %v", e.Where, e.Kind)
	}
	return fmt.Sprintf("%s: %v: %v", e.Where, e.Kind, e.Cause)
}

// Is matches the kind of failure.
func (e *Error) Is(target error) bool { return target == e.Kind }

func (e *Error) Unwrap() error { return e.Cause }

// Corrupt reports a record whose content cannot be right.
func Corrupt(where, format string, args ...any) error {
	return &Error{ErrCorrupt, where, fmt.Errorf(format, args...)}
}
