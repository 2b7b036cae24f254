package job_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"bailinghub/core/fault"
	"bailinghub/core/job"
	"bailinghub/core/sandbox"
)

func TestGetKeepsOnlyTheContract(t *testing.T) {
	l := newHarness(t)
	l.fault(sandbox.Fault{Kind: "status", On: "job-get", Status: 200, Body: `{"job_id":"` + someJob + `","request_id":"r","status":"dispatched",
		"result":{"n":9007199254740993},"report":null,"error":null,"raw_result":"half \ud83d","claim_token":"secret","input":"prompt"}`})
	found, err := l.jobs().Get(t.Context(), someJob)
	l.wantCode(err, nil)
	got, err := json.Marshal(found)
	want := `{"job_id":"` + someJob + `","request_id":"r","status":"dispatched","result":{"n":9007199254740993},"raw_result":"half ` + "\uFFFD" + `"}`
	if string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestGetRefusesAnotherJob(t *testing.T) {
	l := newHarness(t)
	receipt, _ := l.submit("r", "x", nil)
	l.fault(sandbox.Fault{Kind: "status", On: "job-get", Status: 200, Body: `{"job_id":"` + someJob + `","request_id":"r","status":"done"}`})
	_, err := l.jobs().Get(t.Context(), receipt.Job.JobID)
	l.wantCode(err, fault.HubBadResponse)
	_, err = l.jobs().Get(t.Context(), strings.ToUpper(receipt.Job.JobID))
	l.wantCode(err, nil)
}

func TestGetReadsAnAnswerPastOneMiB(t *testing.T) {
	l := newHarness(t)
	l.settings.Metadata = `{"pad":"` + strings.Repeat("p", 1<<20-100_100) + `"}`
	receipt, _ := l.submit("r", strings.Repeat("a", 100_000), nil)
	_, err := l.jobs().Get(t.Context(), receipt.Job.JobID)
	l.wantCode(err, nil)
}

func TestWaitOutlastsAnOutageButNotARefusal(t *testing.T) {
	l := newHarness(t)
	receipt, _ := l.submit("r", "x", nil)
	l.fault(sandbox.Fault{Kind: "status", On: "job-get", Skip: 1, Times: 2})
	seen, err := l.jobs().Wait(t.Context(), receipt.Job.JobID, time.Hour)
	if err != nil || seen.Outcome() != nil || seen.Polls != 4 || seen.Stale != nil {
		t.Errorf("got %+v, %v", seen, err)
	}

	receipt, _ = l.submit("stalls", "[stall]", nil)
	l.fault(sandbox.Fault{Kind: "status", On: "job-get", Skip: 1, Status: 401, Code: "unauthorized"})
	_, err = l.jobs().Wait(t.Context(), receipt.Job.JobID, time.Hour)
	l.wantCode(err, fault.ClientTokenRejected)

	l.fault(sandbox.Fault{Kind: "status", On: "job-get"})
	_, err = l.jobs().Wait(t.Context(), receipt.Job.JobID, time.Hour)
	l.wantCode(err, fault.HubUnavailable)
}

func TestAnInterruptedWaitIsNoTimeout(t *testing.T) {
	l := newHarness(t)
	receipt, _ := l.submit("r", "[stall]", nil)
	l.fault(sandbox.Fault{Kind: "hold", On: "job-get", Skip: 1})
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		_, _ = l.control.Await(ctx, sandbox.Await{Held: 1})
	}()
	_, err := l.jobs().Wait(ctx, receipt.Job.JobID, time.Hour)
	l.wantCode(err, fault.Interrupted)
}

func TestADamagedRecordBlocksOnlyItsOwnID(t *testing.T) {
	l := newHarness(t)
	l.submit("damaged", "x", nil)
	hubs, _ := l.store.List(t.Context(), "jobs")
	names, _ := l.store.List(t.Context(), "jobs/"+hubs[0])
	l.wantCode(l.store.Write(t.Context(), "jobs/"+hubs[0]+"/"+names[0], []byte("{")), nil)

	l.submit("damaged", "x", fault.StorageCorrupt)
	l.submit("sound", "x", nil)
	l.wantHub(2, 2)
	entries, _, err := l.jobs().List(t.Context(), 5)
	l.wantCode(err, fault.StorageCorrupt)
	if len(entries) != 1 || entries[0].RequestID != "sound" {
		t.Errorf("got %+v", entries)
	}
}

func TestSettings(t *testing.T) {
	for name, c := range map[string]job.Settings{
		"BASE_URL is not set":      {Token: "t", Route: "orders"},
		"CLIENT_TOKEN is not set":  {URL: "http://127.0.0.1", Token: " ", Route: "orders"},
		"CLIENT_TOKEN holds":       {URL: "http://127.0.0.1", Token: "a\nb", Route: "orders"},
		"ROUTE is not set":         {URL: "http://127.0.0.1", Token: "t"},
		"ROUTE must be":            {URL: "http://127.0.0.1", Token: "t", Route: "Orders"},
		"plain HTTP":               {URL: "http://hub.invalid", Token: "t", Route: "orders"},
		"must be one JSON object":  {URL: "http://127.0.0.1", Token: "t", Route: "orders", Metadata: "null"},
		"with distinct keys":       {URL: "http://127.0.0.1", Token: "t", Route: "orders", Metadata: `{"uid":"a","uid":"b"}`},
		"that the Hub would round": {URL: "http://127.0.0.1", Token: "t", Route: "orders", Metadata: `{"user":{"id":9007199254740993}}`},
	} {
		if _, err := job.New(c, nil, nil); !fault.Is(err, fault.JobSettings) || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want %q", err, name)
		}
	}
}
