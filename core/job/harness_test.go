package job_test

import (
	"net/http/httptest"
	"testing"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/job"
	"bailinghub/core/sandbox"
	"bailinghub/stores"
)

// lab is a sandbox Hub and one home.
type lab struct {
	*testing.T
	hub      *sandbox.Hub
	control  sandbox.Control
	settings job.Settings
	store    stores.Backend
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	h, err := sandbox.New(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	t.Cleanup(h.Close)
	return &lab{t, h, sandbox.Control{URL: server.URL}, job.Settings{URL: server.URL, Token: h.ClientToken(), Route: "orders"}, stores.NewMemory()}
}

// elsewhere is the same Hub, seen from an empty home.
func (l *lab) elsewhere() *lab {
	other := *l
	other.store = stores.NewMemory()
	return &other
}

func (l *lab) jobs() *job.Service {
	l.Helper()
	jobs, err := job.New(l.settings, &hub.Transport{}, l.store)
	if err != nil {
		l.Fatal(err)
	}
	return jobs
}

func (l *lab) fault(f sandbox.Fault) {
	l.Helper()
	if _, err := l.control.AddFault(l.Context(), f); err != nil {
		l.Fatal(err)
	}
}

// submit expects the code, or success for nil.
func (l *lab) submit(requestID, input string, code *fault.Code) (job.Receipt, *fault.Document) {
	l.Helper()
	receipt, err := l.jobs().Submit(l.Context(), requestID, input)
	l.wantCode(err, code)
	return receipt, fault.ForOperator(err)
}

func (l *lab) wantCode(err error, code *fault.Code) {
	l.Helper()
	if code == nil && err != nil || code != nil && !fault.Is(err, code) {
		l.Fatalf("got %+v, want %+v", fault.ForOperator(err), code)
	}
}

// wantHub counts the jobs that the Hub made and the submits that it received.
func (l *lab) wantHub(jobs, submits int) {
	l.Helper()
	state, received := l.hub.State(), 0
	for _, request := range state.Requests {
		if request.Endpoint == "job-submit" {
			received++
		}
	}
	if len(state.Jobs) != jobs || received != submits {
		l.Fatalf("the Hub made %d jobs from %d submits, want %d from %d", len(state.Jobs), received, jobs, submits)
	}
}
