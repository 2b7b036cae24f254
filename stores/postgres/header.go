package postgres

import (
	"bytes"
	"context"
	"errors"
	"math"

	"bailinghub/stores"
)

// The header is a store's first value. It shows a wrong store key before any read
// can come back as "absent". No Backend can be given its key.
const (
	headerKey = ".store"
	layout    = "1"
)

func (s *Store) checkHeader(ctx context.Context, c *session) error {
	// A header that appears between the two is found by the second.
	results, err := c.run(ctx, s.statement("scan", []byte(headerKey), int8Arg(1)), s.readStatement(headerKey, math.MaxInt))
	if err != nil {
		return s.unusable(err)
	}
	header, err := s.decode(headerKey, results[1].Rows)
	s.hasHeader.Store(err == nil)
	switch {
	case errors.Is(err, stores.ErrAbsent) && len(results[0].Rows) == 0:
		return nil
	case errors.Is(err, stores.ErrAbsent):
		return stores.Corrupt(s.Address(), "its row %s is missing", headerKey)
	case errors.Is(err, stores.ErrKey):
		return &stores.Error{Kind: stores.ErrKey, Where: s.Address(), Cause: errors.Unwrap(err)}
	case err == nil && string(header) != layout:
		return &stores.Error{Kind: stores.ErrNewer, Where: s.Address()}
	}
	return err
}

// ensureHeader runs before a change, so that merely looking at a store does not choose its key.
func (s *Store) ensureHeader(ctx context.Context, c *session) error {
	if s.hasHeader.Load() {
		return nil
	}
	if _, err := c.run(ctx, s.writeStatement("add", headerKey, []byte(layout))); err != nil {
		return err
	}
	return s.checkHeader(ctx, c)
}

// Exists implements stores.Movable.
func (s *Store) Exists(ctx context.Context) (bool, error) {
	rows, err := s.query(ctx, s.readStatement(headerKey, 0))
	return len(rows) > 0, err
}

// Rekey implements stores.Database. It needs no lock, since it leaves a value that
// was changed meanwhile. The header goes first, which shuts out whoever lacks the new key.
func (s *Store) Rekey(ctx context.Context) (changed int, err error) {
	for again := true; again; {
		again = false
		for row, err := range s.rows(ctx) {
			if err != nil {
				return changed, err
			}
			if bytes.HasPrefix(row.stamp, s.keys[0].id) {
				continue
			}
			data, err := s.read(ctx, row.key, math.MaxInt)
			if errors.Is(err, stores.ErrAbsent) {
				continue
			}
			if err == nil {
				_, err = s.query(ctx, s.writeStatement("swap", row.key, data, stampUnder(s.keys, row.stamp, row.key, data)))
			}
			if err != nil {
				return changed, err
			}
			again = true
			if row.key != headerKey {
				changed++
			}
		}
	}
	return changed, nil
}

// stampUnder is the stamp of data under the key that made seen. The value that was
// read may be later than the stamp that was seen, and must replace only itself.
func stampUnder(keys []storeKey, seen []byte, key string, data []byte) []byte {
	for _, k := range keys {
		if bytes.HasPrefix(seen, k.id) {
			return k.stamp(key, data)
		}
	}
	return []byte{}
}
