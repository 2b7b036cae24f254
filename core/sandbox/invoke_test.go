package sandbox_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"bailinghub/core/sandbox"
)

const (
	executed = "state=executed"
	notSent  = "state=rejected_before_dispatch"
)

func TestInvokeRules(t *testing.T) {
	checkRules(t, []rule{
		{"a UUID that is no run", []any{"agent_run_id", someUUID}, 200, executed},
		{"a seventh field", []any{"task_id", someUUID}, 400, invalid},
		{"null arguments", []any{"arguments", nil}, 400, invalid},
		{"upper-case id", []any{"invocation_id", repeat("A", 64)}, 400, invalid},
		{"stale revision", []any{"capability_revision", hexID(0)}, 409, "error=capability_changed"},
		{"unknown tool", []any{"tool", "nothing"}, 404, "error=tool_not_found"},
		{"the run's route differs", []any{"route", "stock"}, 409, "error=agent_run_conflict"},
		{"unknown order", []any{"arguments", object{"order_id": "A-9"}}, 200, "business_status=404"},
		{"arguments too large", []any{"arguments", object{"a": repeat("x", 1<<20-7)}}, 413, "actual_bytes=1048577"},
	}, func(l *harness, change any) answer {
		a := l.shopper()
		return a.post("/tool-invocations", with(a.call(1, "order_get", object{"order_id": "A-1001"}), change.([]any)...))
	})
}

func TestArgumentValidation(t *testing.T) {
	a := newHarness(t, sandbox.Options{Tools: []byte(`{"apps":[{"id":"shop","workspaces":[{"route":"orders","tools":[{"name":"probe","input_schema":{
		"additionalProperties":true,"required":["n"],"properties":{
		"n":{"type":"integer","minimum":1},"s":{"type":"string","maxLength":2,"pattern":"^a$","nullable":true},"e":{"enum":["a",1]},
		"list":{"type":"array","items":{"type":"boolean"}},"shut":{"type":"object"},"open":{"type":"object","additionalProperties":true}}}}]}]}]}`)}).shopper()
	for i, c := range []struct{ arguments, problem string }{
		{`{"n":1.0,"s":null,"e":1,"list":[true],"open":{"x":1}}`, ""},
		{`{"n":1,"s":"😀"}`, ""},
		{`{}`, "missing_required:n"},
		{`{"n":1,"x":1}`, "unknown_arguments:x"},
		{`{"n":1,"shut":{"x":1}}`, "unknown_argument:shut.x"},
		{`{"n":1.5}`, "argument_type:n"},
		{`{"n":"1"}`, "argument_type:n"},
		{`{"n":null}`, "argument_type:n"},
		{`{"n":0}`, "argument_minimum:n"},
		{`{"n":1,"s":"😀a"}`, "argument_max_length:s"},
		{`{"n":1,"e":"1"}`, "argument_enum:e"},
		{`{"n":1,"list":[true,1]}`, "argument_type:list[1]"},
		{`{"n":1,"list":[` + repeat("true,", 1000) + `true]}`, "argument_array_too_large:list"},
	} {
		got := a.invoke(i, "probe", json.RawMessage(c.arguments))
		if c.problem == "" {
			got.want(200, executed)
		} else {
			got.want(200, notSent, "auto_retry_allowed=false", "text=The arguments are invalid: "+c.problem)
		}
	}
	a.wantEffects(2)
}

func TestInvocationIdentity(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).loginTo("warehouse", "stock", "alice")
	a.startTurn(turn("t1")).want(200)
	a.resume(1).want(404, "error=invocation_not_found")
	first := a.invoke(1, "stock_adjust", json.RawMessage(`{"sku":"MUG-1","delta":-2}`)).want(200, executed, "ok=true")
	a.set(sandbox.Settings{BumpRevision: true})
	a.invoke(1, "stock_adjust", json.RawMessage(`{"delta":-2.0,"sku":"\u004dUG-1"}`)).want(200, "text="+first.get("text"))
	a.invoke(1, "stock_adjust", object{"sku": "MUG-1", "delta": -3}).want(409, "error=invocation_conflict")
	a.post("/tool-invocations/"+hexID(1)+"/resume", object{"tool": "x"}).want(400, invalid)
	a.get("/tool-invocations/"+hexID(1)+"/receipt?x=1").want(400, invalid)
	a.receipt(1).want(200, "result_source=journal", "journal_state=completed", "dispatch_state=attempted")
	a.wantEffects(1)

	again := a.loginTo("warehouse", "stock", "alice")
	again.startTurn(turn("t1")).want(200)
	again.invoke(1, "stock_adjust", object{"sku": "MUG-1", "delta": -2}).want(200, executed)
	again.invoke(2, "stock_get", object{"sku": "MUG-1"}).want(200, `text={"sku":"MUG-1","name":"Stoneware mug","on_hand":38}`)
	again.receipt(2).want(200, "result_source=job", "journal_state=absent", "dispatch_state=attempted")
}

