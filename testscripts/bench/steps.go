//go:build unix

package main

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"bailinghub/core/sandbox"
)

func measureCommands(b *bench) {
	hub := b.startHub()
	h, managed := b.newHost(hub, members(1), 1, nil), b.newHost(hub, members(1), 1, nil)
	b.interleave(b.runs, h.curl(curlGET), managed.taskSteps, func() {
		h.turnSteps()
		h.homeSteps()
		h.listings()
	})
	for _, n := range b.steps(h.setting) {
		b.row(n, curlGET, anyStep)
	}
	for _, n := range []int{8, 64} {
		many, alone := b.newHost(hub, members(n), n, nil), h.named("alone beside "+members(n))
		b.interleave(b.runs/10, many.turnSteps, alone.turnSteps)
		b.compare(many.setting, alone.setting, anyStep)
	}
}

// turnSteps is one turn with everything that a host can do in it.
func (h *host) turnSteps() {
	h.start()
	h.step("turn message", "turn", "message", "--id", "aside", "--role", "assistant", "--message", "Checking the order.")
	h.step("archive sync", "archive", "sync")
	h.step("turn show", "turn", "show")
	h.step("tools search", "tools", "search", "refund an order", "--ref", h.ref)
	h.step("tools list", "tools", "list", "--format", "openai")
	h.step("tools show", "tools", "show", "order_refund")
	written := h.write("invoke (write)").Get("invocation_id").Str
	h.write("invoke (repeated)")
	h.step("invoke (read)", "invoke", "order_get", "order_id=A-1001", "--ref", h.ref)
	input := object{"order_id": "A-1001", "note": "Emailed"}
	if len(h.keys) > 1 {
		input = object{"authorization_ref": h.ref, "arguments": input}
	}
	call := must(json.Marshal(object{"type": "tool_use", "id": "toolu_1", "name": "order_note_add", "input": input}))
	h.step("invoke --tool-call", "invoke", "--tool-call", h.file("call.json", string(call)))
	refund := h.stepExits(pending, "invoke (needs approval)", "invoke", "order_refund", "order_id=A-1001", "amount=0.01", "--ref", h.ref, "--call-id", "refund").Get("invocation_id").Str
	h.step("invocation list --state open", "invocation", "list", "--state", "open")
	must(h.hub.Decide(h.ctx, refund, true))
	h.step("invocation resume", "invocation", "resume", refund)
	h.step("invocation inspect", "invocation", "inspect", written)
	document := h.step("knowledge search", "knowledge", "search", "returns", "--ref", h.ref).Get("hints.0.ref").Str
	h.step("knowledge read", "knowledge", "read", document, "--ref", h.ref)
	h.upload()
	h.complete()
	h.step("archive status", "archive", "status")
	h.step("sync (idle)", "sync")
	h.strandTurn()
	h.step("sync", "sync")
	h.step("scope show", "scope", "show")
	h.step("scope restore", "scope", "restore")
}

func (h *host) upload() {
	h.step("artifact upload", "artifact", "upload", h.file("small.png", png(4<<10)), "--id", uniqueID(), "--ref", h.ref)
}

// homeSteps is what a host does outside a running conversation.
func (h *host) homeSteps() {
	h.step("connection add (repeated)", "connection", "add", member(0))
	h.step("connection list", "connection", "list")
	h.step("connection status", "connection", "status", member(0))
	first := h.newConversation()
	first.nextTurn()
	first.step("turn start (first)", "turn", "start", "--message", question)
	first.step("turn complete (first)", "turn", "complete", "--message", answer)
	first.step("archive export", "archive", "export")
	chat := uniqueID()
	h.step("scope none", "scope", "none", "--lock", "--conversation", chat)
	h.step("turn start (chat)", "turn", "start", "--message", question, "--conversation", chat)
	h.step("call", "call", "order_note_add", "order_id=A-1001", "note=Nightly check", "--connection", member(0), "--id", uniqueID())
	h.step("job wait (finished)", "job", "wait", h.finishedJob())
	first.strandTurn()
	h.step("status", "status")
	h.step("sync --all", "sync", "--all")
}

// listings cost what they list, so they are not held to a fresh home's time.
func (h *host) listings() {
	h.step("job list", "job", "list")
	h.step("conversation list", "conversation", "list")
	h.step("connection workspaces", "connection", "workspaces", member(0))
	h.step("version", "version")
}

// taskSteps needs a login of its own, which stays under task control.
func (h *host) taskSteps() {
	managed := h.untimed().newConversation().named(h.setting)
	var task sandbox.TaskRequest
	check(json.Unmarshal([]byte(managed.step("task members", "task", "members").Raw), &task))
	task.Members[0].AllowedTools = []string{"order_note_add"}
	managed.step("task bind", "task", "bind", must(h.hub.CreateTask(h.ctx, task)).TaskID)
	managed.nextTurn()
	managed.step("turn start (task)", "turn", "start", "--message", question)
	managed.write("invoke (task)")
	managed.step("task show", "task", "show")
	managed.untimed().complete()
}

func measureOld(b *bench) {
	turns, conversations := 3000/b.shrink, 10000/b.shrink
	// One sandbox serves all three, so that its own growth slows them alike.
	hub := b.startHub()
	fresh := b.newHost(hub, "fresh", 1, nil)
	long := b.newHost(hub, fmt.Sprintf("after %d turns", turns), 1, nil)
	crowded := b.newHost(hub, fmt.Sprintf("among %d conversations", conversations), 1, nil)
	inParallel(1+conversations, func(i int) {
		if i > 0 {
			crowded.hasty().newConversation().turn()
			return
		}
		for range turns {
			long.hasty().turn()
		}
	})
	b.interleave(b.runs, fresh.turnSteps, long.turnSteps, crowded.turnSteps, fresh.homeSteps, crowded.homeSteps)
	b.compare(long.setting, fresh.setting, target{ratio: 1.2, memory: stepMemory, amortised: true})
	b.compare(crowded.setting, fresh.setting, target{ratio: 1.2, memory: stepMemory})
}
