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
)

// audit ends all trouble, does what an operator and a retrying host would, and
// compares what they were told with what the Hub has.
func (w *world) audit() {
	w.note("-- healing")
	must(w.control.ClearFaults(context.Background()))
	w.deliverDelayed()
	w.auditJournal()
	w.run(line("scope", "restore", "--all"))
	if len(w.calls) > 0 {
		w.decide(true)
		w.run(resumeAll())
		for _, c := range w.calls {
			w.run(c.command())
		}
		w.auditJournal()
	}
	w.run(syncAll())
	w.auditLogins()
	w.auditEffects()
	for _, c := range w.chats {
		w.auditText(c)
	}
	w.auditFiles()
}

// auditJournal wants every write that happened to be known as done or as open.
func (w *world) auditJournal() {
	if len(w.calls) == 0 {
		return
	}
	unlisted := map[string]bool{}
	for _, effect := range w.hub.State().Effects {
		unlisted[effect.InvocationID] = true
	}
	for _, listed := range w.run(line("invocation", "list", "--all")).get("invocations").Array() {
		id, state := listed.Get("invocation_id").Str, listed.Get("state").Str
		w.require(state != "executed" || unlisted[id], executedIsTrue, "the journal says that %s was executed", id)
		if state == "executed" || listed.Get("open").Bool() || listed.Get("settled").Str == "applied" {
			delete(unlisted, id)
		}
	}
	w.require(len(unlisted) == 0, noLostWrite, "these ran, and the journal has them as neither done nor open: %v", slices.Sorted(maps.Keys(unlisted)))
}

func (w *world) auditLogins() {
	for _, session := range w.hub.State().Sessions {
		figures.add("token refreshes", session.Refreshes)
		w.require(session.State == "active" || w.excused(session.SessionID), loginKept, "%s's Session is %s", session.Account, session.State)
	}
	for p, key := range w.keys {
		if !w.gone(p) {
			w.require(w.run(line("connection", "status", key)).exit == 0, loginKept, "%s's login no longer works", p.account)
		}
	}
}

func (w *world) auditEffects() {
	state, seen := w.hub.State(), map[any]bool{}
	figures.add("business writes", len(state.Effects))
	for _, effect := range state.Effects {
		ticket := effect.Arguments["ticket"]
		w.require(!seen[ticket], atMostOnce, "%s ran twice", ticket)
		seen[ticket] = true
		w.require(slices.ContainsFunc(w.calls, func(c *call) bool {
			return c.ticket == ticket && len(effect.Arguments) == 1 && c.tool == effect.Tool && c.as.account == effect.Account
		}), rightMember, "nobody asked for %+v", effect)
	}
	for _, c := range w.calls {
		w.require(!c.notSent || w.effectsOf(c) == 0, notSentIsTrue, "%s ran after the host was told that it had not", c.id)
	}
	for _, job := range state.Jobs {
		w.require(!seen[job.Input], atMostOnce, "%s made two jobs", job.Input)
		seen[job.Input] = true
	}
	w.require(!w.imageAccepted || len(state.Artifacts) > 0, executedIsTrue, "the Hub does not have the image")
	published := map[string]bool{}
	for _, image := range state.Artifacts {
		by := image.Account + " in " + image.ClientConversationID
		w.require(!published[by], atMostOnce, "the image was published twice by %s", by)
		published[by] = true
	}
}

func (w *world) auditText(c *chat) {
	state := w.hub.State()
	var events []sandbox.Event
	for _, archive := range state.Archives {
		if archive.ClientConversationID == c.HubID() {
			w.require(events == nil, textKept, "%s has two archives", c.ID)
			events = append([]sandbox.Event{}, archive.Events...)
		}
	}
	var archived, saved []string
	for _, event := range events {
		if event.Content != "" {
			archived = append(archived, event.Content)
			w.require(slices.ContainsFunc(c.messages, func(m *message) bool {
				return m.content == event.Content && m.kind == event.Kind && c.HubTurnID(m.turn) == event.ClientTurnID
			}), textKept, "nobody said %+v", event)
		}
	}
	export := w.run(c.line("archive", "export"))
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
	w.require(len(archived) <= len(saved) && slices.Equal(archived, saved[:len(archived)]), textKept, "%s has saved %q, and the Hub has %q", c.ID, saved, archived)
	w.auditOrder(c, saved)

	status := w.run(c.line("archive", "status")).get("sync_state").Str
	stranded := status == "abandoned" || status == "blocked" && slices.ContainsFunc(c.members, w.gone) || status == "unsupported" && w.cannotArchive(c)
	w.require(stranded || len(archived) == len(saved) && (status == "synced" || status == "inactive"), textKept,
		"%s has delivered %d of %d messages, and says %q", c.ID, len(archived), len(saved), status)
	w.auditRuns(c, state.Runs, events, stranded || slices.ContainsFunc(c.members, w.gone))
}

// cannotArchive reports a scope across systems on a Core that has no archive for one.
func (w *world) cannotArchive(c *chat) bool { return c.crossSystem() && w.core == sandbox.CoreOld }

func (w *world) auditOrder(c *chat, saved []string) {
	w.require(len(slices.Compact(slices.Sorted(slices.Values(saved)))) == len(saved), textKept, "%s has a message twice: %q", c.ID, saved)
	for _, m := range c.messages {
		if m.accepted == 0 {
			continue
		}
		at := slices.Index(saved, m.content)
		w.require(at >= 0, textKept, "%q was accepted and is gone", m.content)
		for _, later := range c.messages {
			w.require(later.offered < m.accepted || !slices.Contains(saved[:max(at, 0)], later.content), textKept, "%q comes before %q", later.content, m.content)
		}
	}
}

// auditRuns wants each known run of an ended turn completed, and no run to
// have heard what was meant for the whole group.
func (w *world) auditRuns(c *chat, runs []sandbox.Run, events []sandbox.Event, stranded bool) {
	for _, r := range runs {
		if r.ClientConversationID != c.HubID() {
			continue
		}
		linked := slices.ContainsFunc(events, func(e sandbox.Event) bool { return e.RunID == r.RunID })
		ended := slices.ContainsFunc(events, func(e sandbox.Event) bool { return e.Kind == "turn_end" && e.ClientTurnID == r.ClientTurnID })
		w.require(stranded || !linked || !ended || r.Status != "running", textKept, "%s's run in an ended turn of %s was never completed", r.Account, c.ID)
		for _, m := range c.messages {
			overheard := len(c.members) > 1 && strings.Contains(r.Content, m.content) || c.crossSystem() && strings.Contains(r.UserInput, m.content)
			w.require(!overheard, noLeak, "%s's run was given %q", r.Account, m.content)
		}
	}
}

// auditFiles reads a real home, with whatever killed processes left in it. In
// memory, each write was checked as it happened.
func (w *world) auditFiles() {
	if w.home == "" {
		return
	}
	home := os.DirFS(w.home)
	must(0, fs.WalkDir(home, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			w.checkStored(name, must(fs.ReadFile(home, name)))
		}
		return err
	}))
}
