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

// harness is a sandbox Hub and one home.
type harness struct {
	*testing.T
	hub      *sandbox.Hub
	control  sandbox.Control
	settings job.Settings
	store    stores.Backend
}

func newHarness(t *testing.T) *harness {
	t.Parallel()
	h, err := sandbox.New(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	t.Cleanup(h.Close)
	return &harness{t, h, sandbox.Control{URL: server.URL}, job.Settings{URL: server.URL, Token: h.ClientToken(), Route: "orders"}, stores.NewMemory()}
}

// elsewhere is the same Hub, seen from an empty home.
func (l *harness) elsewhere() *harness {
	other := *l
	other.store = stores.NewMemory()
	return &other
}

func (l *harness) jobs() *job.Service {
	l.Helper()
	jobs, err := job.New(l.settings, &hub.Transport{}, l.store)
	if err != nil {
		l.Fatal(err)
	}
	return jobs
}

func (l *harness) fault(f sandbox.Fault) {
	l.Helper()
	if _, err := l.control.AddFault(l.Context(), f); err != nil {
		l.Fatal(err)
	}
}

// submit expects the code, or success for nil.
func (l *harness) submit(requestID, input string, code *fault.Code) (job.Receipt, *fault.Document) {
	l.Helper()
	receipt, err := l.jobs().Submit(l.Context(), requestID, input)
	l.wantCode(err, code)
	return receipt, fault.ForOperator(err)
}

func (l *harness) wantCode(err error, code *fault.Code) {
	l.Helper()
	if code == nil && err != nil || code != nil && !fault.Is(err, code) {
		l.Fatalf("got %+v, want %+v", fault.ForOperator(err), code)
	}
}

// wantHub counts the jobs that the Hub made and the submits that it received.
func (l *harness) wantHub(jobs, submits int) {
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
