package testscripts

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// begin makes a call that asks for progress, and does not wait for it.
func (h *mcpHost) begin(tool, members string) (cancel func()) {
	ctx, cancel := context.WithCancel(h.Context())
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage("{" + members + "}")}
	params.SetProgressToken("token")
	go func() { _, _ = h.session.CallTool(ctx, params) }()
	return cancel
}

func (h *mcpHost) wantProgress(message string) {
	h.Helper()
	if got := <-h.progress; got != message {
		h.Fatalf("the progress is %q", got)
	}
}

func TestMCPShowsARateLimit(t *testing.T) {
	h := newHarness(t).serveMCP("--connection shop")
	h.exits(0, "sandbox", "fault", "rate-limit", "--retry-after", "15s")
	cancel := h.begin(mcpInvoke, noteInput+`,"request_id":"note"`)
	h.wantProgress("Waiting for the rate limit of order_note_add to pass")
	cancel()
	h.awaitNoOpenCalls()
	h.wantEffects(0)
}

func TestMCPTellsOfALateApprovalOnce(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --wait 0s")
	h.call(mcpInvoke, refundInput+`,"request_id":"first"`, "state", "awaiting_approval")
	h.call(mcpLookUp, orderInput, "earlier_calls", "")
	o.exits(0, "sandbox", "deny", "--all")
	h.call(mcpLookUp, orderInput, "earlier_calls.#.[request_id,state]", `[["first","denied"]]`)

	h.call(mcpInvoke, refundInput+`,"request_id":"second"`, "state", "awaiting_approval", "earlier_calls", "")
	o.exits(0, "sandbox", "approve", "--all")
	h.call(mcpLookUp, orderInput, "earlier_calls.#.[request_id,approval_status]", `[["second","approved"]]`)
	h.call(mcpLookUp, orderInput, "earlier_calls", "")
	// A tool that is marked read-only has run nothing.
	o.wantEffects(0)

	// The model in a new server does not know of it.
	h.quit()
	h = o.serveMCP("--connection shop --wait 0s")
	h.call(mcpSearch, `"query":"order"`, "earlier_calls.0.approval_status", "approved")
	o.exits(0, "invocation", "resume", "--all")
	h.call(mcpLookUp, orderInput, "earlier_calls.#.[state,data.refunded]", `[["executed",12.5]]`)
	h.call(mcpLookUp, orderInput, "earlier_calls", "")

	// An outcome that comes while no server runs is told by the next one, and by no other.
	h.call(mcpInvoke, strings.Replace(refundInput, "12.5", "1", 1)+`,"request_id":"third"`, "state", "awaiting_approval")
	h.quit()
	o.exits(0, "sandbox", "approve", "--all")
	o.exits(0, "invocation", "resume", "--all")
	o.serveMCP("--connection shop").call(mcpLookUp, orderInput, "earlier_calls.#.[request_id,state]", `[["third","executed"]]`)
	o.serveMCP("--connection shop").call(mcpLookUp, orderInput, "earlier_calls", "")
}

func TestMCPSaysThatAReusedIDDidNothing(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop")
	h.call(mcpInvoke, noteInput+`,"request_id":"note-1"`, "note", "")
	h.quit()
	note := o.serveMCP("--connection shop").call(mcpInvoke, noteInput+`,"request_id":"note-1"`, "replayed", "true").Get("note").Str
	if !strings.HasPrefix(note, "Nothing was done now. This request_id already ran at 2") {
		t.Errorf("the note is %q", note)
	}
	o.wantEffects(1)
}

func TestMCPSendsAnEqualWriteOnceItHasLearnedOfTheFirstsDenial(t *testing.T) {
	h := newHarness(t).serveMCP("--connection shop --wait 0s")
	h.call(mcpInvoke, refundInput+`,"request_id":"first"`, "state", "awaiting_approval")
	h.call(mcpInvoke, refundInput+`,"request_id":"second"`, "error.code", "duplicate_write")
	h.exits(0, "sandbox", "deny", "--all")
	h.call(mcpLookUp, orderInput, "earlier_calls.0.state", "denied")
	h.call(mcpInvoke, refundInput+`,"request_id":"second"`, "state", "awaiting_approval", "approval_id", "2")
	h.wantEffects(0)
}
