package stores

import (
	"bytes"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

// Memory is a Backend that forgets everything with its process. It is for
// tests and embedding; nothing ever falls back to it.
type Memory struct {
	mu     sync.Mutex
	values map[string][]byte
	locks  map[string]*memoryLock
}

type memoryLock struct {
	Hold
	released chan struct{}
}

// NewMemory returns an empty store.
func NewMemory() *Memory {
	return &Memory{values: map[string][]byte{}, locks: map[string]*memoryLock{}}
}

// Read implements Backend.
func (m *Memory) Read(_ context.Context, key string, limit int) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, ok := m.values[key]
	if !ok {
		return nil, &Error{ErrAbsent, key, nil}
	}
	if len(data) > limit {
		return nil, Corrupt(key, "%d bytes, limit %d", len(data), limit)
	}
	return bytes.Clone(data), nil
}

// Peek implements Backend.
func (m *Memory) Peek(ctx context.Context, key string, n int) ([]byte, error) {
	data, err := m.Read(ctx, key, math.MaxInt)
	return data[:min(len(data), n)], err
}

// Write implements Backend.
func (m *Memory) Write(ctx context.Context, key string, data []byte) error {
	if err := CheckLocks(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[key] = bytes.Clone(data)
	return nil
}

// Swap implements Backend.
func (m *Memory) Swap(ctx context.Context, key string, old, data []byte) error {
	if err := CheckLocks(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if stored, ok := m.values[key]; ok == (old == nil) || !bytes.Equal(stored, old) {
		return &Error{ErrStale, key, nil}
	}
	m.values[key] = bytes.Clone(data)
	return nil
}

// Remove implements Backend.
func (m *Memory) Remove(ctx context.Context, key string) error {
	if err := CheckLocks(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, key)
	return nil
}

// RemoveAll implements Backend.
func (m *Memory) RemoveAll(ctx context.Context, dir string) error {
	if err := CheckLocks(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.values, func(key string, _ []byte) bool { return strings.HasPrefix(key, dir+"/") })
	return nil
}

// List implements Backend.
func (m *Memory) List(_ context.Context, dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var names []string
	for key := range m.values {
		if rest, ok := strings.CutPrefix(key, dir+"/"); ok || dir == "." {
			name, _, _ := strings.Cut(rest, "/")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Lock implements Backend.
func (m *Memory) Lock(ctx context.Context, name string, wait time.Duration) (context.Context, func(), error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		m.mu.Lock()
		other := m.locks[name]
		if other == nil {
			defer m.mu.Unlock()
			lock := &memoryLock{Hold{Name: name}, make(chan struct{})}
			m.locks[name] = lock
			held, unlock := lock.Begin(ctx, func() { m.release(lock) })
			return held, unlock, nil
		}
		m.mu.Unlock()
		select {
		case <-other.released:
		case <-waiting.Done():
			return nil, nil, &Error{ErrBusy, name, nil}
		}
	}
}

func (m *Memory) release(lock *memoryLock) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.locks[lock.Name] == lock {
		delete(m.locks, lock.Name)
		close(lock.released)
	}
}

// BreakLock takes a lock from its holder, as a store on a server may.
func (m *Memory) BreakLock(name string) {
	m.mu.Lock()
	lock := m.locks[name]
	m.mu.Unlock()
	if lock != nil {
		_ = lock.Lose()
		m.release(lock)
	}
}
