package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
)

// Kind describes one format of record, whose content is a T.
type Kind[T any] struct {
	Schema  string
	Version int
	// Limit bounds the stored bytes, on reading and on writing.
	Limit int
	// Upgrades holds, under each earlier version, the step to the next one. An
	// older record is upgraded as it is read, and stored anew by its next write.
	Upgrades map[int]Upgrade
}

// Load reads a record. Revision 0 with no error means that it is absent.
func (k Kind[T]) Load(ctx context.Context, b Backend, key string) (value T, revision int64, err error) {
	raw, err := k.read(ctx, b, key)
	if err != nil || raw == nil {
		return value, 0, err
	}
	return k.decode(key, raw)
}

// Check is Load without the decoding: it finds all damage that a checksum can.
func (k Kind[T]) Check(ctx context.Context, b Backend, key string) (revision int64, err error) {
	_, revision, err = k.current(ctx, b, key)
	return revision, err
}

// current returns a record's bytes and revision, nil and 0 if absent.
func (k Kind[T]) current(ctx context.Context, b Backend, key string) (raw []byte, revision int64, err error) {
	if raw, err = k.read(ctx, b, key); err != nil || raw == nil {
		return nil, 0, err
	}
	h, _, err := k.open(key, raw)
	return raw, h.Revision, err
}

// read returns a record's bytes, nil if absent.
func (k Kind[T]) read(ctx context.Context, b Backend, key string) ([]byte, error) {
	raw, err := b.Read(ctx, key, k.Limit)
	switch {
	case errors.Is(err, ErrAbsent):
		return nil, nil
	case err == nil && len(raw) == 0:
		return nil, Corrupt(key, "empty")
	}
	return raw, err
}

func (k Kind[T]) decode(key string, raw []byte) (value T, revision int64, err error) {
	h, data, err := k.open(key, raw)
	if err == nil {
		data, err = k.upgrade(key, h.Version, data)
	}
	if err != nil {
		return value, 0, err
	}
	if err := json.Unmarshal(data, &value, json.RejectUnknownMembers(true)); err != nil {
		return value, 0, &Error{ErrCorrupt, key, err}
	}
	return value, h.Revision, nil
}

// Save stores value as revision expected+1, if the stored revision is still
// expected (0: absent). The caller holds a lock that covers key.
func (k Kind[T]) Save(ctx context.Context, b Backend, key string, expected int64, value T) error {
	old, current, err := k.current(ctx, b, key)
	if err != nil {
		return err
	}
	if current != expected {
		return cmp.Or[error](CheckLocks(ctx), &Error{ErrStale, key, fmt.Errorf("revision is %d, not %d", current, expected)})
	}
	return k.swap(ctx, b, key, old, current+1, value)
}

// Put stores value over whichever sound revision is there. Like Save, it
// leaves a damaged or newer record untouched.
func (k Kind[T]) Put(ctx context.Context, b Backend, key string, value T) error {
	old, current, err := k.current(ctx, b, key)
	if err != nil {
		return err
	}
	return k.swap(ctx, b, key, old, current+1, value)
}

// Replace stores value over anything, even damage. It is only for an index, which
// can be made again from other records.
func (k Kind[T]) Replace(ctx context.Context, b Backend, key string, value T) error {
	old, current, err := k.current(ctx, b, key)
	if err == nil {
		return k.swap(ctx, b, key, old, current+1, value)
	}
	if !errors.Is(err, ErrCorrupt) {
		return err
	}
	// Damage may be too large to read, and so to compare.
	raw, err := k.encode(key, 1, value)
	if err != nil {
		return err
	}
	return b.Write(ctx, key, raw)
}

func (k Kind[T]) swap(ctx context.Context, b Backend, key string, old []byte, revision int64, value T) error {
	raw, err := k.encode(key, revision, value)
	if err != nil {
		return err
	}
	return b.Swap(ctx, key, old, raw)
}

func (k Kind[T]) encode(key string, revision int64, value T) ([]byte, error) {
	raw, err := k.seal(key, revision, value)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", k.Schema, err)
	}
	if len(raw) > k.Limit {
		return nil, &Error{ErrTooLarge, key, fmt.Errorf("%d bytes, limit %d", len(raw), k.Limit)}
	}
	return raw, nil
}
