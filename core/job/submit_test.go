package job_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"bailinghub/core/fault"
	"bailinghub/core/job"
	"bailinghub/core/sandbox"
	"bailinghub/stores"
)

const someJob = "11111111-1111-4111-8111-111111111111"

func answer(status int, body string) sandbox.Fault {
	return sandbox.Fault{Kind: "status", On: "job-submit", Status: status, Body: body}
}

func lostAnswers(times int) sandbox.Fault {
	return sandbox.Fault{Kind: "drop-response", On: "job-submit", Times: times}
}

// A refusal frees the request id, unless an earlier attempt, or a proxy's copy, may have arrived.
func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		code   *fault.Code
	}{
		{400, `{"error":"未知 route: orders"}`, fault.HubRefused},
		{401, `{"error":"unauthorized"}`, fault.ClientTokenRejected},
		{403, `{"error":"主体无权进入路由 orders","reason":"role"}`, fault.JobForbidden},
		{404, `{"error":"not found"}`, fault.HubUnsupported},
		{409, `{"error":"tie","decision":{"mode":"auto"}}`, fault.HubRefused},
		{413, `{"error":"payload too large","max_bytes":1048576}`, fault.InputTooLarge},
		{429, `{"error":"超出限速"}`, fault.JobRateLimited},
		{503, `{"status":"paused"}`, fault.HubPaused},
	} {
		t.Run(fmt.Sprint(c.status, " at once"), func(t *testing.T) {
			l := newHarness(t)
			l.fault(answer(c.status, c.body))
			if c.code == fault.HubPaused {
				l.submit("r", "first", nil)
				l.wantHub(1, 2)
				return
			}
			_, failure := l.submit("r", "first", c.code)
			if failure.Dispatch != fault.NotDispatched || !strings.HasPrefix(c.body, `{"error":"`+failure.Detail+`"`) {
				t.Errorf("got %+v", failure)
			}
			l.submit("r", "corrected", nil)
			l.wantHub(1, 2)
		})
		t.Run(fmt.Sprint(c.status, " after a lost answer"), func(t *testing.T) {
			l := newHarness(t)
			refusal := answer(c.status, c.body)
			refusal.Skip, refusal.Times = 1, -1
			l.fault(lostAnswers(1))
			l.fault(refusal)
			for range 2 {
				_, failure := l.submit("r", "first", fault.JobUnconfirmed)
				if failure.Dispatch != fault.DispatchUnknown || failure.Retryable != (c.status == 429 || c.status == 503) {
					t.Errorf("got %+v", failure)
				}
			}
			l.submit("r", "other", fault.IDConflict)
		})
	}
}

func TestUnclearAnswersAreRecovered(t *testing.T) {
	job := func(rest string) string { return `{"job_id":"` + someJob + `","request_id":` + rest + `}` }
	for name, f := range map[string]sandbox.Fault{
		"lost answer":        {Kind: "drop-response"},
		"lost request":       {Kind: "drop-request"},
		"race for the id":    {Kind: "garble", Status: 500, Body: `{"error":"internal_error","request_id":"log-1"}`},
		"proxy page":         {Kind: "garble", Status: 403, Body: `<html>Forbidden</html>`},
		"redirect":           {Kind: "garble", Status: 307, Body: `moved`},
		"cut short":          {Kind: "garble", Status: 202, Body: `{"job_id":"`},
		"unknown status":     {Kind: "garble", Status: 202, Body: job(`"r","status":"paid"`)},
		"result is a list":   {Kind: "garble", Status: 202, Body: job(`"r","status":"done","result":[]`)},
		"new job of another": {Kind: "garble", Status: 202, Body: job(`"x","status":"queued","route":"orders"`)},
	} {
		t.Run(name, func(t *testing.T) {
			l := newHarness(t)
			f.On = "job-submit"
			l.fault(f)
			receipt, _ := l.submit("r", "refund", nil)
			l.wantHub(1, 2)
			if receipt.Job.JobID != l.hub.State().Jobs[0].JobID {
				t.Errorf("got %+v", receipt)
			}
		})
	}
}

func TestAnIDThatBelongsToAnotherJobIsFreedEvenAfterALostAnswer(t *testing.T) {
	for _, f := range []sandbox.Fault{
		answer(409, `{"error":"request_id 与其他接入方冲突"}`),
		answer(202, `{"job_id":"`+someJob+`","request_id":"straße","status":"done"}`),
	} {
		t.Run(fmt.Sprint(f.Status), func(t *testing.T) {
			l := newHarness(t)
			l.fault(sandbox.Fault{Kind: "drop-request", On: "job-submit"})
			l.fault(f)
			l.submit("strasse", "refund", fault.IDConflict)
			if entries, _, err := l.jobs().List(t.Context(), 5); err != nil || len(entries) != 0 {
				t.Errorf("got %+v, %v", entries, err)
			}
		})
	}
}

