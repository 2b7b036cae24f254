package stores_test

import (
	"errors"
	"testing"

	"bailinghub/stores"
)

func TestAWatchedRecordShowsEveryChange(t *testing.T) {
	b := stores.NewFiles(t.TempDir())
	kind := stores.Kind[string]{Schema: "test", Version: 1, Limit: 1 << 10}
	watched := stores.Watched[string]{Kind: kind, Key: "a"}
	expect := func(want string, wantErr error) {
		t.Helper()
		for range 2 {
			if got, _, err := watched.Load(b); got != want || !errors.Is(err, wantErr) {
				t.Fatalf("got %q, %v; want %q, %v", got, err, want, wantErr)
			}
		}
	}
	// The last two have one revision and one length, as after a restore from a backup.
	for _, value := range []string{"one", "two", "", "six", "", "ten"} {
		change := func() error { return kind.Put(b, "a", value) }
		if value == "" {
			change = func() error { return b.Remove("a") }
		}
		if err := change(); err != nil {
			t.Fatal(err)
		}
		expect(value, nil)
	}
	if err := b.Write("a", []byte("{")); err != nil {
		t.Fatal(err)
	}
	expect("", stores.ErrCorrupt)
}
