package testscripts

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"bailinghub/core/sandbox"
)

const (
	mcpSearch  = "search_business_capabilities"
	mcpInvoke  = "invoke_business_tool"
	mcpResume  = "resume_governed_tool_invocation"
	mcpInspect = "inspect_governed_tool_invocation"
	mcpFind    = "search_business_knowledge"
	mcpRead    = "read_business_knowledge"
	mcpLookUp  = "read_business_tool"
	mcpStart   = "start_business_turn"
	mcpFinish  = "complete_business_run"

	noteInput   = `"tool":"order_note_add","arguments":{"order_id":"A-1001","note":"fragile"}`
	refundInput = `"tool":"order_refund","arguments":{"order_id":"A-1001","amount":12.5}`
	orderInput  = `"tool":"order_get","arguments":{"order_id":"A-1001"}`
	stockInput  = `"tool":"stock_adjust","arguments":{"sku":"MUG-1","delta":-2}`
)

// mcpHost plays an MCP host that starts `mcp --connection`.
type mcpHost struct {
	*harness
	server  *exec.Cmd
	stdin   io.Closer
	stdout  bytes.Buffer
	session *mcp.ClientSession
	// text is what the last call gave the model to read.
	text gjson.Result
	// progress and listChanged get the server's notifications.
	progress    chan string
	listChanged chan struct{}
}

func (o *harness) serveMCP(flags string) *mcpHost {
	h := &mcpHost{harness: o, server: o.command(strings.Fields("mcp " + flags)...)}
	stdin, err := h.server.StdinPipe()
	o.check(err)
	stdout, err := h.server.StdoutPipe()
	o.check(err)
	h.stdin, h.server.Env = stdin, append(h.server.Env, "BAILINGHUB_DEBUG=1")
	o.check(h.server.Start())
	o.Cleanup(func() { _ = h.server.Wait() })
	transport := &mcp.IOTransport{Reader: io.NopCloser(io.TeeReader(stdout, &h.stdout)), Writer: stdin}
	h.progress, h.listChanged = make(chan string, 100), make(chan struct{}, 100)
	options := &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { h.progress <- r.Params.Message },
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { h.listChanged <- struct{}{} },
	}
	h.session, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(o.Context(), transport, nil)
	o.check(err)
	return h
}

func (h *mcpHost) send(tool, members string) (*mcp.CallToolResult, error) {
	return h.session.CallTool(h.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage("{" + members + "}")})
}

// call sends the members of a JSON object, and checks the answer as want does.
func (h *mcpHost) call(tool, members string, pairs ...string) gjson.Result {
	h.Helper()
	result, err := h.send(tool, members)
	h.check(err)
	structured, err := json.Marshal(result.StructuredContent)
	h.check(err)
	answer := gjson.ParseBytes(structured)
	h.text = gjson.Parse(result.Content[0].(*mcp.TextContent).Text)
	const shared = "[state,note,error.code,error.next_action,earlier_calls.#.state]"
	if !reflect.DeepEqual(answer.Get(shared).Value(), h.text.Get(shared).Value()) || answer.Get("error").Exists() != result.IsError {
		h.Fatalf("isError is %v, with %s and %s", result.IsError, answer.Raw, h.text.Raw)
	}
	for _, private := range []string{"conn_", "bha_", "127.0.0.1", "depot", h.home, h.hub.State().Sessions[0].SessionID} {
		if strings.Contains(answer.Raw+h.text.Raw, private) {
			h.Fatalf("a model was shown %s in %s", private, answer.Raw)
		}
	}
	h.want(answer, pairs...)
	return answer
}

func invocationIn(answer gjson.Result) string {
	return `"invocation_id":` + answer.Get("invocation_id").Raw
}

// quit closes stdin, and checks that the server ends well having written only protocol.
func (h *mcpHost) quit() {
	h.Helper()
	h.check(h.stdin.Close())
	_ = h.session.Wait()
	h.check(h.server.Wait())
	for line := range strings.Lines(h.stdout.String()) {
		if !gjson.Valid(line) || gjson.Get(line, "jsonrpc").Str != "2.0" {
			h.Fatalf("stdout holds %q", line)
		}
	}
}

