package storetest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"bailinghub/stores"
)

func absentIsNotEmpty(t *testing.T, b stores.Backend) {
	wantAbsent(t, b, "a")
	wantAbsent(t, b, "deep/below/a")
	write(t, b, "a", nil)
	wantValue(t, b, "a", nil)
}

func valuesAreCopied(t *testing.T, b stores.Backend) {
	const original = "any\x00bytes\xff\r\n"
	given := []byte(original)
	write(t, b, "dir/a", given)
	clear(given)
	read, err := b.Read(t.Context(), "dir/a", anyLength)
	must(t, err)
	clear(read)
	wantValue(t, b, "dir/a", []byte(original))
	write(t, b, "dir/a", []byte("less"))
	wantValue(t, b, "dir/a", []byte("less"))
}

func swapCompares(t *testing.T, b stores.Backend) {
	swap := func(old, data []byte) error {
		return stores.Locked(t.Context(), b, "writer", func(held context.Context) error { return b.Swap(held, "a", old, data) })
	}
	empty, one := []byte{}, []byte("one")
	wantKind(t, swap(empty, one), stores.ErrStale)
	wantAbsent(t, b, "a")
	must(t, swap(nil, empty))
	wantKind(t, swap(nil, one), stores.ErrStale)
	must(t, swap(empty, one))
	for _, wrong := range [][]byte{nil, empty, []byte("on"), []byte("ones"), []byte("two")} {
		wantKind(t, swap(wrong, []byte("lost")), stores.ErrStale)
	}
	wantValue(t, b, "a", one)
	must(t, swap(one, []byte("two")))
	wantValue(t, b, "a", []byte("two"))
}

func endedContextStopsNothing(t *testing.T, b stores.Backend) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, stores.Locked(ended, b, "writer", func(held context.Context) error {
		_, listErr := b.List(held, ".")
		return errors.Join(listErr, note.Put(held, b, "a", "recorded"), b.Remove(held, "b"), b.RemoveAll(held, "dir"))
	}))
	wantNote(t, b, "recorded", 1)
}

func readsAreBounded(t *testing.T, b stores.Backend) {
	write(t, b, "a", []byte("12345"))
	_, err := b.Read(t.Context(), "a", 5)
	must(t, err)
	data, err := b.Read(t.Context(), "a", 4)
	if wantKind(t, err, stores.ErrCorrupt); len(data) > 0 {
		t.Fatalf("a refused read returned %q", data)
	}
	for n, want := range map[int]string{4: "1234", 6: "12345"} {
		if start, err := b.Peek(t.Context(), "a", n); err != nil || string(start) != want {
			t.Fatalf("a peek at %d bytes returned %q, %v", n, start, err)
		}
	}
	_, err = b.Peek(t.Context(), "b", 1)
	wantKind(t, err, stores.ErrAbsent)
}

func readersSeeWholeValues(t *testing.T, b stores.Backend) {
	values := [][]byte{bytes.Repeat([]byte("a"), 64<<10), bytes.Repeat([]byte("b"), 100)}
	write(t, b, "a", values[0])
	done := make(chan struct{})
	var writer errgroup.Group
	writer.Go(func() error {
		defer close(done)
		return stores.Locked(t.Context(), b, "writer", func(ctx context.Context) (err error) {
			for i := 0; i < 50 && err == nil; i++ {
				err = b.Write(ctx, "a", values[i%2])
			}
			return err
		})
	})
	for writing := true; writing && !t.Failed(); {
		select {
		case <-done:
			writing = false
		default:
		}
		if got, err := b.Read(t.Context(), "a", anyLength); err != nil || !bytes.Equal(got, values[0]) && !bytes.Equal(got, values[1]) {
			t.Errorf("a reader saw %d bytes that nobody wrote (%v)", len(got), err)
		}
	}
	must(t, writer.Wait())
}

func wantNames(t *testing.T, b stores.Backend, dir string, want ...string) {
	t.Helper()
	if got, err := b.List(t.Context(), dir); err != nil || !slices.Equal(got, want) {
		t.Fatalf("%s lists %q (%v), want %q", dir, got, err, want)
	}
}

func list(t *testing.T, b stores.Backend) {
	wantNames(t, b, ".")
	for _, key := range []string{"dir/b", "dir/sub/x", "dir/sub/y", "dir/a", "dir-2/c", "top"} {
		write(t, b, key, []byte(key))
	}
	_, unlock, err := b.Lock(t.Context(), "dir/guard", 0)
	must(t, err)
	defer unlock()
	wantNames(t, b, "dir", "a", "b", "sub")
	wantNames(t, b, ".", "dir", "dir-2", "top")
	wantNames(t, b, "nowhere")
}

func remove(t *testing.T, b stores.Backend) {
	must(t, b.Remove(t.Context(), "dir/a"))
	must(t, b.RemoveAll(t.Context(), "dir"))
	for _, key := range []string{"dir/a", "dir/b", "dir/sub/c", "dir-2/d"} {
		write(t, b, key, []byte(key))
	}
	must(t, b.Remove(t.Context(), "dir/a"))
	wantAbsent(t, b, "dir/a")
	wantNames(t, b, "dir", "b", "sub")
	must(t, b.RemoveAll(t.Context(), "dir"))
	wantAbsent(t, b, "dir/sub/c")
	wantNames(t, b, "dir")
	wantValue(t, b, "dir-2/d", []byte("dir-2/d"))
}
