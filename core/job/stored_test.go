package job

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"bailinghub/core/hub"
	"bailinghub/stores"
)

func TestStoredIDWithAnInvisibleCharacterReplays(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	s, err := New(Settings{URL: server.URL, Token: "a-client-token", Route: "orders"}, &hub.Transport{}, stores.NewMemory())
	if err != nil {
		t.Fatal(err)
	}
	const id = "a\u200Bb"
	stored := s.newRecord(hub.JobRequest{RequestID: id, Route: s.route, Input: "Go", Metadata: s.metadata})
	stored.JobID = "11111111-1111-4111-8111-111111111111"
	if err := records.Put(t.Context(), s.store, s.key(id), stored); err != nil {
		t.Fatal(err)
	}
	if receipt, err := s.Submit(t.Context(), id, "Go"); err != nil || receipt.Job.JobID != stored.JobID {
		t.Errorf("got %+v, %v", receipt, err)
	}
}
