package testscripts

import (
	"os"
	"path/filepath"
	"testing"

	"bailinghub/core/digests"
)

func TestMCPKeepsNeedingATaskAfterANewLogin(t *testing.T) {
	o := newHarness(t)
	const flags = "--connection shop --conversation desk"
	running := o.serveMCP(flags)
	members := filepath.Join(t.TempDir(), "members.json")
	o.check(os.WriteFile(members, []byte(o.exits(0, "task", "members", "--conversation", "desk").Raw), 0o600))
	task := o.exits(0, "sandbox", "task", "create", "--members", members, "--tools", "order_note_add", "--max-writes", "0")
	o.exits(0, "task", "bind", task.Get("task_id").Str, "--conversation", "desk")
	o.logIn("alice", "login", "shop")
	running.call(mcpInvoke, noteInput+`,"request_id":"note"`, "error.code", "task_unverified")
	o.serveMCP(flags).call(mcpInvoke, noteInput+`,"request_id":"note"`, "error.code", "task_unverified")
	o.wantEffects(0)
}

func TestMCPKeepsNeedingATaskThatWasNeverBound(t *testing.T) {
	const note = noteInput + `,"request_id":"note"`
	for name, meetTheDemand := range map[string]func(*mcpHost){
		"by a write":   func(h *mcpHost) { h.call(mcpInvoke, note, "error.code", "task_required") },
		"by an answer": func(h *mcpHost) { h.call(mcpFinish, `"content":"Done."`, "recorded", "true") },
	} {
		t.Run(name, func(t *testing.T) {
			o := newHarness(t)
			running := o.serveMCP("--connection shop")
			members := filepath.Join(t.TempDir(), "members.json")
			o.check(os.WriteFile(members, []byte(o.exits(0, "task", "members", "--conversation", "mcp/1/shop").Raw), 0o600))
			o.exits(0, "sandbox", "task", "create", "--members", members, "--tools", "order_note_add", "--max-writes", "0")
			meetTheDemand(running)
			o.logIn("alice", "login", "shop")
			running.call(mcpInvoke, note, "error.code", "task_unverified")
			o.serveMCP("--connection shop").call(mcpInvoke, note, "error.code", "task_unverified")
			o.wantEffects(0)
		})
	}
}

func TestMCPDoesNotPassOnAnotherPersonsCalls(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop")
	note := invocationIn(h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed"))
	h.quit()
	o.exits(0, "connection", "logout", "shop")
	o.logIn("bob", "login", "shop")
	h = o.serveMCP("--connection shop")
	h.call(mcpResume, note, "error.code", "invocation_binding_unavailable")
	// Request ids follow the person, so this one is new.
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed", "replayed", "")
	o.want(o.exits(0, "sandbox", "state"), "effects.#.account", `["alice","bob"]`)
}

func TestMCPGuardsAWriteLeftOpenInAnEarlierConversation(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop")
	o.exits(0, "sandbox", "fault", "reconcile")
	h.call(mcpInvoke, noteInput+`,"request_id":"first"`, "state", "reconciliation_required")
	h.quit()
	o.exits(0, "conversation", "abandon", "mcp/1/shop")
	o.serveMCP("--connection shop").call(mcpInvoke, noteInput+`,"request_id":"second"`, "error.code", "duplicate_write")
	o.wantEffects(1)
}

func TestMCPGuardsAWriteThatItResumedAfterARestart(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --wait 0s")
	refund := invocationIn(h.call(mcpInvoke, refundInput+`,"request_id":"first"`, "state", "awaiting_approval"))
	h.quit()
	o.exits(0, "sandbox", "approve", "--all")
	h = o.serveMCP("--connection shop --wait 0s")
	h.call(mcpResume, refund, "state", "executed")
	h.call(mcpInvoke, refundInput+`,"request_id":"second"`, "error.code", "duplicate_write")
}

func TestMCPConversationKeepsItsIDsFromAnotherPerson(t *testing.T) {
	o := newHarness(t)
	const flags = "--connection shop --conversation desk"
	h := o.serveMCP(flags)
	note := invocationIn(h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed"))
	h.quit()
	o.exits(0, "connection", "logout", "shop")
	o.logIn("bob", "login", "shop")
	h = o.serveMCP(flags)
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "error.code", "id_conflict", "ok", "false")
	h.call(mcpResume, note, "error.code", "invocation_binding_unavailable")
	o.wantEffects(1)
}

func TestMCPRequestIDsFollowThePersonAndNotTheName(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --wait 0s")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed")
	h.call(mcpInvoke, refundInput+`,"request_id":"refund"`, "state", "awaiting_approval")
	h.quit()
	o.logIn("alice", "login", "shop")
	o.logIn("alice", "add", "renamed", "--app", "shop", "--workspace", "orders")
	for _, name := range []string{"shop", "renamed", o.exits(0, "connection", "status", "shop").Get("key").Str} {
		h := o.serveMCP("--connection " + name)
		h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "replayed", "true")
		h.quit()
	}
	o.wantEffects(1)
}

func TestMCPServersThatComeAndGoLeaveAnothersGuardAlone(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --wait 0s")
	h.call(mcpInvoke, noteInput+`,"request_id":"first"`, "state", "executed")
	stillGuarded := func() { h.call(mcpInvoke, noteInput+`,"request_id":"second"`, "error.code", "duplicate_write") }
	comeAndGo := func() {
		busy := o.serveMCP("--connection shop")
		busy.call(mcpSearch, `"query":"order"`, "error", "")
		busy.quit()
	}

	o.serveMCP("--connection shop").quit()
	stillGuarded()
	comeAndGo()
	stillGuarded()

	// A logout ends the turn before it is refused.
	h.call(mcpInvoke, refundInput+`,"request_id":"refund"`, "state", "awaiting_approval")
	o.exits(10, "connection", "logout", "shop")
	stillGuarded()

	// A killed server's model goes on in the next one, though another ended the turn.
	other := o.serveMCP("--connection shop")
	other.call(mcpSearch, `"query":"order"`, "error", "")
	o.check(h.server.Process.Kill())
	_ = h.server.Wait()
	other.quit()
	h = o.serveMCP("--connection shop")
	stillGuarded()
	o.wantEffects(1)

	// Once the last server has left, the same write can be asked for again.
	h.quit()
	o.serveMCP("--connection shop").call(mcpInvoke, noteInput+`,"request_id":"second"`, "state", "executed")
}

func TestMCPStartsBesideADamagedConversationThatWasAbandoned(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed")
	h.quit()
	o.check(os.Truncate(filepath.Join(o.home, "conversations", digests.Of("mcp/1/shop"), "head"), 10))
	o.exits(9, "mcp", "--connection", "shop")
	o.exits(0, "conversation", "abandon", "mcp/1/shop", "--force")
	h = o.serveMCP("--connection shop")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "replayed", "true")
	h.call(mcpInvoke, `"tool":"order_get","arguments":{"order_id":"A-1001"}`, "data.notes", `["fragile"]`)
}
