package campaign

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"bailinghub/core/sandbox"
	"bailinghub/testscripts/disk"
)

// audit ends all trouble, does what an operator and a retrying host would, and
// compares what they were told with what the Hub has.
func (h *harness) audit() {
	h.note("-- healing")
	must(h.control.ClearFaults(context.Background()))
	h.deliverDelayed()
	h.auditJournal()
	h.run(line("scope", "restore", "--all"))
	if len(h.calls) > 0 {
		h.decide(true)
		h.run(resumeAll())
		for _, c := range h.calls {
			h.run(c.command())
		}
		h.auditJournal()
		h.auditLateOutcomes()
	}
	h.stopServers()
	// Late text waits for the running turn.
	if h.run(syncAll()).exit == 8 || h.hubRestored {
		for _, c := range h.chats {
			if open := must(c.Read(context.Background())).Head.Turn; open != nil {
				h.run(c.line("turn", "complete", "--status", "cancelled", "--turn", open.ID))
			}
		}
		h.run(syncAll())
	}
	if h.hubRestored {
		// Only this shows the client that the Hub lacks the text of an idle conversation.
		h.run(prune())
		h.run(syncAll())
	}
	h.auditLogins()
	h.auditEffects()
	for _, c := range h.chats {
		h.auditText(c)
	}
	h.auditFiles()
}

// auditJournal wants every write that happened to be known as done or as open.
func (h *harness) auditJournal() {
	if len(h.calls) == 0 {
		return
	}
	unlisted := map[string]bool{}
	for _, effect := range h.hub.State().Effects {
		unlisted[effect.InvocationID] = true
	}
	for _, listed := range h.run(line("invocation", "list", "--all")).get("invocations").Array() {
		id, state := listed.Get("invocation_id").Str, listed.Get("state").Str
		h.require(state != "executed" || unlisted[id], executedIsTrue, "the journal says that %s was executed", id)
		if state == "executed" || listed.Get("open").Bool() || listed.Get("settled").Str == "applied" {
			delete(unlisted, id)
		}
	}
	h.require(len(unlisted) == 0, noLostWrite, "these ran, and the journal has them as neither done nor open: %v", slices.Sorted(maps.Keys(unlisted)))
}

func (h *harness) auditLogins() {
	for _, session := range h.hub.State().Sessions {
		figures.add("token refreshes", session.Refreshes)
		h.require(session.State == "active" || h.excused(session.SessionID), loginKept, "%s's Session is %s", session.Account, session.State)
	}
	for p, key := range maps.Clone(h.newestLogin) {
		h.checkName(p, key)
	}
	for p, key := range h.keys {
		if !h.gone(p) {
			h.require(h.run(line("connection", "status", key)).exit == 0, loginKept, "%s's login no longer works", p.account)
		}
	}
}

func (h *harness) auditEffects() {
	state, seen := h.hub.State(), map[any]bool{}
	figures.add("business writes", len(state.Effects))
	for _, effect := range state.Effects {
		ticket := effect.Arguments["ticket"]
		h.require(!seen[ticket], atMostOnce, "%s ran twice", ticket)
		seen[ticket] = true
		h.require(slices.ContainsFunc(h.calls, func(c *call) bool {
			return c.ticket == ticket && len(effect.Arguments) == 1 && c.tool == effect.Tool && c.as.account == effect.Account
		}), rightMember, "nobody asked for %+v", effect)
	}
	for _, c := range h.calls {
		h.require(!c.notSent || h.effectsOf(c) == 0, notSentIsTrue, "%s ran after the host was told that it had not", c.id)
	}
	for _, job := range state.Jobs {
		h.require(!seen[job.Input], atMostOnce, "%s made two jobs", job.Input)
		seen[job.Input] = true
	}
	h.require(!h.imageAccepted || len(state.Artifacts) > 0, executedIsTrue, "the Hub does not have the image")
	published := map[string]bool{}
	for _, image := range state.Artifacts {
		by := image.Account + " in " + image.ClientConversationID
		h.require(!published[by], atMostOnce, "the image was published twice by %s", by)
		published[by] = true
	}
}

