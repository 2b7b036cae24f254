//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// action is a call that the scripted model wants to make.
type action struct {
	system          int
	tool, arguments string
}

// The task has two systems, one search for each, and two reads followed by two writes.
var (
	agentQueries = []string{"read an order and add a note", "read the stock level and adjust it"}
	agentPlan    = [][]action{
		{{0, "order_get", `{"order_id":"A-1001"}`}, {1, "stock_get", `{"sku":"MUG-1"}`}},
		{{0, "order_note_add", `{"order_id":"A-1001","note":"Mug replaced"}`}, {1, "stock_adjust", `{"sku":"MUG-1","delta":-1}`}},
	}
)

// agentTurn is what one turn of that task cost.
type agentTurn struct {
	*host
	refs []string
	// context is the bytes of the system prompt, the search replies and the longest tool list.
	requests, context int
	// added is the most bytes that a successful result had beside its payload.
	added int
}

func measureAgentLoop(b *bench) { b.measureAgentLoopOn(b.startHub()) }

func (b *bench) measureAgentLoopOn(hub *sandboxHub) {
	h := b.logIn(hub, "", 1, nil)
	h.keys = append(h.keys, h.step("", "connection", "add", "stock", "--app", "warehouse", "--workspace", "stock").Get("key").Str)
	searched, loaded := h.agentTurn(false), h.agentTurn(true)
	for _, r := range []struct {
		measure    string
		got, limit int
	}{
		{"bytes of system prompt, search replies and tool list", searched.context, 10_000},
		{"model requests", searched.requests, 4},
		{"model requests with `tools load`", loaded.requests, 3},
		{"bytes that `--reply` adds to a result", searched.added, 60},
	} {
		b.add(row{measure: "Two systems, four actions: " + r.measure, result: showCount(r.got), target: "≤ " + showCount(r.limit), met: r.got <= r.limit})
	}
}

// agentTurn plays a model that calls only listed tools, and searches for the others.
func (h *host) agentTurn(load bool) *agentTurn {
	t := &agentTurn{host: h.newConversation()}
	t.nextTurn()
	started := t.step("", "turn", "start", "--message", "Replace the broken mug of order A-1001")
	t.context = len(started.Get("system_prompt").Str)
	for _, workspace := range []string{"orders", "stock"} {
		t.refs = append(t.refs, started.Get(`directory.#(workspace=="`+workspace+`").authorization_ref`).Str)
	}
	for system := 0; load && system < len(t.refs); system++ {
		t.step("", "tools", "load", agentPlan[0][system].tool, agentPlan[1][system].tool, "--ref", t.refs[system])
	}
	longestList := 0
	for plan := agentPlan; len(plan) > 0; {
		if t.requests++; t.requests > 20 {
			failf("the model never had its tools listed")
		}
		tools := t.step("", "tools", "list", "--format", "openai").Get("tools")
		longestList = max(longestList, len(tools.Raw))
		if t.respond(plan[0], tools) {
			plan = plan[1:]
		}
	}
	t.requests, t.context = t.requests+1, t.context+longestList
	t.complete()
	return t
}

// respond makes the actions if all their tools are listed, and otherwise searches.
func (t *agentTurn) respond(actions []action, tools gjson.Result) (acted bool) {
	var names []string
	for _, a := range actions {
		name := tools.Get(`#(function.name%"bh_*_` + a.tool + `").function.name`).Str
		if names = append(names, name); name == "" {
			t.context += len(t.reply("search_business_capabilities", fmt.Sprintf(`{"query":%q,"authorization_ref":%q}`, agentQueries[a.system], t.refs[a.system])).Raw)
		}
	}
	if slices.Contains(names, "") {
		return false
	}
	for i, a := range actions {
		content := t.reply(names[i], a.arguments).Get("content").Str
		t.added = max(t.added, len(content)-len(gjson.Get(content, "result").Raw))
	}
	return true
}

func (t *agentTurn) reply(name, arguments string) gjson.Result {
	call := must(json.Marshal(map[string]any{"id": "call_" + uniqueID(), "function": map[string]string{"name": name, "arguments": arguments}}))
	reply := t.step("", "invoke", "--tool-call", t.file("call", string(call)), "--reply", "openai")
	return gjson.Parse(strings.TrimSpace(reply.Raw))
}
