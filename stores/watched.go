package stores

import (
	"bytes"
	"context"
	"sync/atomic"
)

// Watched is a record that is checked again and again. It goes to the store each
// time, but is decoded only when it has changed. Callers share the value and
// must not change it.
type Watched[T any] struct {
	Kind Kind[T]
	Key  string

	last atomic.Pointer[reading[T]]
}

type reading[T any] struct {
	raw      []byte
	value    T
	revision int64
}

// Load is like Kind.Load.
func (w *Watched[T]) Load(ctx context.Context, b Backend) (value T, revision int64, err error) {
	raw, err := w.Kind.read(ctx, b, w.Key)
	if err != nil || raw == nil {
		return value, 0, err
	}
	if last := w.last.Load(); last != nil && bytes.Equal(raw, last.raw) {
		return last.value, last.revision, nil
	}
	if value, revision, err = w.Kind.decode(w.Key, raw); err == nil {
		w.last.Store(&reading[T]{raw, value, revision})
	}
	return value, revision, err
}

// Glance is Load for a large record, and reads no further than its revision and
// checksum while they stay the same.
func (w *Watched[T]) Glance(ctx context.Context, b Backend) (value T, revision int64, err error) {
	if last := w.last.Load(); last != nil {
		known, _, _ := bytes.Cut(last.raw, dataMember)
		if stored, err := b.Peek(ctx, w.Key, len(known)); err == nil && bytes.Equal(stored, known) {
			return last.value, last.revision, nil
		}
	}
	return w.Load(ctx, b)
}
