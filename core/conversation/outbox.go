package conversation

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"bailinghub/core/hub"
	"bailinghub/core/text"
	"bailinghub/stores"
)

var segmentKind = stores.Kind[[]Event]{Schema: "bailinghub.events", Version: 2, Limit: 4 << 20, Upgrades: map[int]stores.Upgrade{1: stores.Unchanged}}

// Outbox is the state of the visible transcript. Events with text are in
// numbered segments, which never change once the head counts them.
type Outbox struct {
	ClientID string `json:"client_archive_id"`
	// HubID is set once the archive is created and every member has confirmed.
	HubID    string `json:"hub_id,omitempty"`
	Segments int    `json:"segments"`
	Events   int    `json:"events"`
	Bytes    int    `json:"bytes"`
	// Tail is the events after the last segment. None has text, and they join
	// the next segment.
	Tail   []Event `json:"tail,omitempty"`
	Cursor Cursor  `json:"cursor"`
	// Waiting is the asides that follow the running turn.
	Waiting []Waiting `json:"waiting,omitempty"`
	// LostLinks is sorted by sequence.
	LostLinks []LostLink `json:"lost_links,omitempty"`
	// Corrections counts the rewinds and lost links, so that an upload can tell
	// that one happened beside it.
	Corrections int `json:"corrections,omitzero"`
	// Refusal is why the Hub will not take the next events.
	Refusal *Refusal `json:"refusal,omitzero"`
	// LateTexts counts late messages that could not be saved, and
	// Missing those that the host's history had at the last comparison.
	LateTexts int `json:"late_texts,omitzero"`
	Missing   int `json:"missing,omitzero"`
}

// Cursor is how far the Hub has acknowledged.
type Cursor struct {
	Sequence int `json:"sequence"`
	// The first Segment segments lie wholly at or before Sequence.
	Segment int `json:"segment"`
}

// Refusal is a permanent answer from the Hub.
type Refusal struct {
	Unsupported bool   `json:"unsupported,omitzero"`
	Cause       string `json:"cause"`
}

// Pending counts the events that the Hub has not acknowledged.
func (o Outbox) Pending() int {
	pending := o.Unsent()
	for _, waiting := range o.Waiting {
		pending += waiting.Events
	}
	return pending
}

// Unsent counts the pending events that can be sent now.
func (o Outbox) Unsent() int { return o.Events - o.Cursor.Sequence }

// Event is one entry of the transcript.
type Event struct {
	Sequence int       `json:"sequence"`
	Turn     string    `json:"turn"`
	Kind     string    `json:"kind"`
	At       time.Time `json:"at"`
	Content  string    `json:"content,omitempty"`
	// Digest is on the first part of a message, and covers all of it as given.
	Digest string `json:"digest,omitempty"`
	// Padded means that Content ends in a mark of ours, without which the Hub
	// would refuse this part as blank.
	Padded bool   `json:"padded,omitzero"`
	Ref    string `json:"ref,omitempty"`
	RunID  string `json:"run_id,omitempty"`
	Status string `json:"status,omitempty"`
	// Aside is set on the events of an aside, whose Turn is the one that it is about.
	Aside string `json:"aside,omitempty"`

	// Resume is the cursor to save once this event is acknowledged.
	Resume Cursor `json:"-"`
}

const padding = "␠"

// Text is the content without padding.
func (e Event) Text() string {
	if e.Padded {
		return strings.TrimSuffix(e.Content, padding)
	}
	return e.Content
}

// MessageDigest identifies a message across the ways in which files and
// histories store it: line endings and surrounding space do not count.
func (h *Head) MessageDigest(kind, content string) string {
	return h.Digest(kind, strings.ReplaceAll(text.Trim(content), "\r\n", "\n"))
}

func (tx *Tx) appendEvents(events ...Event) {
	outbox := &tx.Head.Outbox
	for _, event := range events {
		outbox.Events++
		outbox.Bytes += len(event.Content)
		event.Sequence, event.At = outbox.Events, cmp.Or(event.At, now())
		outbox.Tail, tx.changed = append(outbox.Tail, event), true
		if event.Content != "" {
			outbox.Segments++
			writePart(tx, segmentKind, segmentName(outbox.Segments), outbox.Tail)
			outbox.Tail = nil
		}
	}
}