func (h *harness) auditText(c *chat) {
	state := h.hub.State()
	var events []sandbox.Event
	for _, archive := range state.Archives {
		if archive.ClientConversationID == c.HubID() {
			h.require(events == nil, textKept, "%s has two archives", c.ID)
			events = append([]sandbox.Event{}, archive.Events...)
		}
	}
	var archived, saved []string
	for _, event := range events {
		if event.Content != "" {
			archived = append(archived, event.Content)
			h.require(slices.ContainsFunc(c.messages, func(m *message) bool {
				// Text that its turn did not accept may have become a turn of its own.
				return m.content == event.Content && m.kind == event.Kind && (m.accepted == 0 || c.HubTurnID(m.turn) == event.ClientTurnID)
			}), textKept, "nobody said %+v", event)
		}
	}
	export := h.run(c.line("archive", "export"))
	gjson.ForEachLine(string(export.stdout), func(event gjson.Result) bool {
		if content := event.Get("content").Str; content != "" {
			saved = append(saved, content)
		}
		return true
	})
	if export.exit != 0 {
		// What was pruned must be on the Hub.
		saved = archived
	}
	figures.add("messages archived", len(archived))
	figures.add("messages kept locally and reported as stranded", len(saved)-len(archived))
	h.require(len(archived) <= len(saved) && slices.Equal(archived, saved[:len(archived)]), textKept, "%s has saved %q, and the Hub has %q", c.ID, saved, archived)
	h.auditOrder(c, saved)

	status := h.run(c.line("archive", "status")).get("sync_state").Str
	stranded := status == "abandoned" || status == "blocked" && slices.ContainsFunc(c.members, h.gone) || status == "unsupported" && h.cannotArchive(c)
	h.require(stranded || len(archived) == len(saved) && (status == "synced" || status == "inactive"), textKept,
		"%s has delivered %d of %d messages, and says %q", c.ID, len(archived), len(saved), status)
	h.auditRuns(c, state.Runs, events, stranded || slices.ContainsFunc(c.members, h.gone))
}

// cannotArchive reports a scope across systems on a Core that has no archive for one.
func (h *harness) cannotArchive(c *chat) bool { return c.crossSystem() && h.core == sandbox.CoreOld }

func (h *harness) auditOrder(c *chat, saved []string) {
	h.require(len(slices.Compact(slices.Sorted(slices.Values(saved)))) == len(saved), textKept, "%s has a message twice: %q", c.ID, saved)
	for _, m := range c.messages {
		h.require(!m.late || slices.Contains(saved, m.content), textKept, "%q came late and is gone", m.content)
		if m.accepted == 0 {
			continue
		}
		at := slices.Index(saved, m.content)
		h.require(at >= 0, textKept, "%q was accepted and is gone", m.content)
		for _, later := range c.messages {
			h.require(later.offered < m.accepted || !slices.Contains(saved[:max(at, 0)], later.content), textKept, "%q comes before %q", later.content, m.content)
		}
	}
}

// auditRuns wants each known run of an ended turn completed, and no run to
// have heard what was meant for the whole group.
func (h *harness) auditRuns(c *chat, runs []sandbox.Run, events []sandbox.Event, stranded bool) {
	for _, r := range runs {
		if r.ClientConversationID != c.HubID() {
			continue
		}
		linked := slices.ContainsFunc(events, func(e sandbox.Event) bool { return e.RunID == r.RunID })
		ended := slices.ContainsFunc(events, func(e sandbox.Event) bool { return e.Kind == "turn_end" && e.ClientTurnID == r.ClientTurnID })
		completed := r.Status != "running" || slices.Contains(h.completedRuns, r.RunID)
		h.require(stranded || !linked || !ended || completed, textKept, "%s's run in an ended turn of %s was never completed", r.Account, c.ID)
		for _, m := range c.messages {
			overheard := len(c.members) > 1 && strings.Contains(r.Content, m.content) || c.crossSystem() && strings.Contains(r.UserInput, m.content)
			h.require(!overheard, noLeak, "%s's run was given %q", r.Account, m.content)
		}
	}
}

// auditFiles reads a real home, with whatever killed processes left in it. In
// memory, each write was checked as it happened.
func (h *harness) auditFiles() {
	if h.home == "" {
		return
	}
	if h.database != "" {
		for key, data := range disk.Values(h.store) {
			h.checkStored(key, data)
		}
	}
	home := os.DirFS(h.home)
	must(0, fs.WalkDir(home, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			h.checkStored(name, must(fs.ReadFile(home, name)))
		}
		return err
	}))
}
