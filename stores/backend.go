// Package stores keeps small private records durably. It knows no business
// rule: a Backend holds bytes under keys, and Load and Save add the format
// version, checksum and revision that every record carries.
package stores

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
)

// Backend holds bytes under slash-separated keys. storetest.Run checks an
// implementation against the obligations stated here.
//
// A context bounds waiting, for a lock or a server, and carries the locks that are
// held. What can finish promptly still does so after its context has ended, since
// what has already happened must be recorded. Every change first calls CheckLocks.
type Backend interface {
	// Read returns ErrAbsent only when it is certain that nothing is stored,
	// and ErrCorrupt rather than more than limit bytes. It needs no lock.
	Read(ctx context.Context, key string, limit int) ([]byte, error)
	// Peek is Read for at most the first n bytes of a value of any size.
	Peek(ctx context.Context, key string, n int) ([]byte, error)
	// Write replaces the value atomically, and returns once the new value
	// would survive a power cut. After an error either value may be stored.
	// The caller holds a lock that covers key. An empty value needs no free
	// disk block, if its dir exists.
	Write(ctx context.Context, key string, data []byte) error
	// Swap is Write if the stored value is still old, and ErrStale otherwise. A
	// nil old stands for no value.
	Swap(ctx context.Context, key string, old, data []byte) error
	// Remove deletes the value and whatever an interrupted Write left of it.
	// Removing nothing succeeds. A power cut may undo a removal.
	Remove(ctx context.Context, key string) error
	// RemoveAll deletes everything below dir, and nobody ever sees only a part
	// of it gone. That includes its locks, so it is only for a dir whose locks
	// guard nothing any more.
	RemoveAll(ctx context.Context, dir string) error
	// List returns the sorted names of the values and dirs directly in dir,
	// which is "." for the top. A dir that holds no value may be left out.
	List(ctx context.Context, dir string) ([]string, error)
	// Lock excludes every other holder of name, in any process, until unlock
	// is called or the process dies. A free lock is taken even if ctx has ended. For
	// a held one it waits until wait is over or ctx ends, and then returns ErrBusy.
	// A lock that was released takes up no room.
	//
	// The holder works under held, which ends with the cause ErrLockLost once the
	// lock is found to be lost. From then on, and after unlock, every change under
	// held fails with ErrLockLost, also through context.WithoutCancel. So may a read.
	Lock(ctx context.Context, name string, wait time.Duration) (held context.Context, unlock func(), err error)
}

// Reserver is a Backend that can set room aside.
type Reserver interface {
	// Reserve keeps the next Write of key, of up to size bytes, from failing
	// for want of space. Remove gives the room back. The caller holds a lock
	// that covers key.
	Reserve(ctx context.Context, key string, size int) error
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
	ErrLockLost = errors.New("the lock was lost")
	ErrMoved    = errors.New("moved, or being moved")
	ErrKey      = errors.New("cannot be decrypted")
	ErrIO       = errors.New("cannot be read or written")
)

// ErrDatabase is the cause of an ErrIO where a Database cannot be reached or used.
var ErrDatabase = errors.New("the database cannot be used")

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

// Expect returns ErrStale unless key holds old, where nil stands for no value.
// With a Write after it, it makes a Swap for a Backend whose locks exclude.
func Expect(ctx context.Context, b Backend, key string, old []byte) error {
	stored, err := b.Peek(ctx, key, len(old)+1)
	absent := errors.Is(err, ErrAbsent)
	if err != nil && !absent {
		return err
	}
	if absent != (old == nil) || !bytes.Equal(stored, old) {
		return &Error{ErrStale, key, nil}
	}
	return nil
}
