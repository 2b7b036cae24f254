package stores

import (
	"bytes"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
)

// Memory is a Backend that forgets everything with its process. It is for
// tests and embedding; nothing ever falls back to it.
type Memory struct {
	mu     sync.Mutex
	values map[string][]byte
	// locks holds each held lock as a channel that its release closes.
	locks map[string]chan struct{}
}

// NewMemory returns an empty store.
func NewMemory() *Memory {
	return &Memory{values: map[string][]byte{}, locks: map[string]chan struct{}{}}
}

// Read implements Backend.
func (m *Memory) Read(key string, limit int) ([]byte, error) {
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
func (m *Memory) Peek(key string, n int) ([]byte, error) {
	data, err := m.Read(key, math.MaxInt)
	return data[:min(len(data), n)], err
}

// Write implements Backend.
func (m *Memory) Write(key string, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[key] = bytes.Clone(data)
	return nil
}

// Remove implements Backend.
func (m *Memory) Remove(key string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, key)
	return nil
}

// RemoveAll implements Backend.
func (m *Memory) RemoveAll(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.values, func(key string, _ []byte) bool { return strings.HasPrefix(key, dir+"/") })
	return nil
}

// List implements Backend.
func (m *Memory) List(dir string) ([]string, error) {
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
func (m *Memory) Lock(ctx context.Context, name string) (func(), error) {
	for {
		released, taken := m.tryLock(name)
		if taken {
			return sync.OnceFunc(func() {
				m.mu.Lock()
				defer m.mu.Unlock()
				delete(m.locks, name)
				close(released)
			}), nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, &Error{ErrBusy, name, nil}
		}
	}
}

func (m *Memory) tryLock(name string) (released chan struct{}, taken bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.locks[name] != nil {
		return m.locks[name], false
	}
	m.locks[name] = make(chan struct{})
	return m.locks[name], true
}
