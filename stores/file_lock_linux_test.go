package stores_test

import (
	"os"
	"testing"
	"time"

	"bailinghub/stores"
)

func TestWaitsThatTimeOutDoNotPileUp(t *testing.T) {
	files, root := newFiles(t)
	_, unlock, err := stores.NewFiles(root).Lock(t.Context(), "busy", 0)
	must(t, err)
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(entries)
	}
	before := descriptors()
	for range 50 {
		_, _, err := files.Lock(t.Context(), "busy", time.Millisecond)
		wantKind(t, "Lock", err, stores.ErrBusy)
	}
	if added := descriptors() - before; added > 10 {
		t.Errorf("50 waits left %d descriptors open", added)
	}
	unlock()
	_, unlock, err = files.Lock(t.Context(), "busy", time.Minute)
	must(t, err)
	unlock()
}
