package sandbox_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"bailinghub/core/sandbox"
)

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, want one that says %q", err, cause)
	}
}

func TestFaultKinds(t *testing.T) {
	for _, c := range []struct {
		fault           sandbox.Fault
		status, effects int
		fact, retried   string
	}{
		{sandbox.Fault{Kind: "drop-request"}, 0, 0, "state=<nil>", executed},
		{sandbox.Fault{Kind: "drop-response"}, 0, 1, "state=<nil>", executed},
		{sandbox.Fault{Kind: "status", Status: 429, Code: "slow_down"}, 429, 0, "error=slow_down", executed},
		{sandbox.Fault{Kind: "garble", Body: `{"state":7}`}, 200, 1, "state=7", executed},
		{sandbox.Fault{Kind: "repeat"}, 200, 1, executed, executed},
		{sandbox.Fault{Kind: "repeat", Code: "hub_paused"}, 503, 1, "error=hub_paused", executed},
		{sandbox.Fault{Kind: "rate-limit"}, 200, 0, "retry_after_ms=1000", executed},
		{sandbox.Fault{Kind: "reconcile"}, 200, 1, "ok=false", "state=reconciliation_required"},
		{sandbox.Fault{Kind: "business-500"}, 200, 0, "business_status=500", "state=business_rejected"},
	} {
		t.Run(c.fault.Kind, func(t *testing.T) {
			a := newHarness(t, sandbox.Options{}).shopper()
			a.fault(c.fault)
			a.note(1).want(c.status, c.fact)
			a.wantEffects(c.effects)
			if requests := a.hub.State().Requests; requests[len(requests)-1].Status != c.status {
				t.Errorf("the log has %+v", requests[len(requests)-1])
			}
			a.note(1).want(200, c.retried)
		})
	}
}

func TestARepeatedRequestArrivesTwice(t *testing.T) {
	l := newHarness(t, sandbox.Options{})
	alice := l.login("alice")
	l.set(sandbox.Settings{ClearRequests: true})
	l.fault(sandbox.Fault{Kind: "repeat", On: "token"})
	second := alice.renew()
	if log := l.hub.State().Requests; len(log) != 2 || log[0].Status != 0 || log[1].Status != second.status || second.status == 200 {
		t.Errorf("the second copy of a refresh got %d, and the log has %+v", second.status, log)
	}
}

func TestFaultMatching(t *testing.T) {
	l := newHarness(t, sandbox.Options{})
	alice, bob := l.login("alice"), l.login("bob")
	l.fault(sandbox.Fault{Kind: "status", On: "session, token", Account: "bob", Skip: 1, Times: 2, Status: 502, Body: "<html>", RetryAfterMS: 1500})
	bob.whoami().want(200)
	alice.whoami().want(200)
	bob.get("/workspaces").want(200)
	if header := bob.renew().want(502).header; header.Get("Retry-After") != "2" || !strings.HasPrefix(header.Get("Content-Type"), "text/html") {
		t.Errorf("the headers are %v", header)
	}
	bob.whoami().want(502)
	bob.whoami().want(200)

	l.fault(sandbox.Fault{Kind: "down"})
	alice.whoami().want(0)
	alice.get("/nothing").want(0)
	must(l.ClearFaults(t.Context()))
	alice.whoami().want(200)

	for cause, fault := range map[string]sandbox.Fault{
		"choose from down":           {Kind: "melt"},
		"choose from authorize":      {Kind: "down", On: "turns"},
		"choose from invoke, resume": {Kind: "reconcile", On: "turn"},
	} {
		_, err := l.AddFault(t.Context(), fault)
		wantError(t, err, cause)
	}
}

