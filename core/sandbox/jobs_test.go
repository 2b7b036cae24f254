package sandbox_test

import (
	"net/http"
	"testing"

	"bailinghub/core/sandbox"
)

func job(requestID, input string) object {
	return object{"request_id": requestID, "route": "orders", "input": input}
}

func (l *harness) submit(body any) answer {
	return l.send(http.MethodPost, "/run", l.hub.ClientToken(), body)
}

func (l *harness) poll(id string) answer {
	return l.send(http.MethodGet, "/jobs/"+id, l.hub.ClientToken(), nil)
}

func TestSubmitRules(t *testing.T) {
	ok, prose := job("r1", "Look up A-1001"), "message=<nil>"
	checkRules(t, []rule{
		{"input at the limit", job("r1", repeat("😀", 50000)), 202, "status=queued"},
		{"input past the limit", job("r1", repeat("😀", 50001)), 400, prose},
		{"blank request id", job(" ", "x"), 400, prose},
		{"unknown field", with(ok, "priority", 1), 400, prose},
		{"forbidden field", with(ok, "project", "p"), 403, prose},
		{"forbidden field left empty", with(ok, "project", ""), 400, prose},
		{"forbidden field beside a bad one", with(job("r1", ""), "project", "p"), 400, prose},
		{"null metadata", with(ok, "metadata", nil), 400, prose},
		{"bad callback", with(ok, "callback_url", "not-a-url"), 400, prose},
		{"route not granted", with(ok, "route", "stock"), 403, prose},
		{"route auto", with(ok, "route", "auto"), 400, "decision.error=route_auto_no_match"},
		{"malformed JSON", `{"request_id":`, 500, "error=internal_error"},
		{"body cap", job("r1", repeat("x", 1<<20)), 413, "max_bytes=1048576"},
		{"asked to be rejected", job("r1", "[rejected]"), 202, "status=rejected"},
	}, (*harness).submit)
}

func TestJobLifecycle(t *testing.T) {
	l := newHarness(t, sandbox.Options{})
	l.send(http.MethodPost, "/run", "wrong", job("order-1", "x")).want(401, "error=unauthorized")
	id := l.submit(job("order-1", "x")).want(202, "route=orders").get("job_id")
	l.submit(job("ORDÉR-1", "other")).want(202, "job_id="+id, "request_id=order-1", "route=<nil>")
	if l.poll(id).want(200, "status=running").get("claim_token") == "<nil>" {
		t.Error("a running job shows no claim token")
	}
	for input, status := range map[string]string{"[error]": "error", "[stall]": "running"} {
		other := l.submit(job(input, input)).want(202).get("job_id")
		l.poll(other).want(200, "status=running")
		l.poll(other).want(200, "status="+status)
	}
	l.set(sandbox.Settings{Paused: new(true)})
	l.submit(job("order-2", "x")).want(503, "status=paused", "error=<nil>")
	l.poll(id).want(200, "status=done", "claim_token=<nil>", "input_preview=x")
	l.send(http.MethodGet, "/jobs/order-1", "wrong", nil).want(401, "error=unauthorized")
	l.poll("order-1").want(404, "error=not found")
	l.send(http.MethodGet, "/health", "", nil).want(200, "status=ok", "paused=true")
}

func TestOnlyAJobThatRanHasAResult(t *testing.T) {
	l := newHarness(t, sandbox.Options{})
	l.poll(l.submit(job("r1", "[rejected]")).get("job_id")).want(200, "status=rejected", "result=<nil>")
}

func TestRequestIDsCompareAsInTheHubsDatabase(t *testing.T) {
	for same, pairs := range map[bool][][2]string{
		true:  {{"ss", "ß"}, {"a", "ａ"}, {"é", "e\u0301"}, {"l", "ł"}, {"z", "ž"}, {"o", "ø"}, {"ae", "æ"}, {"я", "Я"}, {"か", "カ"}, {"k", "k\u200b"}},
		false: {{"😀", "🎉"}, {"b-1", "b_1"}, {"9", "09"}, {"t", "t "}},
	} {
		l := newHarness(t, sandbox.Options{})
		for _, ids := range pairs {
			if (l.submit(job(ids[0], "x")).want(202).get("job_id") == l.submit(job(ids[1], "x")).want(202).get("job_id")) != same {
				t.Errorf("%q: want the same job to be %v", ids, same)
			}
		}
	}
}
