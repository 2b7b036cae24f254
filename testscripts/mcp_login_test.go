package testscripts

import (
	"strings"
	"testing"
)

func TestMCPGoesOnAfterANewLogin(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --tools order_*")
	h.call(mcpInvoke, noteInput+`,"request_id":"first"`, "state", "executed")
	for range 2 {
		o.logIn("alice", "login", "shop")
		h.call(mcpLookUp, orderInput, "ok", "true")
		h.call(mcpInvoke, noteInput+`,"request_id":"first"`, "replayed", "true")
		h.call("order_note_add", noteArguments+`,"request_id":"second"`, "error.code", "duplicate_write")
	}
	o.exits(0, "sandbox", "revoke", "--account", "alice")
	if advice := h.call(mcpLookUp, orderInput, "ok", "false").Get("error.next_action").Str; strings.Contains(advice, "conversation") {
		t.Errorf("the advice is %q", advice)
	}
	o.logIn("alice", "login", "shop")
	h.call(mcpInvoke, noteInput+`,"request_id":"second"`, "error.code", "duplicate_write")
	h.call(mcpInvoke, strings.Replace(noteInput, "fragile", "later", 1)+`,"request_id":"later"`, "state", "executed")
	h.quit()
	o.wantEffects(2)
	o.serveMCP("--connection shop").call(mcpInvoke, noteInput+`,"request_id":"second"`, "state", "executed")
}

func TestMCPReplaysAndNamesNoConnectionWhenItsNewLoginIsUnusable(t *testing.T) {
	for name, spoil := range map[string][]string{"logged out": {"connection", "logout", "depot"}, "revoked": {"sandbox", "revoke", "--account", "bob"}} {
		t.Run(name, func(t *testing.T) {
			o := newHarness(t)
			h := o.serveMCP("--connection depot")
			h.call(mcpInvoke, stockInput+`,"request_id":"first"`, "state", "executed")
			o.logIn("bob", "login", "depot")
			o.exits(0, spoil...)
			h.call(mcpInvoke, stockInput+`,"request_id":"first"`, "state", "executed", "replayed", "true")
			h.call(mcpInvoke, stockInput+`,"request_id":"second"`, "error.code", "login_required")
			o.wantEffects(1)
		})
	}
}

func TestMCPGuardsAWriteThatItResumedUnderAnEarlierLogin(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --wait 0s")
	refund := invocationIn(h.call(mcpInvoke, refundInput+`,"request_id":"first"`, "state", "awaiting_approval"))
	h.quit()
	o.logIn("alice", "login", "shop")
	o.exits(0, "sandbox", "approve", "--all")
	h = o.serveMCP("--connection shop --wait 0s")
	h.call(mcpLookUp, orderInput, "earlier_calls.0.approval_status", "approved")
	h.call(mcpResume, refund, "state", "executed")
	h.call(mcpInvoke, refundInput+`,"request_id":"second"`, "error.code", "duplicate_write")
}

func TestMCPKeepsItsRefsAcrossANewLogin(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --connection depot --conversation desk")
	bob := o.refOf("bob")
	h.call(mcpSearch, `"query":"adjust stock"`+bob, "error", "")
	h.call(mcpInvoke, stockInput+bob+`,"request_id":"first"`, "state", "executed")
	o.logIn("bob", "login", "depot")
	h.call(mcpSearch, `"query":"adjust stock"`+bob, "error", "")
	h.call(mcpInvoke, stockInput+bob+`,"request_id":"first"`, "replayed", "true")
	h.call(mcpInvoke, stockInput+bob+`,"request_id":"second"`, "error.code", "duplicate_write")
	h.quit()
	o.exits(0, "status", "--check")
}

func TestMCPNeverMovesToAnotherPerson(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop")
	h.call(mcpLookUp, orderInput, "ok", "true")
	o.exits(0, "connection", "logout", "shop")
	o.logIn("bob", "login", "shop")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "error.code", "authorization_changed")
	o.wantEffects(0)
}
