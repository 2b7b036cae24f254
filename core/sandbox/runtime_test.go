package sandbox_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"bailinghub/core/sandbox"
)

func TestTurnRules(t *testing.T) {
	ok, started := turn("t1"), "active_tools.#=8"
	checkRules(t, []rule{
		{"ranks the obvious tool first", ok, 200, "active_tools.0.name=order_refund"},
		{"unknown field", with(ok, "model", "x"), 400, invalid},
		{"null for an optional field", with(ok, "page_context", nil), 400, invalid},
		{"array body", "[]", 400, invalid},
		{"id is trimmed", with(ok, "client_turn_id", " t1 "), 200, started},
		{"id with a slash", with(ok, "client_turn_id", "t/1"), 400, invalid},
		{"blank input", with(ok, "user_input", " \uFEFF\n"), 400, invalid},
		{"escape character", with(ok, "user_input", "a\x1b[0m"), 400, invalid},
		{"input at the limit", with(ok, "user_input", repeat("😀", 32000)), 200, started},
		{"input past the limit", with(ok, "user_input", repeat("😀", 32000)+"x"), 400, invalid},
		{"page context is measured unescaped", with(ok, "page_context", object{"a": repeat("<", 16376)}), 200, started},
		{"page context past the limit", with(ok, "page_context", object{"a": repeat("<", 16377)}), 413, "error=page_context_too_large"},
		{"renderer twice", with(ok, "renderers", []string{"a", "a"}), 400, invalid},
		{"inline is no delivery option", with(ok, "knowledge_delivery", "inline"), 400, invalid},
		{"null binding", with(ok, "task_binding", nil), 400, "error=TASK_INVALID_INPUT"},
		{"body cap counts raw bytes", repeat(" ", 524288) + "{}", 413, "limit_scope=request_body"},
	}, func(l *harness, body any) answer { return l.login("alice").startTurn(body) })
}

func TestTurnReplayAndMemory(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).shopper()
	a.set(sandbox.Settings{BumpRevision: true})
	a.complete(completion()).want(200)
	a.post("~/turns", turn("t1")).want(200, "run_id="+a.run, "capability_revision="+a.revision, "context.memory.recent.#=0")
	a.post("~/turns", with(turn("t1"), "renderers", []string{})).want(409, "error=turn_conflict")
	a.post("~/turns", with(turn("t1"), "client_conversation_id", "c2")).want(409, "error=turn_conflict")
	a.startTurn(turn("t2")).want(200, "context.memory.recent.#=2", "context.memory.recent.1.content=Done.")

	summary := `{"schema_version":"bailing.authorization-execution-summary.v1","total_invocations":2,"invocations":[{"invocation_id":"` + hexID(1) + `"}]}`
	a.complete(with(completion(), "assistant_message_id", "a2", "content", summary)).want(200)
	a.startTurn(turn("t3")).want(200, "context.memory.recent.3.kind=authorization_execution_summary", "context.memory.recent.3.truncated=true")
	for n := range 12 {
		a.startTurn(turn(fmt.Sprint("u", n))).want(200)
	}
	a.startTurn(turn("last")).want(200, "context.memory.recent.#=12", "context.memory_refs.0.prior_messages=17")
}

func TestCompletionRules(t *testing.T) {
	ok := completion()
	checkRules(t, []rule{
		{"usage", with(ok, "usage", object{"cost_usd": 0.5}), 200, "idempotent_replay=false"},
		{"blank when cancelled", with(ok, "status", "cancelled", "content", " "), 400, invalid},
		{"unknown status", with(ok, "status", "done"), 400, invalid},
		{"usage as text and null", with(ok, "usage", object{"tool_calls": "5", "cost_usd": nil}), 200, "idempotent_replay=false"},
		{"usage that is no number", with(ok, "usage", object{"tool_calls": "five"}), 400, invalid},
		{"unknown usage", with(ok, "usage", object{"prompt_tokens": 1}), 400, invalid},
		{"negative usage", with(ok, "usage", object{"tool_calls": -1}), 400, invalid},
		{"null usage", with(ok, "usage", nil), 400, invalid},
		{"long model", with(ok, "model", repeat("m", 192)), 400, invalid},
	}, func(l *harness, body any) answer { return l.shopper().complete(body) })
}