func (h *mcpHost) tools() map[string]string {
	list, err := h.session.ListTools(h.Context(), nil)
	h.check(err)
	if list.CacheScope != "private" {
		h.Errorf("the list may be cached as %s", list.CacheScope)
	}
	inputs := map[string]string{}
	for _, tool := range list.Tools {
		properties := tool.InputSchema.(map[string]any)["properties"].(map[string]any)
		inputs[tool.Name] = strings.Join(slices.Sorted(maps.Keys(properties)), " ")
		acts := slices.Contains([]string{mcpInvoke, mcpResume, "order_refund", "order_note_add", "stock_adjust", "ticket_open"}, tool.Name)
		records := tool.Name == mcpStart || tool.Name == mcpFinish
		if tool.Annotations.ReadOnlyHint == (acts || records) || *tool.Annotations.DestructiveHint != acts || tool.Title == "" {
			h.Errorf("%s is marked %+v", tool.Name, tool.Annotations)
		}
	}
	return inputs
}

func TestMCPOneMember(t *testing.T) {
	h := newHarness(t).serveMCP("--connection shop --conversation desk --wait 0s")
	h.call(mcpSearch, `"query":"order refund"`, "tools.0.name", "order_refund", "directory.0.label", "alice", "context.#", "1")
	fixed := map[string]string{
		mcpSearch: "include_usage_guidance limit query tool_name", mcpInvoke: "arguments request_id tool", mcpResume: "invocation_id", mcpInspect: "invocation_id",
		mcpFind: "limit query", mcpRead: "cursor ref", mcpLookUp: "arguments tool", mcpStart: "user_input", mcpFinish: "content status",
	}
	if got := h.tools(); !maps.Equal(got, fixed) {
		t.Errorf("the tools are %v", got)
	}

	h.call(mcpInvoke, noteInput, "error.code", "call_id_required")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "replayed", "true", "data.added", "true")
	h.call(mcpInvoke, refundInput+`,"request_id":"note"`, "error.code", "id_conflict", "state", "not_dispatched", "error.dispatch", "not_dispatched")

	refund := invocationIn(h.call(mcpInvoke, refundInput+`,"request_id":"refund"`, "error.code", "awaiting_approval"))
	h.call(mcpResume, refund, "approval_status", "pending")
	h.exits(0, "sandbox", "approve", "--all")
	h.call(mcpInspect, refund, "approval_status", "approved", "error", "")
	h.wantEffects(1)
	h.call(mcpResume, refund, "data.refunded", "12.5")
	h.wantEffects(2)

	hint := h.call(mcpFind, `"query":"refund policy"`, "hints.0.title", "Refund policy")
	h.call(mcpRead, `"ref":`+hint.Get("hints.0.ref").Raw, "title", "Refund policy")

	// Connections stay warm: reads that make 40 requests need no more than a round's worth.
	before := h.dials.Load()
	for range 20 {
		h.call(mcpInvoke, `"tool":"order_get","arguments":{"order_id":"A-1001"}`, "ok", "true")
	}
	if dials := h.dials.Load() - before; dials > 2 {
		t.Errorf("%d new connections", dials)
	}

	h.quit()
	if runs := h.hub.State().Runs; len(runs) != 1 || runs[0].Status != "completed" {
		t.Errorf("the runs are %+v", runs)
	}
	h.want(h.exits(0, "archive", "status", "--conversation", "desk"), "pending_events", "0", "events", "4", "coverage", "unverified")
	h.exits(0, "status", "--check")
}

func TestMCPWaitsForAnApproval(t *testing.T) {
	h := newHarness(t).serveMCP("--connection shop")
	go func() {
		if _, err := h.control.Await(t.Context(), sandbox.Await{Approvals: 1}); err == nil {
			_, _ = h.control.Decide(t.Context(), "", true)
		}
	}()
	h.call(mcpInvoke, refundInput+`,"request_id":"refund"`, "state", "executed")
	h.check(h.server.Process.Signal(os.Interrupt))
	h.check(h.server.Wait())
	h.exits(0, "status", "--check")
}

