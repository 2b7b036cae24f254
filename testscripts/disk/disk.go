// Package disk is a store in memory to which a test can do what happens to real
// disks: cut the power, or restore a backup.
package disk

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"

	"bailinghub/stores"
)

// Disk keeps exactly what stores.Backend promises: a finished write survives a
// power cut, and a removal need not.
type Disk struct {
	*stores.Memory

	mu sync.Mutex
	// removed holds the values that a power cut can bring back, by the key or dir that was removed.
	removed map[string]map[string][]byte
}

// New returns a disk that holds these values.
func New(values map[string][]byte) *Disk {
	d := &Disk{Memory: stores.NewMemory()}
	d.Restore(values)
	return d
}

// Values returns everything that a store holds, by key.
func Values(store stores.Backend) map[string][]byte {
	values := map[string][]byte{}
	collect(store, ".", values)
	return values
}

func collect(store stores.Backend, dir string, into map[string][]byte) {
	names, _ := store.List(context.Background(), dir)
	for _, name := range names {
		key := path.Join(dir, name)
		if data, err := store.Read(context.Background(), key, math.MaxInt); err == nil {
			into[key] = data
		} else {
			collect(store, key, into)
		}
	}
}

// Write implements stores.Backend.
func (d *Disk) Write(ctx context.Context, key string, data []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.removed, func(place string, _ map[string][]byte) bool { return Within(key, place) })
	return d.Memory.Write(ctx, key, data)
}

// Swap implements stores.Backend.
func (d *Disk) Swap(ctx context.Context, key string, old, data []byte) error {
	if err := stores.Expect(ctx, d.Memory, key, old); err != nil {
		return err
	}
	return d.Write(ctx, key, data)
}

// Remove implements stores.Backend.
func (d *Disk) Remove(ctx context.Context, key string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if data, err := d.Read(ctx, key, math.MaxInt); err == nil {
		d.removed[key] = map[string][]byte{key: data}
	}
	return d.Memory.Remove(ctx, key)
}

// RemoveAll implements stores.Backend.
func (d *Disk) RemoveAll(ctx context.Context, dir string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	values := map[string][]byte{}
	if collect(d.Memory, dir, values); len(values) > 0 {
		// The dir comes back whole or not at all.
		maps.DeleteFunc(d.removed, func(place string, _ map[string][]byte) bool { return Within(place, dir) })
		d.removed[dir] = values
	}
	return d.Memory.RemoveAll(ctx, dir)
}

// CutPower undoes some or all of the removals, and returns the keys and dirs that came back.
func (d *Disk) CutPower(random *rand.Rand) (back []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	share := []float64{0.2, 0.5, 0.8, 1}[random.IntN(4)]
	for _, place := range slices.Sorted(maps.Keys(d.removed)) {
		if random.Float64() < share {
			for key, data := range d.removed[place] {
				_ = d.Memory.Write(context.Background(), key, data)
			}
			back = append(back, place)
		}
	}
	clear(d.removed)
	return back
}

// Restore replaces everything with these values, for good.
func (d *Disk) Restore(values map[string][]byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key := range Values(d.Memory) {
		_ = d.Memory.Remove(context.Background(), key)
	}
	for key, data := range values {
		_ = d.Memory.Write(context.Background(), key, data)
	}
	d.removed = map[string]map[string][]byte{}
}

// Within reports whether key is this record, or is in this folder.
func Within(key, place string) bool { return key == place || strings.HasPrefix(key, place+"/") }
