package testscripts

import (
	"strings"
	"testing"
)

const noteArguments = `"order_id":"A-1001","note":"fragile"`

func (o *harness) changeShopTools(tools string) {
	o.exits(0, "sandbox", "set", `{"tools":{"apps":[{"id":"shop","workspaces":[{"route":"orders","tools":[`+tools+`]}]}]}}`)
}

func (h *mcpHost) wantListed(pairs ...string) {
	h.Helper()
	for i, listed := 0, h.tools(); i < len(pairs); i += 2 {
		if listed[pairs[i]] != pairs[i+1] {
			h.Fatalf("want %s to take %q in %v", pairs[i], pairs[i+1], listed)
		}
	}
}

func TestMCPReadToolRefusesAWrite(t *testing.T) {
	h := newHarness(t).serveMCP("--connection shop")
	h.call(mcpLookUp, orderInput, "data.order_id", "A-1001")
	h.call(mcpLookUp, noteInput, "error.code", "not_read_only", "state", "not_dispatched")
	h.call(mcpLookUp, noteInput+`,"request_id":"note"`, "error.code", "invalid_arguments")
	h.changeShopTools(`{"name":"order_get","readonly":false}`)
	h.call(mcpLookUp, orderInput, "error.code", "capability_changed")
	h.call(mcpLookUp, orderInput, "error.code", "not_read_only")
	h.quit()
	h.wantEffects(0)
	if len(h.listChanged) > 0 || h.session.InitializeResult().Capabilities.Tools.ListChanged {
		t.Error("the list changed")
	}
}

func TestMCPTypedTools(t *testing.T) {
	o := newHarness(t)
	o.exits(3, "mcp", "--connection", "shop", "--tools", "order_[")
	o.exits(3, "mcp", "--connection", "shop", "--tools", "")
	h := o.serveMCP("--connection shop --wait 0s --tools order_get,order_note_*,stock_*")
	h.wantListed("order_get", "order_id", "order_note_add", "note order_id request_id", "order_refund", "", "stock_adjust", "")
	o.want(o.exits(0, "sandbox", "state"), "runs.#", "0")

	h.call("order_get", `"order_id":"A-1001"`, "data.order_id", "A-1001")
	h.call("order_note_add", noteArguments, "error.code", "call_id_required")
	h.call("order_note_add", noteArguments+`,"request_id":"note"`, "state", "executed")
	h.call(mcpInvoke, noteInput+`,"request_id":"note"`, "replayed", "true")
	h.call("order_note_add", noteArguments+`,"request_id":"again"`, "error.code", "duplicate_write")

	// Whatever else a model adds is an argument of that tool, for the Hub to judge.
	for _, extra := range []string{`"tool":"order_refund"`, `"allow_duplicate":true`, `"connection":"depot"`, `"arguments":{}`, `"authorization_ref":"x"`} {
		h.call("order_note_add", noteArguments+`,"request_id":"extra",`+extra, "tool", "order_note_add", "error.code", "rejected_before_dispatch")
	}
	h.call("order_note_add", noteArguments+`,"request_id":"a","request_id":"b"`, "error.code", "invalid_arguments")
	o.wantEffects(1)
}

func TestMCPTypedToolsFollowTheCatalog(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop --tools order_*,ticket_open,invoke_*")
	h.call("order_get", `"order_id":"A-1001"`, "ok", "true")
	o.changeShopTools(`{"name":"order_refund","remove":true},{"name":"invoke_business_tool","readonly":true},` +
		`{"name":"ticket_open","input_schema":{"type":"object","properties":{"request_id":{"type":"string"}},"required":["request_id"]}}`)
	h.call("order_get", `"order_id":"A-1001"`, "ok", "true")
	for <-h.listChanged; h.tools()["order_refund"] != ""; {
		<-h.listChanged
	}
	h.wantListed("ticket_open", "bailinghub_arguments request_id", mcpInvoke, "arguments request_id tool")
	h.call("ticket_open", `"bailinghub_arguments":{"request_id":"theirs"},"request_id":"ours"`, "state", "executed")
	o.want(o.exits(0, "sandbox", "state"), "effects.#.arguments.request_id", `["theirs"]`)

	// A tool that is listed as a read cannot write, though the catalog has since changed.
	o.changeShopTools(`{"name":"order_get","readonly":false}`)
	h.call("order_get", `"order_id":"A-1001","request_id":"write"`, "state", "not_dispatched")
	o.wantEffects(1)
}

func TestMCPTypedToolsAcrossSystems(t *testing.T) {
	o := newHarness(t)
	o.changeShopTools(`{"name":"stock_get","readonly":true}`)
	h := o.serveMCP("--connection shop --connection depot --conversation desk --tools stock_*")
	h.wantListed("stock_adjust", "authorization_ref delta request_id sku", "stock_get", "")
	const adjust = `"sku":"MUG-1","delta":-2,"request_id":"r"`
	h.call(mcpStart, `"user_input":"Two mugs broke in the order of a customer."`, "recorded", "true")
	h.call("stock_adjust", adjust, "error.code", "authorization_ref_required")
	h.call("stock_adjust", adjust+o.refOf("bob"), "data.on_hand", "40")
	o.want(o.exits(0, "sandbox", "state"), "runs.#.[account,user_input]", `[["bob","stock_adjust"]]`)
	h.call("stock_adjust", strings.Replace(adjust, `"r"`, `"s"`, 1)+o.refOf("alice"), "error.code", "tool_not_found")
	o.wantEffects(1)
}

// refOf is the argument that names a member of the conversation desk.
func (o *harness) refOf(label string) string {
	return `,"authorization_ref":` + o.exits(0, "scope", "show", "--conversation", "desk").Get(`authorizations.#(label=="`+label+`").authorization_ref`).Raw
}