func TestCompletionReplay(t *testing.T) {
	a, conflict := newHarness(t, sandbox.Options{}).shopper(), "error=run_completion_conflict"
	a.login("bob").post("/runs/"+a.run+"/complete", completion()).want(409, conflict)
	a.post("/runs/"+uuidV7+"/complete", completion()).want(404, "error=not_found")
	a.complete(completion()).want(200)
	a.startTurn(turn("t2")).want(200)
	a.set(sandbox.Settings{Paused: new(true)})
	a.post("~/turns", "{").want(503, "error=hub_paused", "status=paused")
	a.complete(completion()).want(409, "error=assistant_message_conflict")
	second := with(completion(), "assistant_message_id", "a2")
	a.complete(second).want(200, "idempotent_replay=false")
	a.complete(second).want(200, "idempotent_replay=true")
	a.complete(with(second, "usage", object{"tool_calls": 0})).want(409, conflict)
}

func TestSearchRules(t *testing.T) {
	checkRules(t, []rule{
		{"nonsense is not filtered", object{"query": "zzz", "limit": 12}, 200, "tools.#=12"},
		{"a name finds its tool", object{"query": "ticket_tag", "limit": 1}, 200, "tools.0.name=ticket_tag"},
		{"a noun fills a page", object{"query": "invoices", "limit": 12}, 200, "tools.11.name=invoice_restore"},
		{"discovery", object{"query": "x"}, 200, "discovery.authorized_total=88"},
		{"limit too high", object{"query": "x", "limit": 13}, 400, invalid},
		{"blank without a run", object{"query": " "}, 400, invalid},
		{"unknown run", object{"run_id": someUUID}, 404, "error=run_not_found"},
		{"version 7 UUID", object{"run_id": uuidV7}, 400, invalid},
		{"body cap", object{"query": repeat("<", 2000)}, 413, "max_bytes=8192"},
	}, func(l *harness, body any) answer { return l.login("alice").post("~/capabilities/search", body) })
}

func TestDescribingAWorkspace(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).shopper()
	a.get("/workspaces").want(200, "workspaces.#=1", "workspaces.0.capability_revision="+a.revision)
	a.get("~/bootstrap").want(200, "capabilities.approval_required=1", "profile.knowledge.enabled=true")
	a.get("~/system-info").want(200, "system.name=Demo Shop", "binding.session_id="+a.session)
	a.get("/workspaces/auto/bootstrap").want(400, "error=invalid_route")
	a.get("/workspaces/stock/bootstrap").want(403, "error=route_not_allowed")
	a.post("~/bootstrap", nil).want(404, "error=not_found")
	a.get("/tools").want(400, "error=invalid_route")
	a.get("/tools?route=orders").want(200, "tools.0.name=coupon_archive")

	query := "?route=orders&capability_revision=" + a.revision
	a.get("/tools/order_refund"+query).want(200, "tool.usage_guidance_available=true", "usage_guidance.truncated=false")
	a.get("/tools/order_refund"+query+"&route=orders").want(400, invalid)
	a.get("/tools/nothing"+query).want(404, "error=tool_not_found")
	a.set(sandbox.Settings{BumpRevision: true})
	a.get("/tools/order_refund"+query).want(409, "error=capability_changed")

	a.set(sandbox.Settings{Workspaces: map[string]string{"orders": "tools-off"}, Systems: map[string]json.RawMessage{"orders": nil}})
	a.get("~/system-info").want(200, "metadata_status=missing", "unavailable_reason=agent_direct_disabled")
	a.note(1).want(403, "error=agent_direct_disabled")
	a.startTurn(turn("t2")).want(200, "active_tools.#=0")
}