func TestMCPTwoSystems(t *testing.T) {
	h := newHarness(t).serveMCP("--connection shop --connection depot --conversation desk")
	if got := h.tools()[mcpInvoke]; got != "arguments authorization_ref request_id tool" {
		t.Errorf("invoke takes %s", got)
	}
	members := h.exits(0, "scope", "show", "--conversation", "desk").Get("authorizations")
	shop := `,"authorization_ref":` + members.Get(`#(label=="alice").authorization_ref`).Raw
	stock := `,"authorization_ref":` + members.Get(`#(label=="bob").authorization_ref`).Raw

	h.call(mcpSearch, `"query":"adjust stock"`, "error.code", "authorization_ref_required")
	h.call(mcpInvoke, stockInput+stock+`,"request_id":"r"`, "error.code", "target_not_open")
	found := h.call(mcpSearch, `"query":"adjust stock"`+stock, "directory.#", "2")
	if runs := h.hub.State().Runs; len(runs) != 1 || runs[0].Account != "bob" || runs[0].UserInput != "adjust stock" {
		t.Errorf("the runs are %+v", runs)
	}
	byAlias := strings.Replace(stockInput, "stock_adjust", found.Get("tools.0.name").Str, 1)
	h.call(mcpInvoke, byAlias+stock+`,"request_id":"r"`, "data.on_hand", "40")
	h.call(mcpInvoke, stockInput+stock+`,"request_id":"r"`, "replayed", "true")
	h.call(mcpSearch, `"query":"order note"`+shop, "error", "")
	h.call(mcpInvoke, stockInput+shop+`,"request_id":"wrong"`, "state", "not_dispatched")
	h.call(mcpInvoke, noteInput+shop+`,"request_id":"note"`, "state", "executed")
	h.quit()
	h.want(h.exits(0, "sandbox", "state"), "effects.#.account", `["bob","alice"]`, "runs.#.status", `["completed","completed"]`)
}

func TestMCPInputCannotWidenAuthority(t *testing.T) {
	o := newHarness(t)
	other := o.exits(8, "call", "order_refund", "order_id=A-1001", "amount=1", "--connection", "shop", "--id", "theirs")
	o.exits(0, "sandbox", "approve", "--all")
	h := o.serveMCP("--connection shop --conversation desk")
	h.call(mcpInvoke, noteInput+`,"request_id":"first"`, "state", "executed")
	for _, extra := range []string{
		`"connection":"other"`, `"conversation":"other"`, `"turn":"2"`, `"route":"stock"`, `"args_file":"args.json"`, `"allow_duplicate":true`, `"AllowDuplicate":true`, `"Bare":true`,
	} {
		h.call(mcpInvoke, noteInput+`,"request_id":"second",`+extra, "error.code", "invalid_arguments")
		h.call(mcpLookUp, orderInput+","+extra, "error.code", "invalid_arguments")
		h.call(mcpStart, `"user_input":"Hello",`+extra, "error.code", "invalid_arguments")
		h.call(mcpFinish, `"content":"Done",`+extra, "error.code", "invalid_arguments")
		h.call(mcpSearch, `"query":"stock",`+extra, "error.code", "invalid_arguments")
		h.call(mcpResume, invocationIn(other)+","+extra, "error.code", "invalid_arguments")
	}
	h.call(mcpInvoke, noteInput+`,"request_id":"second"`, "error.code", "duplicate_write")
	h.call(mcpInvoke, stockInput+`,"request_id":"stock"`, "error.code", "tool_not_found")
	h.call(mcpInvoke, refundInput+`,"request_id":"ref","authorization_ref":`+other.Get("authorization_ref").Raw, "error.code", "authorization_ref_unknown")
	h.call(mcpResume, invocationIn(other), "error.code", "invocation_binding_unavailable")
	h.quit()
	h.wantEffects(1)

	// An unset variable in a host's configuration does not choose the default connection.
	o.exits(3, "mcp", "--connection", "")

	// A server for other connections cannot take the conversation over.
	if refused := o.exits(10, "mcp", "--connection", "depot", "--conversation", "desk"); refused.Raw != "" {
		t.Errorf("stdout holds %s", refused.Raw)
	}
}

