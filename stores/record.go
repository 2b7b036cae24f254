package stores

import (
	"context"
	"errors"
	"fmt"
	"time"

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
func (k Kind[T]) Load(b Backend, key string) (value T, revision int64, err error) {
	raw, err := k.read(b, key)
	if err != nil || raw == nil {
		return value, 0, err
	}
	return k.decode(key, raw)
}

// Check is Load without the decoding: it finds all damage that a checksum can.
func (k Kind[T]) Check(b Backend, key string) (revision int64, err error) {
	raw, err := k.read(b, key)
	if err != nil || raw == nil {
		return 0, err
	}
	h, _, err := k.open(key, raw)
	return h.Revision, err
}

// read returns a record's bytes, nil if absent.
func (k Kind[T]) read(b Backend, key string) ([]byte, error) {
	raw, err := b.Read(key, k.Limit)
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
func (k Kind[T]) Save(b Backend, key string, expected int64, value T) error {
	current, err := k.Check(b, key)
	if err != nil {
		return err
	}
	if current != expected {
		return &Error{ErrStale, key, fmt.Errorf("revision is %d, not %d", current, expected)}
	}
	return k.write(b, key, current+1, value)
}

// Put stores value over whichever sound revision is there. Like Save, it
// leaves a damaged or newer record untouched.
func (k Kind[T]) Put(b Backend, key string, value T) error {
	current, err := k.Check(b, key)
	if err != nil {
		return err
	}
	return k.write(b, key, current+1, value)
}

// Replace stores value over anything, even damage. It is only for an index, which
// can be made again from other records.
func (k Kind[T]) Replace(b Backend, key string, value T) error {
	current, err := k.Check(b, key)
	if err != nil && !errors.Is(err, ErrCorrupt) {
		return err
	}
	return k.write(b, key, current+1, value)
}

func (k Kind[T]) write(b Backend, key string, revision int64, value T) error {
	raw, err := k.seal(key, revision, value)
	if err != nil {
		return fmt.Errorf("encode %s: %w", k.Schema, err)
	}
	if len(raw) > k.Limit {
		return &Error{ErrTooLarge, key, fmt.Errorf("%d bytes, limit %d", len(raw), k.Limit)}
	}
	return b.Write(key, raw)
}

// LocksDir has the locks that belong to no folder.
const LocksDir = "locks"

// LockName names the lock on one thing of a kind.
func LockName(kind, id string) string { return LocksDir + "/" + kind + "-" + id }

// briefLockWait is far longer than any hold that does not span a request.
const briefLockWait = 10 * time.Second

// Locked runs work under a lock that is only ever held for local reads and
// writes, and gives up with ErrBusy if it is not free within seconds.
func Locked(ctx context.Context, b Backend, name string, work func() error) error {
	ctx, cancel := context.WithTimeout(ctx, briefLockWait)
	defer cancel()
	unlock, err := b.Lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}
