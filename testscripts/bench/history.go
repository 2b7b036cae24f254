//go:build unix

package main

import (
	"github.com/go-json-experiment/json"
)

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
	h.leaveTurnUndelivered()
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
	h.callWrite()
	h.step("job wait (finished)", "job", "wait", h.finishedJob())
	first.leaveTurnUndelivered()
	h.step("status", "status")
	h.step("sync --all", "sync", "--all")
}

func measureOldHomes(b *bench) {
	turns, conversations := b.size(3000), b.size(10000)
	// One sandbox serves all three, so that its own growth slows them alike.
	hub := b.startHub()
	fresh, long, crowded := b.newHost(hub, freshHome, 1), b.newHost(hub, "long", 1), b.newHost(hub, "crowded", 1)
	inParallel(1+conversations, func(i int) {
		if i > 0 {
			crowded.untimed().newConversation().turn()
			return
		}
		for range turns {
			long.untimed().turn()
		}
	})
	b.interleave(b.runs, fresh.turnSteps, long.turnSteps, crowded.turnSteps, fresh.homeSteps, crowded.homeSteps)
	// A cost that is paid on every tenth step never shows in a median.
	b.addWorst("After "+showCount(turns)+" turns, in means", long.setting, freshHome, mean, flat)
	b.addWorst("Among "+showCount(conversations)+" conversations", crowded.setting, freshHome, median, flat)
	b.addMemory("any step in those homes", stepMemory, b.in(long.setting, crowded.setting)...)
}
