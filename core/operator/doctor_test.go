package operator

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"bailinghub/core/connection"
	"bailinghub/core/hub"
	"bailinghub/stores"
)

func TestDoctorWarnsOfAWrongClock(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
	}))
	defer server.Close()
	home := Home{Connections: connection.NewManager(stores.NewMemory(), &hub.Transport{}, nil)}
	if checks := home.checkHub(t.Context(), "connection 1", server.URL); len(checks) != 2 || checks[0].Status != "ok" || checks[1].Status != "warning" {
		t.Errorf("got %v", checks)
	}
}

func TestDoctorListsEachFileOnceAndCountsTheRest(t *testing.T) {
	var checks []Check
	for _, name := range []string{"home", "conversations"} {
		for i := range 25 {
			checks = append(checks, Examination{}.storageFailure(name, stores.Corrupt(fmt.Sprint("file-", i), "empty")))
		}
	}
	kept := once(append(checks, finding("keyring", "it answers", nil)))
	if len(kept) != maxAlike+1 || !strings.HasSuffix(kept[maxAlike-1].Summary, "(and 15 more files)") || kept[maxAlike].Name != "keyring" {
		t.Errorf("got %v", kept)
	}
}
