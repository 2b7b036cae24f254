package testscripts

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

const mcpHandshake = `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}`

func toolCallLine(id int, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{%s}}`, id, params)
}

func invokeLine(id int, members string) string {
	return toolCallLine(id, `"name":"`+mcpInvoke+`","arguments":{`+members+`}`)
}

// pipeToMCP gives a server all its input at once, and returns its lines as an array.
func (o *harness) pipeToMCP(lines ...string) gjson.Result {
	o.Helper()
	server := o.command("mcp", "--connection", "shop")
	server.Stdin = strings.NewReader(mcpHandshake + "\n" + strings.Join(lines, "\n"))
	output, err := server.Output()
	o.check(err)
	return gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(string(output)), "\n", ",") + "]")
}

func TestMCPOutlivesBadLines(t *testing.T) {
	o := newHarness(t)
	answers := o.pipeToMCP(
		"npm notice: a new version is available", `{"jsonrpc":"2.0","id":1,`, strings.Repeat("x", 17<<20), "", "[]", "7",
		`{"id":2,"method":"ping"}`, `{"jsonrpc":"2.0","id":3,"method":"nothing"}`, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":7}`,
		`[{"jsonrpc":"2.0","id":4,"method":"ping"},{"jsonrpc":"2.0","method":"notifications/initialized"},{"jsonrpc":"2.0","id":5,"method":"ping"}]`,
		invokeLine(6, noteInput+`,"request_id":"note"`))
	o.want(answers, "#(id==~null)#.error.code", "[-32700,-32700,-32600,-32600,-32600]", "#(id==2).error.code", "-32600",
		"#(id==3).error.code", "-32601", "#(#==2).#", "2", "#(id==6).result.structuredContent.state", "executed")
}

func TestMCPAnswersAllThatWasPipedIn(t *testing.T) {
	o := newHarness(t)
	lines := []string{invokeLine(0, refundInput+`,"request_id":"refund"`)}
	for i := 1; i <= 10; i++ {
		lines = append(lines, invokeLine(i, fmt.Sprintf(`"tool":"order_note_add","arguments":{"order_id":"A-1001","note":"%d"},"request_id":"note-%[1]d"`, i)))
	}
	// Nobody is left to wait for the approval, and nobody has cancelled it.
	o.want(o.pipeToMCP(lines...), `#(result.structuredContent.state=="executed")#|#`, "10",
		"#(result.isError==true).result.structuredContent.[state,timed_out]", `["awaiting_approval"]`)
	o.want(o.exits(0, "sandbox", "state"), "runs.#.status", `["completed"]`, "effects.#", "10")
	o.exits(0, "sandbox", "approve", "--all")
	o.exits(0, "invocation", "resume", "--all")
	o.wantEffects(11)
}

func TestMCPTakesArgumentsAsHostsSendThem(t *testing.T) {
	o := newHarness(t)
	o.exits(0, "sandbox", "set", `{"tools":{"apps":[{"id":"shop","workspaces":[{"route":"orders","tools":[{"name":"shop_hours","readonly":true}]}]}]}}`)
	answers := o.pipeToMCP(
		invokeLine(1, `"tool":"order_get","arguments":"{\"order_id\":\"A-1001\"}"`),
		toolCallLine(2, `"name":"`+mcpLookUp+`","arguments":`+fmt.Sprintf("%q", "{"+orderInput+"}")),
		invokeLine(3, `"tool":"shop_hours","arguments":""`), invokeLine(4, `"tool":"shop_hours","arguments":null`), invokeLine(5, `"tool":"shop_hours"`),
		invokeLine(6, `"tool":"order_get","arguments":"A-1001"`), invokeLine(7, `"tool":"order_get","order_id":"A-1001"`))
	for id := 1; id <= 7; id++ {
		code := map[bool]string{true: "invalid_arguments"}[id > 5]
		o.want(answers.Get(fmt.Sprintf("#(id==%d).result.structuredContent", id)), "error.code", code, "@this.@keys.#(==\"data\")", map[bool]string{true: "data"}[id <= 5])
	}
}