func TestApprovals(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).shopper()
	a.refund(1).want(200, "state=awaiting_approval", "approval_id=1")
	a.refund(2).want(200, "approval_id=2")
	a.resume(1).want(200, "approval_id=1")
	must(a.Decide(t.Context(), hexID(1), true))
	page := a.send(http.MethodPost, "/approvals", "", "id=2&decision=deny", "Content-Type", "application/x-www-form-urlencoded").want(200)
	if !strings.Contains(page.raw, "Nothing is waiting") {
		t.Errorf("the page still lists an approval:\n%s", page.raw)
	}
	_, err := a.Decide(t.Context(), "2", true)
	wantError(t, err, "already denied")
	a.receipt(1).want(200, "approval.status=approved", "result.state=awaiting_approval", "dispatch_state=not_dispatched")
	a.wantEffects(0)

	a.complete(completion()).want(200)
	a.resume(1).want(200, executed)
	a.refund(1).want(200, executed)
	a.resume(2).want(200, "state=denied")
	a.wantEffects(1)
}

func TestCatalogChangeUnderAnOpenCall(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).shopper()
	change := func(tool string) {
		a.set(sandbox.Settings{Tools: json.RawMessage(`{"apps":[{"id":"shop","workspaces":[{"route":"orders","tools":[` + tool + `]}]}]}`)})
	}
	a.refund(1).want(200)
	a.note(2).want(200, executed)
	change(`{"name":"order_note_add","remove":true}`)
	a.resume(1).want(200, "state=awaiting_approval")
	a.resume(2).want(409, "error=capability_changed")
	a.receipt(2).want(409, "error=capability_changed")
	change(`{"name":"order_refund","input_schema":{}}`)
	a.resume(1).want(409, "error=capability_changed")
	a.receipt(1).want(200)
}

func TestRateLimits(t *testing.T) {
	a := newHarness(t, sandbox.Options{Tools: []byte(`{"apps":[{"id":"shop","workspaces":[{"route":"orders","tools":[
		{"name":"order_note_add","rate_limit":{"count":1,"window_sec":3600}}]}]}]}`)}).shopper()
	a.note(1).want(200, executed)
	a.note(2).want(200, notSent, "auto_retry_allowed=true", "rate_limit.window_sec=3600", "rate_limit.source=declaration")
	a.set(sandbox.Settings{AdvanceSeconds: 3600, ClientRateLimit: new(2)})
	a.access = a.renew().want(200).get("access_token")
	a.resume(2).want(200, executed)

	a.refund(3).want(200, "state=awaiting_approval")
	a.resume(3).want(200, notSent, "auto_retry_allowed=true", "retry_after_ms=<nil>")
	a.receipt(3).want(200, "result.state=awaiting_approval")
	a.refund(4).want(200, notSent, "retry_after_ms=60000")
	a.resume(2).want(200, executed)
	a.wantEffects(2)
}

func TestACallInFlightIsLocked(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).shopper()
	a.fault(sandbox.Fault{Kind: "hold-dispatch"})
	first := inBackground(func() answer { return a.note(1) })
	must(a.Await(t.Context(), sandbox.Await{Held: 1}))
	a.note(1).want(200, "state=in_progress", "auto_retry_allowed=true")
	a.resume(1).want(200, "state=in_progress")
	a.receipt(1).want(200, "result.state=reconciliation_required", "journal_state=dispatching")
	must(a.Release(t.Context()))
	a.wantEffects(1)
	(<-first).want(200, executed)
}

func TestRacingRepeatsExecuteOnce(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).shopper()
	a.fault(sandbox.Fault{Kind: "gather", Times: 16})
	var racers []<-chan answer
	for range 16 {
		racers = append(racers, inBackground(func() answer { return a.note(1) }))
	}
	for _, racer := range racers {
		(<-racer).want(200, executed)
	}
	a.wantEffects(1)
}

// BenchmarkTurn shows, when run with different -benchtime counts, that history costs nothing.
func BenchmarkTurn(b *testing.B) {
	a := newHarness(b, sandbox.Options{}).login("alice")
	a.HTTP.Transport.(*http.Transport).DisableKeepAlives = false
	for n := 0; b.Loop(); n++ {
		a.startTurn(turn(hexID(n))).want(200)
		a.note(n).want(200)
		a.complete(with(completion(), "assistant_message_id", hexID(n))).want(200)
	}
}
