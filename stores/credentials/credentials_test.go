package credentials

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/zalando/go-keyring"

	"bailinghub/stores"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testStore holds a Store to what its interface promises.
func testStore(t *testing.T, store Store, key string) {
	ctx := t.Context()
	holds := func(want []byte) {
		t.Helper()
		got, err := store.Load(ctx, key)
		if want == nil && !errors.Is(err, stores.ErrAbsent) || want != nil && (err != nil || !bytes.Equal(got, want)) {
			t.Fatalf("loaded %q, %v", got, err)
		}
	}
	holds(nil)
	must(t, store.Delete(ctx, key))
	must(t, store.Check(ctx, key))
	holds(nil)

	largest := bytes.Repeat([]byte("s"), MaxBytes)
	must(t, store.Save(ctx, key, []byte("first")))
	must(t, store.Save(ctx, key, largest))
	must(t, store.Check(ctx, key))
	holds(largest)
	if err := store.Save(ctx, key, append(largest, 's')); !errors.Is(err, stores.ErrTooLarge) {
		t.Fatalf("one byte too many: %v", err)
	}
	holds(largest)
	must(t, store.Delete(ctx, key))
	holds(nil)
}

func TestFiles(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	files := Files{stores.NewFiles(home)}
	testStore(t, files, "key")

	must(t, os.WriteFile(filepath.Join(home, "credentials", "key.tmp"), []byte("left by a kill"), 0o600))
	must(t, files.Delete(t.Context(), "key"))
	if left, err := os.ReadDir(filepath.Join(home, "credentials")); err != nil || len(left) > 0 {
		t.Fatalf("left behind: %v, %v", left, err)
	}
}

// forgetful loses every removal, as a power cut may.
type forgetful struct{ stores.Backend }

func (forgetful) Remove(context.Context, string) error { return nil }

func TestADeletedSecretDoesNotComeBack(t *testing.T) {
	testStore(t, Files{forgetful{stores.NewMemory()}}, "key")
}

// The variable is the consent to use whichever keyring this process can reach,
// which on a desktop is the developer's own.
func TestRealKeyring(t *testing.T) {
	if os.Getenv("BAILINGHUB_TEST_KEYRING") == "" {
		t.Skip("no keyring was given to this test: start a throwaway Secret Service and set BAILINGHUB_TEST_KEYRING=required")
	}
	store, key := &Keyring{}, "test-"+rand.Text()
	if err := store.Check(t.Context(), key); err != nil && os.Getenv("BAILINGHUB_TEST_KEYRING") != "required" {
		t.Skip(err)
	}
	testStore(t, store, key)
	if _, err := keyring.Get(service, key+checkSuffix); !errors.Is(err, keyring.ErrNotFound) {
		t.Fatalf("the check left its item behind: %v", err)
	}

	// A scope reads all its members at once.
	for i := range 16 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			testStore(t, store, key+strconv.Itoa(i))
		})
	}
}
