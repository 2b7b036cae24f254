package testscripts

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// wantTranscript checks the text and the turns that the Hub has archived.
func (o *harness) wantTranscript(want ...string) {
	o.Helper()
	var got []string
	for _, event := range o.exits(0, "sandbox", "state").Get("archives.0.events").Array() {
		if event.Get("kind").Str == "turn_end" {
			event = gjson.Parse(`{"content":"(` + event.Get("status").Str + `)"}`)
		}
		if content := event.Get("content").Str; content != "" {
			got = append(got, content)
		}
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		o.Fatalf("the transcript is %q", got)
	}
}

func TestMCPArchivesWhatTheModelHandsOver(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --conversation desk")
	h.call(mcpStart, `"user_input":" "`, "error.code", "invalid_arguments")
	for range 2 {
		h.call(mcpStart, `"user_input":"Mark A-1001 as fragile."`, "directory.0.label", "alice", "context.#", "1")
	}
	h.call(mcpInvoke, noteInput+`,"request_id":"first"`, "state", "executed")
	h.call(mcpFinish, `"content":"Marked.","status":"done"`, "error.code", "invalid_arguments")
	for range 2 {
		h.call(mcpFinish, `"content":"Marked."`, "recorded", "true")
	}
	o.wantTranscript("Mark A-1001 as fragile.", "Marked.", "(completed)")

	// Neither tool lets a model out of the duplicate guard.
	h.call(mcpStart, `"user_input":"Again."`, "recorded", "true")
	h.call(mcpInvoke, noteInput+`,"request_id":"second"`, "error.code", "duplicate_write")
	h.call(mcpStart, `"user_input":"And again."`, "recorded", "true")
	h.call(mcpInvoke, noteInput+`,"request_id":"second"`, "error.code", "duplicate_write")
	h.call(mcpFinish, `"content":"It is marked already.","status":"failed"`, "recorded", "true")
	h.quit()
	o.wantTranscript("Mark A-1001 as fragile.", "Marked.", "(completed)", "Again.", "(completed)", "And again.", "It is marked already.", "(failed)")
	o.want(o.exits(0, "sandbox", "state"), "runs.0.user_input", "Mark A-1001 as fragile.", "runs.#.status", `["completed","completed","failed"]`)
	o.want(o.exits(0, "archive", "status", "--conversation", "desk"), "coverage", "unverified")
	o.exits(0, "status", "--check")

	// The guard ends with the server, though no turn was open then.
	o.serveMCP("--connection shop --conversation desk").call(mcpInvoke, noteInput+`,"request_id":"second"`, "state", "executed")
}

func TestMCPGuardsAWriteThatRanBetweenTwoTurns(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --wait 0s")
	h.call(mcpInvoke, refundInput+`,"request_id":"first"`, "state", "awaiting_approval")
	h.call(mcpFinish, `"content":"It awaits approval."`, "recorded", "true")
	o.exits(0, "sandbox", "approve", "--all")
	o.exits(0, "invocation", "resume", "--all")
	h.call(mcpStart, `"user_input":"Any news?"`, "earlier_calls.0.state", "executed")
	h.call(mcpInvoke, refundInput+`,"request_id":"second"`, "error.code", "duplicate_write")
}

func TestMCPTranscriptLeavesATurnOpenForAWriteThatMayBeLost(t *testing.T) {
	o := newHarness(t)
	killed := o.serveMCP("--connection shop")
	killed.call(mcpStart, `"user_input":"Mark it.\u0007"`, "recorded", "true")
	o.exits(0, "sandbox", "fault", "hold")
	go func() { _, _ = killed.send(mcpInvoke, noteInput+`,"request_id":"note"`) }()
	o.exits(0, "sandbox", "await", "--held", "1")
	o.check(killed.server.Process.Kill())
	_ = killed.server.Wait()

	h := o.serveMCP("--connection shop")
	h.call(mcpFinish, `"content":"It broke off."`, "recorded", "true")
	h.call(mcpStart, `"user_input":"Try again."`, "recorded", "true")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed")
	h.call(mcpFinish, `"content":"Marked."`, "recorded", "true")
	o.wantTranscript("Mark it.␇", "It broke off.", "Try again.", "Marked.", "(completed)")
	o.wantEffects(1)
}

func TestMCPTranscriptLeavesAnotherServersTurnOpen(t *testing.T) {
	o := newHarness(t)
	h, other := o.serveMCP("--connection shop"), o.serveMCP("--connection shop --wait 0s")
	other.call(mcpStart, `"user_input":"Refund it."`, "recorded", "true")
	other.call(mcpInvoke, refundInput+`,"request_id":"refund"`, "state", "awaiting_approval")
	h.call(mcpStart, `"user_input":"Hello."`, "recorded", "true")
	h.call(mcpFinish, `"content":"Good day."`, "recorded", "true")
	o.exits(0, "sandbox", "approve", "--all")
	other.call(mcpInvoke, refundInput+`,"request_id":"refund"`, "state", "executed")
	h.quit()
	other.quit()
	o.wantTranscript("Refund it.", "Hello.", "Good day.", "(completed)")
}

func TestMCPTranscriptKeepsEqualTextInASharedTurn(t *testing.T) {
	o := newHarness(t)
	h, other := o.serveMCP("--connection shop"), o.serveMCP("--connection shop")
	other.call(mcpStart, `"user_input":"yes"`, "recorded", "true")
	h.call(mcpFinish, `"content":"Done."`, "recorded", "true")
	h.call(mcpStart, `"user_input":"yes"`, "recorded", "true")
	h.call(mcpFinish, `"content":"Done."`, "recorded", "true")
	h.quit()
	other.quit()
	o.wantTranscript("yes", "Done.", "yes", "Done.", "(completed)")
}

func TestMCPKeepsAnEqualAnswerWithAnotherStatus(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop")
	h.call(mcpStart, `"user_input":"Try it."`)
	h.call(mcpFinish, `"content":"Tried."`)
	h.call(mcpFinish, `"content":"Tried.","status":"failed"`)
	o.wantTranscript("Try it.", "Tried.", "(completed)", "An MCP client is working here. Its chat is not visible to this archive.", "Tried.", "(failed)")
}