func TestToolsFile(t *testing.T) {
	l := newHarness(t, sandbox.Options{Tools: []byte(`{"apps":[
		{"id":"shop","workspaces":[{"route":"orders","tools":[
			{"name":"order_get","accounts":["bob"],"description":"Bob's own."},
			{"name":"order_refund","accounts":["bob"],"remove":true}]}]},
		{"id":"crm","workspaces":[{"route":"leads","tools":[
			{"name":"lead_get","readonly":true,"input_schema":{"title":"dropped"},"response":{"body":{"id":7}}},
			{"name":"lead_page","response":{"status":502,"body":"<html>down</html>"}},
			{"name":"lead_long","response":{"body":" a\u001b` + repeat("x", 9000) + `"}}]}]}]}`)})
	alice, bob, carol := l.shopper(), l.login("bob"), l.loginTo("crm", "leads", "carol")
	bob.startTurn(turn("t1")).want(200, "active_tools.1.description=Bob's own.")
	bob.invoke(1, "order_get", object{"order_id": "A-1002"}).want(200, "state=executed")
	bob.refund(2).want(404, "error=tool_not_found")
	alice.refund(2).want(200, "state=awaiting_approval")

	carol.startTurn(turn("t1")).want(200, "active_tools.0.input_schema=map[properties:map[] type:object]")
	carol.invoke(1, "lead_get", object{}).want(200, `text={"id":7}`)
	carol.invoke(2, "lead_page", object{}).want(200, "business_status=502", "text=HTTP 502：(The business system answered with an HTML page.)")
	l.wantEffects(0)
	carol.invoke(3, "lead_long", object{}).want(200, "text=a "+repeat("x", 8189))

	l.set(sandbox.Settings{Tools: json.RawMessage(`{"demo":false}`)})
	alice.get("/workspaces").want(401)
}

func TestBadOptions(t *testing.T) {
	for cause, options := range map[string]sandbox.Options{
		"unknown Core":     {Core: "0.9"},
		`no field "ap"`:    {Tools: []byte(`{"ap":[]}`)},
		"this is not JSON": {Tools: []byte(`{} {}`)},
		"line 1: name":     {Tools: []byte(`{"apps":[{"id":"aa","workspaces":[{"route":"bb","tools":[{"name":"1x"}]}]}]}`)},
	} {
		_, err := sandbox.New(options)
		wantError(t, err, cause)
	}
}

func TestOldCore(t *testing.T) {
	a := newHarness(t, sandbox.Options{Core: sandbox.CoreOld}).shopper()
	for _, path := range []string{"/tool-invocations/inspection-capabilities", "/task-control/capabilities", "~/knowledge/capabilities", "~/knowledge/search", "~/artifacts/" + hexID(1), "/tools/search"} {
		a.get(path).want(404, "error=not_found")
	}
	a.get("/conversation-audits/capabilities").want(200, "cross_binding_members=true")
	a.post("~/turns", with(turn("t2"), "knowledge_delivery", "on_demand")).want(400, invalid)
	a.post("~/capabilities/search", object{"query": "x"}).want(200, "discovery=<nil>")
	a.invoke(1, "search", object{"query": repeat("x", 4084)}).want(200, "state=executed")
	a.invoke(2, "search", object{"query": repeat("x", 4085)}).want(413, "error=arguments_too_large", "max_bytes=<nil>")
	a.receipt(1).want(404, "error=not_found")

	a.fault(sandbox.Fault{Kind: "rate-limit", Times: 2})
	a.note(3).want(200, "auto_retry_allowed=true", "retry_after_ms=<nil>")
	a.note(4).want(200, "auto_retry_allowed=true")
	a.resume(3).want(200, "state=rejected_before_dispatch", "auto_retry_allowed=false")
	a.note(3).want(200, "state=rejected_before_dispatch")
	a.note(4).want(200, "state=executed")

	a.set(sandbox.Settings{ClientRateLimit: new(1)})
	a.note(5).want(200, "state=executed")
	a.note(6).want(200, "auto_retry_allowed=true")
	a.resume(6).want(404, "error=invocation_not_found")
	a.send(http.MethodGet, "/version", "", nil).want(200, "app.version=0.7.0")
}
