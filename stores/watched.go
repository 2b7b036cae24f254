package stores

import (
	"bytes"
	"sync/atomic"
)

// Watched is a record that is checked before every request. It goes to the store
// each time, but while the revision and checksum there stay the same, it reads
// no further. Callers share the value and must not change it.
type Watched[T any] struct {
	Kind Kind[T]
	Key  string

	last atomic.Pointer[reading[T]]
}

type reading[T any] struct {
	// header is the envelope up to its data.
	header   []byte
	value    T
	revision int64
}

// Load is like Kind.Load.
func (w *Watched[T]) Load(b Backend) (value T, revision int64, err error) {
	if last := w.last.Load(); last != nil {
		if header, err := b.Peek(w.Key, len(last.header)); err == nil && bytes.Equal(header, last.header) {
			return last.value, last.revision, nil
		}
	}
	raw, err := w.Kind.read(b, w.Key)
	if err != nil || raw == nil {
		return value, 0, err
	}
	if value, revision, err = w.Kind.decode(w.Key, raw); err != nil {
		return value, 0, err
	}
	if header, _, _ := bytes.Cut(raw, []byte(`"data":`)); bytes.Contains(header, []byte(`"checksum":`)) {
		w.last.Store(&reading[T]{header, value, revision})
	}
	return value, revision, nil
}
