package stores

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Kind describes one format of record, whose content is a T.
type Kind[T any] struct {
	Schema  string
	Version int
	// Limit bounds the stored bytes, on reading and on writing.
	Limit int
}

// envelope names its own key, so a record copied from elsewhere is damage.
type envelope struct {
	Schema   string         `json:"schema"`
	Version  int            `json:"version"`
	Key      string         `json:"key"`
	Revision int64          `json:"revision"`
	Checksum string         `json:"checksum"`
	Data     jsontext.Value `json:"data"`
}

// Load reads a record. Revision 0 with no error means that it is absent.
func (k Kind[T]) Load(b Backend, key string) (value T, revision int64, err error) {
	raw, err := k.read(b, key)
	if err != nil || raw == nil {
		return value, 0, err
	}
	return k.decode(key, raw)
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
	record, err := k.open(key, raw)
	if err != nil {
		return value, 0, err
	}
	if err := json.Unmarshal(record.Data, &value, json.RejectUnknownMembers(true)); err != nil {
		return value, 0, &Error{ErrCorrupt, key, err}
	}
	return value, record.Revision, nil
}

// Save stores value as revision expected+1, if the stored revision is still
// expected (0: absent). The caller holds a lock that covers key.
func (k Kind[T]) Save(b Backend, key string, expected int64, value T) error {
	current, err := k.revision(b, key)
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
	current, err := k.revision(b, key)
	if err != nil {
		return err
	}
	return k.write(b, key, current+1, value)
}

func (k Kind[T]) revision(b Backend, key string) (int64, error) {
	raw, err := k.read(b, key)
	if err != nil || raw == nil {
		return 0, err
	}
	record, err := k.open(key, raw)
	return record.Revision, err
}

func (k Kind[T]) open(key string, raw []byte) (envelope, error) {
	var record envelope
	err := json.Unmarshal(raw, &record)
	if err != nil {
		// A newer format may have changed every other field.
		var format struct {
			Schema  string `json:"schema"`
			Version int    `json:"version"`
		}
		record = envelope{}
		if json.Unmarshal(raw, &format) == nil {
			record.Schema, record.Version = format.Schema, format.Version
		}
	}
	switch {
	case record.Schema == k.Schema && record.Version > k.Version:
		return record, &Error{ErrNewer, key, fmt.Errorf("format %d, but this version reads %d", record.Version, k.Version)}
	case err != nil:
		return record, &Error{ErrCorrupt, key, err}
	case record.Schema != k.Schema || record.Version != k.Version || record.Revision < 1:
		return record, Corrupt(key, "not a %s record", k.Schema)
	case record.Key != key:
		return record, Corrupt(key, "belongs somewhere else")
	case record.Checksum != checksum(record.Data):
		return record, Corrupt(key, "checksum does not match")
	}
	return record, nil
}

func (k Kind[T]) write(b Backend, key string, revision int64, value T) error {
	data, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return fmt.Errorf("encode %s: %w", k.Schema, err)
	}
	raw, err := json.Marshal(envelope{k.Schema, k.Version, key, revision, checksum(data), data})
	if err != nil {
		return fmt.Errorf("encode %s: %w", k.Schema, err)
	}
	if len(raw) > k.Limit {
		return &Error{ErrTooLarge, key, fmt.Errorf("%d bytes, limit %d", len(raw), k.Limit)}
	}
	return b.Write(key, raw)
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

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
