package stores

import (
	"context"
	"iter"
	"time"
)

// MoveKey holds a value while a store is being moved into or out of, and for ever
// after it was left. It is also the name of the mover's lock.
const MoveKey = "moved"

// Movable is a Backend whose values can be taken elsewhere. While MoveKey holds a
// value, it refuses every lock but the mover's with ErrMoved. Since all work needs
// a lock, nothing more can happen in it once the locks that are held have ended.
type Movable interface {
	Backend
	// Address says where the store is, without any secret.
	Address() string
	// Exists reports whether anything was ever stored.
	Exists(ctx context.Context) (bool, error)
	// Keys yields the key of every value.
	Keys(ctx context.Context) iter.Seq2[string, error]
	// AwaitIdle waits for every lock but the mover's to be free, or returns ErrBusy.
	AwaitIdle(ctx context.Context, wait time.Duration) error
}

// Database is a Backend that several machines share. Its values are encrypted, so
// it also holds the tokens, and its locks can be lost while their holder lives.
type Database interface {
	Movable
	// Rekey encrypts every value with the first store key, and counts those that had another.
	Rekey(ctx context.Context) (changed int, err error)
}
