package stores_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"bailinghub/stores"
)

func TestAWatchedRecordShowsEveryChange(t *testing.T) {
	b := stores.NewFiles(t.TempDir())
	kind := stores.Kind[string]{Schema: "test", Version: 1, Limit: 1 << 10}
	loaded, glanced := stores.Watched[string]{Kind: kind, Key: "a"}, stores.Watched[string]{Kind: kind, Key: "a"}
	expect := func(want string, wantErr error) {
		t.Helper()
		for _, read := range []func(context.Context, stores.Backend) (string, int64, error){loaded.Load, loaded.Load, glanced.Glance, glanced.Glance} {
			if got, _, err := read(t.Context(), b); got != want || !errors.Is(err, wantErr) {
				t.Fatalf("got %q, %v; want %q, %v", got, err, want, wantErr)
			}
		}
	}
	// The last two have one revision and one length, as after a restore from a backup.
	for _, value := range []string{"one", "two", "", "six", "", "ten"} {
		change := func() error { return kind.Put(t.Context(), b, "a", value) }
		if value == "" {
			change = func() error { return b.Remove(t.Context(), "a") }
		}
		if err := change(); err != nil {
			t.Fatal(err)
		}
		expect(value, nil)
	}
	sound, _ := b.Read(t.Context(), "a", kind.Limit)
	if err := b.Write(t.Context(), "a", bytes.Replace(sound, []byte("ten"), []byte("tan"), 1)); err != nil {
		t.Fatal(err)
	}
	if got, _, err := loaded.Load(t.Context(), b); !errors.Is(err, stores.ErrCorrupt) {
		t.Fatalf("data that was edited below its checksum gave %q, %v", got, err)
	}
	if err := b.Write(t.Context(), "a", []byte("{")); err != nil {
		t.Fatal(err)
	}
	expect("", stores.ErrCorrupt)
}
