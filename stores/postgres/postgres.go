// Package postgres is the stores.Backend that several machines share: one
// encrypted row for each value, and advisory locks.
package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"bailinghub/stores"
)

// Store is one named store in a database. It is safe for concurrent use.
type Store struct {
	address address
	keys    []storeKey
	// local has the locks of this process.
	local     *stores.Memory
	hasHeader atomic.Bool
	opening   singleflight.Group

	mu       sync.Mutex
	sessions []*session
	closed   bool
}

var _ stores.Database = (*Store)(nil)

// ErrBadURL is the failure of an address. Its text never quotes the address.
var ErrBadURL = errors.New("the database's address is not valid")

// Open connects only when the store is used. Keys are in base64, between commas or
// white space. The first encrypts, and any of them decrypts.
func Open(url, keys string) (*Store, error) {
	address, err := parseAddress(url)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadURL, err)
	}
	s := &Store{address: address, local: stores.NewMemory()}
	if s.keys, err = parseKeys(keys, address.store); err != nil {
		return nil, &stores.Error{Kind: stores.ErrKey, Where: s.Address(), Cause: err}
	}
	return s, nil
}

// Close ends the connections, and so every lock.
func (s *Store) Close() {
	s.mu.Lock()
	sessions := s.sessions
	s.sessions, s.closed = nil, true
	s.mu.Unlock()
	for _, c := range sessions {
		c.close()
	}
}

// Address implements stores.Movable.
func (s *Store) Address() string { return s.address.String() }

func (s *Store) statement(name string, args ...[]byte) statement {
	return statement{name, append([][]byte{[]byte(s.address.store)}, args...)}
}

func int8Arg(n int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(max(n, 0))) }

func (s *Store) readStatement(key string, limit int) statement {
	return s.statement("read", []byte(key), int8Arg(min(limit, math.MaxInt-sealOverhead)+sealOverhead))
}

func (s *Store) writeStatement(name, key string, data []byte, more ...[]byte) statement {
	stamp, sealed := s.keys[0].seal(key, data)
	return s.statement(name, append([][]byte{[]byte(key), stamp, sealed}, more...)...)
}

func (s *Store) decode(key string, rows [][][]byte) ([]byte, error) {
	switch {
	case len(rows) == 0:
		return nil, &stores.Error{Kind: stores.ErrAbsent, Where: key}
	case rows[0][1] == nil:
		return nil, stores.Corrupt(key, "over its size limit")
	}
	return open(s.keys, key, rows[0][0], rows[0][1])
}

// Read implements stores.Backend.
func (s *Store) Read(ctx context.Context, key string, limit int) ([]byte, error) {
	if err := stores.CheckKey(key); err != nil {
		return nil, err
	}
	return s.read(ctx, key, limit)
}

func (s *Store) read(ctx context.Context, key string, limit int) ([]byte, error) {
	rows, err := s.query(ctx, s.readStatement(key, limit))
	if err != nil {
		return nil, err
	}
	return s.decode(key, rows)
}

// Peek implements stores.Backend. Only a whole value can be authenticated.
func (s *Store) Peek(ctx context.Context, key string, n int) ([]byte, error) {
	data, err := s.Read(ctx, key, math.MaxInt)
	return data[:min(len(data), n)], err
}

// Write implements stores.Backend.
func (s *Store) Write(ctx context.Context, key string, data []byte) error {
	_, err := s.change(ctx, key, s.writeStatement("write", key, data))
	return err
}

// Swap implements stores.Backend, in one step of the server's.
func (s *Store) Swap(ctx context.Context, key string, old, data []byte) error {
	// The last key comes first, because Rekey moves a value towards the first.
	for _, k := range slices.Backward(s.keys) {
		q := s.writeStatement("add", key, data)
		if old != nil {
			q.name, q.args = "swap", append(q.args, k.stamp(key, old))
		}
		if rows, err := s.change(ctx, key, q); err != nil || rows > 0 {
			return err
		}
	}
	return &stores.Error{Kind: stores.ErrStale, Where: key}
}

// Remove implements stores.Backend.
func (s *Store) Remove(ctx context.Context, key string) error {
	_, err := s.change(ctx, key, s.statement("remove", []byte(key)))
	return err
}

// RemoveAll implements stores.Backend.
func (s *Store) RemoveAll(ctx context.Context, dir string) error {
	prefix, end := below(dir)
	_, err := s.change(ctx, dir, s.statement("remove_range", []byte(prefix), []byte(end)))
	return err
}

// below gives the range of the keys in dir.
func below(dir string) (prefix, end string) {
	if dir == "." {
		return "", "\U0010FFFF"
	}
	return dir + "/", dir + "0"
}

// pageRows keeps one statement short, however large the store is.
const pageRows = 2000

// List implements stores.Backend.
func (s *Store) List(ctx context.Context, dir string) ([]string, error) {
	if err := stores.CheckKey(dir); err != nil && dir != "." {
		return nil, err
	}
	prefix, end := below(dir)
	var names []string
	for from := []byte(prefix); ; {
		rows, err := s.query(ctx, s.statement("list", []byte(prefix), from, []byte(end), int8Arg(pageRows)))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if name, _, _ := strings.Cut(string(row[0][len(prefix):]), "/"); name != headerKey {
				names = append(names, name)
			}
		}
		if len(rows) < pageRows {
			slices.Sort(names)
			return slices.Compact(names), nil
		}
		from = rows[len(rows)-1][0]
	}
}

// Keys implements stores.Movable.
func (s *Store) Keys(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for row, err := range s.rows(ctx) {
			if row.key != headerKey && !yield(row.key, err) {
				return
			}
		}
	}
}

type row struct {
	key   string
	stamp []byte
}

func (s *Store) rows(ctx context.Context) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for after := ""; ; {
			page, err := s.query(ctx, s.statement("scan", []byte(after), int8Arg(pageRows)))
			if err = cmp.Or(err, ctx.Err()); err != nil {
				yield(row{}, err)
				return
			}
			for _, columns := range page {
				if after = string(columns[0]); !yield(row{after, columns[1]}, nil) {
					return
				}
			}
			if len(page) < pageRows {
				return
			}
		}
	}
}
