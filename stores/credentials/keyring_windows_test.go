package credentials

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/windows"
)

func TestCallsDoNotOverlap(t *testing.T) {
	var inside atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 10 {
				err := callKeyring(func() error {
					defer inside.Add(-1)
					inside.Add(1)
					if runtime.Gosched(); inside.Load() > 1 {
						return errors.New("two calls overlapped")
					}
					return nil
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
}

func TestALostWriteIsMadeAgainOrReported(t *testing.T) {
	for lost, wantSaved := range map[int]bool{0: true, 2: true, 100: false} {
		stored, writes := "old", 0
		err := setAndReadBack("new", func() error {
			if writes++; writes > lost {
				stored = "new"
			}
			return nil
		}, func() (string, error) { return stored, nil })
		if (err == nil) != wantSaved || (stored == "new") != wantSaved {
			t.Errorf("%d lost writes: %q, %v", lost, stored, err)
		}
	}
}

func TestASessionWithoutCredentialManagerIsExplained(t *testing.T) {
	err := (&Keyring{}).ask(t.Context(), "key", func() error { return windows.ERROR_NO_SUCH_LOGON_SESSION })
	if !errors.Is(err, ErrNoKeyring) || !strings.Contains(err.Error(), "over SSH") {
		t.Error(err)
	}
}