func (tx *Tx) appendMessage(turn, kind, content string) {
	for _, event := range tx.Head.messageEvents(kind, content) {
		event.Turn = turn
		tx.appendEvents(event)
	}
}

// messageEvents makes text acceptable to the Hub before it takes a sequence
// number, since one refused event would stall the archive for good.
func (h *Head) messageEvents(kind, content string) (events []Event) {
	if text.Blank(content) {
		return nil
	}
	digest := h.MessageDigest(kind, content)
	for rest := text.ShowControls(content); rest != ""; digest = "" {
		event := Event{Kind: kind, Digest: digest}
		event.Content, event.Padded, rest = nextPart(rest)
		events = append(events, event)
	}
	return events
}

func nextPart(message string) (part string, padded bool, rest string) {
	part, rest = text.Cut(message, hub.MaxMessageUnits)
	if text.Blank(part) {
		part, rest = text.Cut(message, hub.MaxMessageUnits-1)
		return part + padding, true, rest
	}
	if next, _ := text.Cut(rest, hub.MaxMessageUnits); next != "" && text.Blank(next) {
		// Leave the next part one visible character, if this one can spare it.
		visible := strings.TrimRightFunc(part, func(r rune) bool { return text.Blank(string(r)) })
		_, size := utf8.DecodeLastRuneInString(visible)
		if at := len(visible) - size; !text.Blank(message[:at]) {
			return message[:at], false, message[at:]
		}
	}
	return part, false, rest
}

func segmentName(n int) string { return fmt.Sprintf("outbox/%08d", n) }

// Events reads the transcript after a cursor, one segment at a time.
func (s *State) Events(after Cursor) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		outbox, next := s.Head.Outbox, after.Sequence+1
		for n := after.Segment + 1; n <= outbox.Segments+1 && !s.Head.Pruned; n++ {
			events, err := outbox.Tail, error(nil)
			if n <= outbox.Segments {
				events, err = readPart(s, segmentKind, segmentName(n))
			}
			if err == nil && len(events) > 0 && events[0].Sequence > next {
				err = stores.Corrupt(s.key(segmentName(n)), "event %d is missing", next)
			}
			if err != nil {
				yield(Event{}, err)
				return
			}
			for i, event := range events {
				if event.Sequence < next {
					continue
				}
				event.Resume, next = Cursor{event.Sequence, n - 1}, next+1
				if i == len(events)-1 && n <= outbox.Segments {
					event.Resume.Segment = n
				}
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

// OpeningMessage reads the user's message that began the open turn, as it is archived.
func (s *State) OpeningMessage() (string, error) {
	sequence := s.Head.Turn.FirstEvent + 1
	for n := s.Head.Outbox.Segments; n > 0; n-- {
		events, err := readPart(s, segmentKind, segmentName(n))
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(events, func(e Event) bool { return e.Sequence == sequence }); i >= 0 {
			return events[i].Text(), nil
		}
	}
	return "", stores.Corrupt(s.key("head"), "event %d is missing", sequence)
}

// CheckPendingEvents finds damage in the events that are still to be delivered.
func (s *State) CheckPendingEvents() (err error) {
	for n := s.Head.Outbox.Cursor.Segment + 1; n <= s.Head.Outbox.Segments && !s.Head.Pruned && err == nil; n++ {
		err = checkPart(s, segmentKind, segmentName(n))
	}
	return err
}

// Acknowledge records that the Hub holds the archive hubID up to the cursor.
func (tx *Tx) Acknowledge(hubID string, cursor Cursor) {
	outbox := &tx.Head.Outbox
	if cursor.Sequence > outbox.Cursor.Sequence {
		outbox.Cursor, outbox.Refusal, tx.changed = cursor, nil, true
	}
	if outbox.HubID == "" {
		outbox.HubID, tx.changed = hubID, true
	}
}

// RefuseEvents records a permanent refusal of the events after the cursor.
func (tx *Tx) RefuseEvents(refusal Refusal) {
	if outbox := &tx.Head.Outbox; outbox.Unsent() > 0 && (outbox.Refusal == nil || *outbox.Refusal != refusal) {
		outbox.Refusal, tx.changed = &refusal, true
	}
}

// RecordMissing keeps the result of comparing the host's history.
func (tx *Tx) RecordMissing(messages int) {
	if tx.Head.Outbox.Missing != messages {
		tx.Head.Outbox.Missing, tx.changed = messages, true
		tx.unindexClosedGap()
	}
}
