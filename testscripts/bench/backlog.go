//go:build unix

package main

import (
	"strings"
	"time"

	"bailinghub/core/fault"
	corehub "bailinghub/core/hub"
)

// leaveTurnUndelivered leaves a turn with a completion and an archive to deliver.
func (h *host) leaveTurnUndelivered() {
	untimed := h.untimed()
	untimed.start()
	untimed.offline().stepExits(pending, "", "turn", "complete", "--message", answer)
}

func (h *host) undeliveredConversation() *host {
	other := h.untimed().newConversation()
	other.leaveTurnUndelivered()
	return other.named(h.setting)
}

func measureSync(b *bench) {
	backlog := b.size(1000)
	h := b.newHost(b.startHub("--latency", "50ms"), "backlog", 1)
	// These take seconds, and need no warm-up.
	for range max(b.runs/20, 1) {
		singles := make([]*host, min(backlog, 20))
		inParallel(len(singles), func(i int) { singles[i] = h.undeliveredConversation() })
		for _, single := range singles {
			single.step("sync", "sync")
		}
		inParallel(backlog, func(int) { h.undeliveredConversation() })
		if delivered := h.step("sync --all", "sync", "--all").Get("conversations.#(delivered==true)#|#").Int(); delivered < int64(backlog) {
			failf("sync --all delivered %d of %d conversations", delivered, backlog)
		}
	}
	all, count := b.of("sync --all", h.setting), showCount(backlog)
	b.addRatio("`sync --all` of "+count+" conversations, 50 ms a request", median(all), count+" times one `sync`", median(b.of("sync", h.setting))*time.Duration(backlog), 0.1)
	b.addMemory("that `sync --all`", largeMemory, all)
}

func measureFullArchive(b *bench) {
	h := b.newHost(b.startHub(), "full archive", 1)
	for range max(b.runs/20, 1) {
		full := h.untimed().newConversation()
		full.offline().fillArchive()
		full = full.named(h.setting)
		full.step("archive export", "archive", "export")
		full.step("archive export --format markdown", "archive", "export", "--format", "markdown")
		full.step("archive sync", "archive", "sync")
	}
	b.addMemory("exporting or syncing a full archive", largeMemory, b.in(h.setting)...)
}

// fillArchive saves turns until the archive's quota refuses one.
func (h *host) fillArchive() {
	message := strings.Repeat("x", corehub.MaxMessageUnits)
	for {
		h.nextTurn()
		switch code, document := h.inProcess("turn", "start", "--message", message); {
		case document.Get("error.code").Str == fault.ArchiveFull.Name:
			return
		case code != unavailable:
			failf("an offline turn start exited %d: %s", code, document.Get("error"))
		}
		h.stepExits(pending, "", "turn", "complete", "--message", message)
	}
}