func TestMCPKilledMidCall(t *testing.T) {
	for _, hold := range []string{"hold", "hold-response"} {
		t.Run(hold, func(t *testing.T) {
			o := newHarness(t)
			killed := o.serveMCP("--connection shop")
			o.exits(0, "sandbox", "fault", hold)
			go func() { _, _ = killed.send(mcpInvoke, noteInput+`,"request_id":"note"`) }()
			o.exits(0, "sandbox", "await", "--held", "1")
			o.check(killed.server.Process.Kill())
			_ = killed.server.Wait()

			// A server that comes and goes in between leaves the call recoverable.
			between := o.serveMCP("--connection shop")
			between.call(mcpInvoke, noteInput+`,"request_id":"invented"`, "error.code", "duplicate_write")
			between.quit()

			h := o.serveMCP("--connection shop")
			h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed")
			h.call(mcpInvoke, noteInput+`,"request_id":"invented"`, "error.code", "duplicate_write")
			o.exits(0, "sandbox", "release")
			h.quit()
			o.wantEffects(1)
			o.exits(0, "status", "--check")
		})
	}
}

func TestMCPAcrossANewLogin(t *testing.T) {
	o := newHarness(t)
	old := o.serveMCP("--connection shop --wait 0s")
	old.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed")
	// The open approval keeps the old Session alive beside the new one.
	refund := invocationIn(old.call(mcpInvoke, refundInput+`,"request_id":"refund"`, "state", "awaiting_approval"))
	o.logIn("alice", "login", "shop")

	h := o.serveMCP("--connection shop")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "replayed", "true")
	later := strings.Replace(noteInput, "fragile", "later", 1) + `,"request_id":"later"`
	h.call(mcpInvoke, later, "state", "executed")
	old.call(mcpInvoke, later, "replayed", "true")
	o.exits(0, "sandbox", "approve", "--all")
	h.call(mcpResume, refund, "state", "executed")
	o.wantEffects(3)
}

func TestMCPTurnEndedUnderARequest(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --wait 0s")
	h.call(mcpInvoke, refundInput+`,"request_id":"refund"`, "state", "awaiting_approval")
	o.exits(0, "sandbox", "fault", "hold", "--on", "session")
	answered := make(chan bool, 1)
	go func() {
		result, err := h.send(mcpInvoke, noteInput+`,"request_id":"note"`)
		answered <- err == nil && !result.IsError
	}()
	o.exits(0, "sandbox", "await", "--held", "1")
	o.exits(10, "connection", "logout", "shop")
	o.exits(0, "sandbox", "release")
	if !<-answered {
		t.Error("the call failed")
	}
	o.wantEffects(1)
}

func TestMCPTwoServersAtOnce(t *testing.T) {
	o := newHarness(t)
	servers := []*mcpHost{o.serveMCP("--connection shop"), o.serveMCP("--connection shop")}
	var calls sync.WaitGroup
	for _, h := range slices.Repeat(servers, 3) {
		calls.Go(func() {
			if result, err := h.send(mcpInvoke, noteInput+`,"request_id":"note"`); err != nil || result.IsError {
				t.Errorf("got %+v, %v", result, err)
			}
		})
	}
	calls.Wait()
	o.wantEffects(1)

	// One leaves, and the other goes on in the same turn.
	servers[1].call(mcpSearch, `"query":"order"`, "error", "")
	servers[0].quit()
	servers[1].call(mcpInvoke, noteInput+`,"request_id":"note"`, "replayed", "true")
	servers[1].call(mcpInvoke, `"tool":"order_get","arguments":{"order_id":"A-1001"}`, "data.notes", `["fragile"]`)
	servers[1].quit()
	o.want(o.exits(0, "sandbox", "state"), "runs.#.status", `["completed"]`)
	o.exits(0, "status", "--check")
}
