package sandbox

import (
	"math"
	"slices"
)

const (
	maxArchiveEvents  = 20000
	maxArchiveContent = 16 * mebibyte
	maxBatchEvents    = 50
	maxBatchContent   = 262144
)

// Event is an entry of an archive, in its wire form.
type Event struct {
	EventID         string `json:"event_id"`
	Sequence        int    `json:"sequence"`
	ClientTurnID    string `json:"client_turn_id"`
	Kind            string `json:"kind"`
	Content         string `json:"content,omitempty"`
	RunID           string `json:"run_id,omitempty"`
	MemberSessionID string `json:"member_session_id,omitempty"`
	Status          string `json:"status,omitempty"`
}

// tip is what the next event of an archive is checked against.
type tip struct {
	running, status string
	messages, bytes int
}

func readEvent(batch fields, value any) Event {
	values, _ := value.(object)
	e := Event{Kind: stringAt(values, "kind")}
	open := func(extra ...string) fields {
		f := batch.nested("an event", value, append(extra, "event_id", "sequence", "client_turn_id", "kind")...)
		e.EventID, e.Sequence, e.ClientTurnID = f.text("event_id", isID), f.integer("sequence", 1, math.MaxInt32), f.text("client_turn_id", isID)
		return f
	}
	switch e.Kind {
	case "turn_start":
		open()
	case "user_message", "assistant_message":
		e.Content = open("content").text("content", filledText(64000))
	case "run_link":
		f := open("run_id", "member_session_id")
		e.RunID, e.MemberSessionID = f.uuid("run_id"), f.uuid("member_session_id")
	case "turn_end":
		e.Status = open("status").text("status", isEndStatus)
	default:
		batch.check("kind", false)
	}
	return e
}

func readBatch(x *exchange) ([]Event, error) {
	f := readFields(x.body, "events")
	f.check("conversation_id", isUUID(x.id))
	events := mapped(f.array("events", 1, maxBatchEvents), func(value any) Event { return readEvent(f, value) })
	size, seen := 0, map[string]bool{}
	for i, e := range events {
		f.require(!seen[e.EventID] && e.Sequence == events[0].Sequence+i, "a batch needs distinct event ids and consecutive sequence numbers")
		seen[e.EventID] = true
		size += len(e.Content)
	}
	if f.failed() {
		return nil, f.err()
	}
	if size > maxBatchContent || events[len(events)-1].Sequence > maxArchiveEvents {
		return nil, archiveLimit()
	}
	return events, nil
}

func (h *Hub) appendEvents(x *exchange) (any, error) {
	events, err := readBatch(x)
	if err != nil {
		return nil, err
	}
	a := h.archives.get(x.id)
	if a == nil || a.writer.SessionID != x.session.id {
		return nil, archiveNotFound()
	}
	if a.state() != "ready" {
		return nil, conflict("conversation_audit_not_ready", "not every member has confirmed")
	}
	if err := h.checkArchiveMembers(a.members...); err != nil {
		return nil, err
	}
	// A batch is all or nothing, so its new events are staged until the last one has passed.
	b := batch{archive: a, tip: a.tip}
	for _, e := range events {
		if err := h.stage(&b, e); err != nil {
			return nil, err
		}
	}
	for _, e := range b.staged {
		a.events = append(a.events, e)
		a.eventIDs[e.EventID], a.turns[e.ClientTurnID] = e.Sequence, true
		if e.Kind == "run_link" {
			h.runs.get(e.RunID).linked = true
		}
	}
	a.tip, a.updated = b.tip, h.now()
	return object{"schema": schema("agent-conversation-audit-ack"), "conversation_id": a.id, "last_sequence": len(a.events)}, nil
}

type batch struct {
	archive *archive
	tip     tip
	staged  []Event
}

func (h *Hub) stage(b *batch, e Event) error {
	a := b.archive
	if e.Sequence <= len(a.events) && a.events[e.Sequence-1] == e {
		return nil
	}
	if a.eventIDs[e.EventID] != 0 || e.Sequence != len(a.events)+len(b.staged)+1 {
		return archiveConflict()
	}
	b.tip.bytes += len(e.Content)
	if b.tip.bytes > maxArchiveContent {
		return archiveLimit()
	}
	started := a.turns[e.ClientTurnID] || slices.ContainsFunc(b.staged, func(other Event) bool { return other.ClientTurnID == e.ClientTurnID })
	accepted := b.tip.running == e.ClientTurnID
	switch e.Kind {
	case "turn_start":
		accepted = b.tip.running == "" && !started
		b.tip.running, b.tip.status = e.ClientTurnID, "running"
	case "turn_end":
		b.tip.running, b.tip.status = "", e.Status
	case "run_link":
		accepted = started && h.linkable(b, e)
	default:
		b.tip.messages++
	}
	if !accepted {
		return archiveConflict()
	}
	b.staged = append(b.staged, e)
	return nil
}

func (h *Hub) linkable(b *batch, e Event) bool {
	r, m := h.runs.get(e.RunID), b.archive.member(e.MemberSessionID)
	return r != nil && m != nil && r.session.id == m.SessionID && r.Workspace == m.Route &&
		r.ClientConversationID == b.archive.conversation && r.ClientTurnID == e.ClientTurnID &&
		!r.linked && !slices.ContainsFunc(b.staged, func(other Event) bool { return other.RunID == e.RunID })
}