func TestARecordIsBoundToItsRequest(t *testing.T) {
	l := newHarness(t)
	l.settings.Metadata = `{"a":1,"b":"x"}`
	original := l.settings
	first, _ := l.submit("cafe-1", "refund", nil)
	for _, id := range []string{"CAFE-1", "café-1", "cafe\u0301-1"} {
		l.submit(id, "refund", fault.IDConflict)
	}
	for _, change := range []func(*job.Settings){
		func(s *job.Settings) { s.Token = "another" },
		func(s *job.Settings) { s.Route = "stock" },
		func(s *job.Settings) { s.Metadata = `{"a":1,"b":"y"}` },
	} {
		change(&l.settings)
		l.submit("cafe-1", "refund", fault.IDConflict)
		l.settings = original
	}
	l.settings.Metadata, l.settings.URL = `{ "b": "x", "a": 1.0 }`, original.URL+"/"
	if again, _ := l.submit(" cafe-1 ", "refund\n", nil); again.Job.JobID != first.Job.JobID || !again.Replayed || first.Replayed {
		t.Errorf("got %+v, then %+v", first, again)
	}
	l.wantHub(1, 1)

	t.Run("another Hub has its own ids", func(t *testing.T) {
		other := newHarness(t)
		other.store = l.store
		other.submit("cafe-1", "something else", nil)
	})
}

func TestAJobFromAnotherHome(t *testing.T) {
	l := newHarness(t)
	for i, input := range []string{"refund", strings.Repeat("a", 199) + "😀 refund", strings.Repeat("订", 200)} {
		id := fmt.Sprint("r", i)
		first, _ := l.submit(id, input, nil)
		other := l.elsewhere()
		other.submit(id, "do not "+input, fault.IDConflict)
		other.submit(strings.ToUpper(id), input, fault.IDConflict)
		l.fault(sandbox.Fault{Kind: "status", On: "job-get"})
		other.submit(id, "do not "+input, fault.JobUnconfirmed)
		other.submit(id, "do not "+input, fault.IDConflict)
		if again, _ := other.submit(id, input, nil); again.Job.JobID != first.Job.JobID || !again.Replayed {
			t.Errorf("got %+v, then %+v", first, again)
		}
	}
}

// failingStore lets a number of writes through, and fails the rest.
type failingStore struct {
	stores.Backend
	writes int
}

func (f *failingStore) Write(ctx context.Context, key string, data []byte) error {
	f.writes--
	if f.writes < 0 {
		return &stores.Error{Kind: stores.ErrIO, Where: key}
	}
	return f.Backend.Write(ctx, key, data)
}

func (f *failingStore) Swap(ctx context.Context, key string, old, data []byte) error {
	if err := stores.Expect(ctx, f.Backend, key, old); err != nil {
		return err
	}
	return f.Write(ctx, key, data)
}

func TestAFailingDisk(t *testing.T) {
	l := newHarness(t)
	disk := &failingStore{Backend: l.store}
	l.store = disk
	l.submit("r", "refund", fault.StorageError)
	l.wantHub(0, 0)

	disk.writes = 1
	first, _ := l.submit("r", "refund", nil)
	disk.writes = 1
	again, _ := l.submit("r", "refund", nil)
	if first.Unsaved == nil || again.Unsaved != nil || again.Job.JobID != first.Job.JobID {
		t.Errorf("got %+v, then %+v", first, again)
	}
	l.wantHub(1, 2)
}

func TestASubmitInFlightIsUnknownToEveryone(t *testing.T) {
	l := newHarness(t)
	l.fault(sandbox.Fault{Kind: "hold-response", On: "job-submit"})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	jobs, first := l.jobs(), make(chan error)
	go func() {
		_, err := jobs.Submit(ctx, "r", "refund")
		first <- err
	}()
	_, err := l.control.Await(t.Context(), sandbox.Await{Held: 1})
	l.wantCode(err, nil)

	impatient, giveUp := context.WithCancel(t.Context())
	giveUp()
	_, err = jobs.Submit(impatient, "r", "refund")
	l.wantCode(err, fault.JobUnconfirmed)
	interrupt()
	l.wantCode(<-first, fault.JobUnconfirmed)
	l.submit("r", "refund", nil)
	l.wantHub(1, 2)
}

func TestLimitsAreCheckedBeforeSending(t *testing.T) {
	l := newHarness(t)
	for _, id := range []string{" ", "a\nb", "\xff", strings.Repeat("😀", 65)} {
		l.submit(id, "x", fault.InvalidInput)
	}
	l.submit("r", "\uFEFF \n", fault.InvalidInput)
	l.submit("r", "\xff", fault.InvalidText)
	l.submit("r", strings.Repeat("😀", 50_001), fault.InputTooLarge)
	l.wantHub(0, 0)
	l.submit(strings.Repeat("😀", 64), strings.Repeat("😀", 50_000), nil)
}

func TestTheHubsWordsNeverHoldTheToken(t *testing.T) {
	l := newHarness(t)
	l.fault(answer(401, `{"error":"no client has `+l.settings.Token+`"}`))
	if _, failure := l.submit("r", "x", fault.ClientTokenRejected); failure.Detail != "no client has [redacted]" {
		t.Errorf("got %q", failure.Detail)
	}
}
