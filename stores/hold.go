package stores

import (
	"context"
	"iter"
	"math"
	"sync"
	"time"
)

// Forever is a wait for a lock that only its context ends.
const Forever = time.Duration(math.MaxInt64)

// Hold is one lock as its holder's context carries it. It is for Backends.
type Hold struct {
	Name string
	// Owner is for a Backend that must know which of its connections has the lock.
	Owner any
	// Intact, if set, is asked before each change that is made under the lock.
	Intact func() bool

	outer *Hold
	end   context.CancelCauseFunc
	mu    sync.Mutex
	over  bool
}

type holdKey struct{}

// Begin returns the context to work under. Its unlock calls release once.
func (h *Hold) Begin(ctx context.Context, release func()) (held context.Context, unlock func()) {
	h.outer = innermost(ctx)
	held, h.end = context.WithCancelCause(context.WithValue(ctx, holdKey{}, h))
	return held, sync.OnceFunc(func() {
		h.finish(nil)
		release()
	})
}

// Lose ends the holder's context, and returns the error that it ended with.
func (h *Hold) Lose() error {
	lost := &Error{ErrLockLost, h.Name, nil}
	h.finish(lost)
	return lost
}

func (h *Hold) finish(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.over = true
	h.end(cause)
}

func (h *Hold) isOver() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.over
}

func innermost(ctx context.Context) *Hold {
	h, _ := ctx.Value(holdKey{}).(*Hold)
	return h
}

// Holds yields the locks that ctx carries, innermost first.
func Holds(ctx context.Context) iter.Seq[*Hold] {
	return func(yield func(*Hold) bool) {
		for h := innermost(ctx); h != nil && yield(h); {
			h = h.outer
		}
	}
}

// CheckLocks returns ErrLockLost unless every lock that ctx carries is still held.
func CheckLocks(ctx context.Context) error {
	for h := range Holds(ctx) {
		if h.isOver() || h.Intact != nil && !h.Intact() {
			return h.Lose()
		}
	}
	return nil
}

// WithoutLocks is for work that does not depend on the locks which its caller
// holds, and must be stored even if one of them is lost.
func WithoutLocks(ctx context.Context) context.Context {
	return context.WithValue(ctx, holdKey{}, (*Hold)(nil))
}

// LocksDir has the locks that belong to no folder.
const LocksDir = "locks"

// LockName names the lock on one thing of a kind.
func LockName(kind, id string) string { return LocksDir + "/" + kind + "-" + id }

// briefLockWait is far longer than any hold that does not span a request.
const briefLockWait = 10 * time.Second

// Locked runs work under a lock that is only ever held for reads and writes of
// the store, and gives up with ErrBusy if it is not free within seconds.
func Locked(ctx context.Context, b Backend, name string, work func(held context.Context) error) error {
	return LockedWithin(ctx, b, name, briefLockWait, work)
}

// LockedWithin is Locked with a wait of the caller's choosing.
func LockedWithin(ctx context.Context, b Backend, name string, wait time.Duration, work func(held context.Context) error) error {
	held, unlock, err := b.Lock(ctx, name, wait)
	if err != nil {
		return err
	}
	defer unlock()
	return work(held)
}