func TestHolds(t *testing.T) {
	for kind, effectsWhileHeld := range map[string]int{"hold": 0, "hold-response": 1} {
		a := newHarness(t, sandbox.Options{}).shopper()
		a.fault(sandbox.Fault{Kind: kind})
		held := inBackground(func() answer { return a.note(1) })
		must(a.Await(t.Context(), sandbox.Await{Held: 1}))
		a.whoami().want(200)
		a.wantEffects(effectsWhileHeld)
		if released := must(a.Release(t.Context())); released.Count != 1 {
			t.Errorf("%s: released %d requests", kind, released.Count)
		}
		a.wantEffects(1)
		(<-held).want(200, executed)
	}
}

func TestAwaitApproval(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).shopper()
	asked := inBackground(func() answer { return a.refund(1) })
	must(a.Await(t.Context(), sandbox.Await{Approvals: 1}))
	if decided := must(a.Decide(t.Context(), "", true)); len(decided) != 1 || decided[0].Account != "alice" {
		t.Errorf("decided %+v", decided)
	}
	(<-asked).want(200, "state=awaiting_approval")
}

func TestStateHasNoSecretsAndNoNullLists(t *testing.T) {
	l := newHarness(t, sandbox.Options{})
	if empty := l.send(http.MethodGet, "/sandbox/state", "", nil).want(200).raw; strings.Contains(empty, "null") {
		t.Errorf("the empty state is %s", empty)
	}
	a := l.shopper()
	a.startTurn(with(turn("t2"), "page_context", object{"leak": a.access})).want(200)
	a.renew().want(200)
	state := l.send(http.MethodGet, "/sandbox/state", "", nil).want(200,
		"requests.#=5", "requests.1.endpoint=token", "requests.1.account=alice", "requests.2.body.client_turn_id=t1", "sessions.0.refreshes=1")
	for _, secret := range []string{"bha_", "bhr_", "bhc_", verifier} {
		if strings.Contains(state.raw, secret) {
			t.Errorf("the state holds %s", secret)
		}
	}
	l.set(sandbox.Settings{ClearRequests: true})
	if requests := must(l.State(t.Context())).Requests; len(requests) != 0 {
		t.Errorf("the cleared log has %v", requests)
	}
}

func TestRequestLogIsBounded(t *testing.T) {
	hub := must(sandbox.New(sandbox.Options{}))
	for range 40 {
		hub.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/run", strings.NewReader(`"`+repeat("x", 1_000_000)+`"`)))
	}
	if state := hub.State(); len(state.Requests) != 33 || state.RequestsForgotten != 7 {
		t.Errorf("the log kept %d requests and forgot %d", len(state.Requests), state.RequestsForgotten)
	}
}

func TestInvalidSettingsChangeNothing(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).shopper()
	for cause, settings := range map[string]sandbox.Settings{
		`no app "bank"`:   {Paused: new(true), Apps: map[string]bool{"bank": false}},
		"never logged in": {Paused: new(true), Displays: map[string]json.RawMessage{"zed": nil}},
		"tools file":      {Paused: new(true), Tools: json.RawMessage(`[]`)},
	} {
		_, err := a.Set(t.Context(), settings)
		wantError(t, err, cause)
	}
	a.note(1).want(200, executed)
}

func TestWebPagesCannotControlTheSandbox(t *testing.T) {
	l := newHarness(t, sandbox.Options{})
	for _, header := range [][]string{{"Host", "rebound.example"}, {"Sec-Fetch-Site", "cross-site"}, {"Origin", "https://other.example"}} {
		l.send(http.MethodGet, "/sandbox/state", "", nil, header...).want(403)
		l.send(http.MethodPost, "/sandbox/settings", "", `{"paused":true}`, header...).want(403)
		l.send(http.MethodPost, "/approvals", "", "", header...).want(403)
	}
	l.send(http.MethodGet, "/health", "", nil).want(200, "paused=false")
}

func TestTLS(t *testing.T) {
	a := listen(t, sandbox.Options{}, true).shopper()
	a.fault(sandbox.Fault{Kind: "drop-response"})
	a.note(1).want(0)
	if proto := a.note(1).want(200, executed).proto; proto != "HTTP/2.0" {
		t.Errorf("the protocol is %s", proto)
	}
}
