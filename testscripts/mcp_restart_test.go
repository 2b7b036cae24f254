package testscripts

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMCPKeepsNeedingATaskAfterANewLogin(t *testing.T) {
	o := newOffice(t)
	const flags = "--connection shop --conversation desk"
	o.serveMCP(flags).quit()
	members := filepath.Join(t.TempDir(), "members.json")
	o.check(os.WriteFile(members, []byte(o.exits(0, "task", "members", "--conversation", "desk").Raw), 0o600))
	task := o.exits(0, "sandbox", "task", "create", "--members", members, "--tools", "order_note_add", "--max-writes", "0")
	o.exits(0, "task", "bind", task.Get("task_id").Str, "--conversation", "desk")
	o.logIn("alice", "login", "shop")
	o.serveMCP(flags).call(mcpInvoke, noteInput+`,"request_id":"note"`, "error.code", "task_unverified")
	o.wantEffects(0)
}

func TestMCPDoesNotPassOnAnotherPersonsCalls(t *testing.T) {
	o := newOffice(t)
	h := o.serveMCP("--connection shop")
	note := invocationIn(h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "state", "executed"))
	h.quit()
	o.exits(0, "connection", "logout", "shop")
	o.logIn("bob", "login", "shop")
	h = o.serveMCP("--connection shop")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "error.code", "id_conflict", "ok", "false")
	h.call(mcpResume, note, "error.code", "invocation_binding_unavailable")
}

func TestMCPGuardsAWriteLeftOpenInAnEarlierConversation(t *testing.T) {
	o := newOffice(t)
	h := o.serveMCP("--connection shop")
	o.exits(0, "sandbox", "fault", "reconcile")
	h.call(mcpInvoke, noteInput+`,"request_id":"first"`, "state", "reconciliation_required")
	h.quit()
	o.exits(0, "conversation", "abandon", "mcp/1/shop")
	o.serveMCP("--connection shop").call(mcpInvoke, noteInput+`,"request_id":"second"`, "error.code", "duplicate_write")
	o.wantEffects(1)
}

func TestMCPGuardsAWriteThatItResumedAfterARestart(t *testing.T) {
	o := newOffice(t)
	h := o.serveMCP("--connection shop --wait 0s")
	refund := invocationIn(h.call(mcpInvoke, refundInput+`,"request_id":"first"`, "state", "awaiting_approval"))
	h.quit()
	o.exits(0, "sandbox", "approve", "--all")
	h = o.serveMCP("--connection shop --wait 0s")
	h.call(mcpResume, refund, "state", "executed")
	h.call(mcpInvoke, refundInput+`,"request_id":"second"`, "error.code", "duplicate_write")
}