func TestMCPSavesItsTurnBeforeItAsksTheHub(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed")
	o.exits(0, "sandbox", "fault", "hold", "--on", "session")
	o.check(h.stdin.Close())
	o.exits(0, "sandbox", "await", "--held", "1")
	o.check(h.server.Process.Kill())
	o.exits(0, "sync", "--all")
	o.want(o.exits(0, "sandbox", "state"), "runs.#.status", `["completed"]`)
}

func TestMCPSavesItsTurnAndItsLoginWhenStoppedDuringARefresh(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop")
	h.call(mcpLookUp, orderInput, "ok", "true")
	o.exits(0, "sandbox", "set", `{"expire_tokens":true}`)
	o.exits(0, "sandbox", "fault", "hold-response", "--on", "token")
	go func() {
		if o.command("sandbox", "await", "--held", "1").Run() == nil {
			_ = h.server.Process.Signal(syscall.SIGTERM)
		}
	}()
	// The answer comes while the Hub still holds the refresh.
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "unknown", "error.code", "outcome_unknown")
	o.exits(0, "sandbox", "release")
	o.check(h.server.Wait())
	o.exits(0, "sync", "--all")
	o.want(o.exits(0, "sandbox", "state"), "runs.#.status", `["completed"]`)
	o.serveMCP("--connection shop").call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed", "replayed", "")
}

func TestMCPGivesAModelThePayloadOnce(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --wait 0s")
	whole := h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "ok", "true", "data.added", "true")
	h.want(h.text, "@keys", `["state","result"]`, "result", whole.Get("text").Str)
	refund := h.call(mcpInvoke, refundInput+`,"request_id":"refund"`, "error.dispatch", "not_dispatched")
	h.want(h.text, "invocation_id", refund.Get("invocation_id").Str, "error.@keys", `["code","message","next_action"]`)
	o.exits(0, "sandbox", "approve", "--all")
	h.call(mcpLookUp, orderInput)
	h.want(h.text, "earlier_calls.0.[tool,request_id,approval_status]", `["order_refund","refund","approved"]`, "earlier_calls.0.invocation_id", refund.Get("invocation_id").Str)

	// An older protocol has no structured content.
	server := o.command("mcp", "--connection", "shop")
	server.Stdin = strings.NewReader(strings.Replace(mcpHandshake, "2025-06-18", "2025-03-26", 1) + "\n" + invokeLine(1, orderInput))
	output, err := server.Output()
	o.check(err)
	o.want(gjson.GetBytes(output, "..1.result.content.0.text.@fromstr"), "ok", "true", "data.order_id", "A-1001")
}

func TestMCPSearchesByAToolsNameAlone(t *testing.T) {
	newHarness(t).serveMCP("--connection shop").call(mcpSearch, `"tool_name":"order_get"`, "tools.#.name", `["order_get"]`)
}

func TestMCPDoesNotSayThatAStalledTypedReadMayHaveRun(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --tools order_get")
	h.call("order_get", `"order_id":"A-1001"`, "ok", "true")
	o.exits(0, "sandbox", "set", `{"expire_tokens":true}`)
	o.exits(0, "sandbox", "fault", "hold-response", "--on", "token")
	go func() {
		if o.command("sandbox", "await", "--held", "1").Run() == nil {
			_ = h.server.Process.Signal(syscall.SIGTERM)
		}
	}()
	h.call("order_get", `"order_id":"A-1001"`, "state", "", "error.code", "interrupted")
	o.exits(0, "sandbox", "release")
	o.check(h.server.Wait())
}

func TestMCPWritesWithAProofAndOneRequest(t *testing.T) {
	h := newHarness(t).serveMCP("--connection shop")
	h.call(mcpLookUp, orderInput, "ok", "true")
	h.call(mcpInvoke, noteInput+`,"request_id":"first"`, "state", "executed")
	before := len(h.hub.State().Requests)
	h.call(mcpInvoke, `"tool":"order_note_add","arguments":{"order_id":"A-1001","note":"other"},"request_id":"second"`, "state", "executed")
	var endpoints []string
	for _, request := range h.hub.State().Requests[before:] {
		endpoints = append(endpoints, request.Endpoint)
	}
	if got := strings.Join(endpoints, " "); got != "session invoke" {
		t.Errorf("the requests were %s", got)
	}
}
