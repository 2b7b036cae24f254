//go:build unix

package main

import (
	"fmt"
	"strings"
	"time"

	"bailinghub/core/fault"
	corehub "bailinghub/core/hub"
)

// strandTurn leaves a turn with a completion and an archive to deliver.
func (h *host) strandTurn() {
	stranded := h.untimed()
	stranded.start()
	stranded.offline().stepExits(pending, "", "turn", "complete", "--message", answer)
}

func (h *host) strand() *host {
	stranded := h.hasty().newConversation()
	stranded.strandTurn()
	return stranded
}

func measureSync(b *bench) {
	backlog := max(1000/b.shrink, 1)
	alone := min(backlog, 20)
	h := b.newHost(b.startHub("--latency", "50ms"), fmt.Sprint(backlog, " conversations"), 1, nil)
	one, each := name{"sync", "1 conversation"}, name{"sync one at a time", h.setting}
	// These take seconds, and need no warm-up.
	for range max(b.runs/20, 1) {
		stranded := make([]*host, alone)
		inParallel(alone, func(i int) { stranded[i] = h.strand() })
		for _, conversation := range stranded {
			conversation.named(one.setting).step(one.step, "sync")
		}
		inParallel(backlog, func(int) { h.strand() })
		if delivered := h.step("sync --all", "sync", "--all").Get("conversations.#(delivered==true)#|#").Int(); delivered < int64(backlog) {
			failf("sync --all delivered %d of %d conversations", delivered, backlog)
		}
	}
	b.record(each, sample{elapsed: time.Duration(b.find(one).median() * float64(backlog) * float64(time.Millisecond))})
	b.row(one, name{}, anyStep)
	b.row(name{"sync --all", h.setting}, each, target{ratio: 0.1})
	b.note("One at a time is not run in full: it is %d times the median of the first row.", backlog)
}

func measureArchive(b *bench) {
	h := b.newHost(b.startHub(), "full archive", 1, nil)
	var exported int
	for range max(b.runs/20, 1) {
		full := h.untimed().newConversation()
		full.offline().fillArchive()
		full = full.named(h.setting)
		exported = len(full.timed(name{"archive export", h.setting}, 0, full.env, b.program("bailinghub"), "archive", "export"))
		full.step("archive export --format markdown", "archive", "export", "--format", "markdown")
		full.step("archive sync", "archive", "sync")
	}
	b.list(h.setting, target{memory: archiveMemory})
	b.note("Turns were saved offline until the archive's quota refused one. The export is %.1f MiB.", float64(exported)/mebibyte)
}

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
