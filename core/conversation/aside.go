package conversation

import (
	"iter"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
)

// An aside is visible text outside the running turn, such as an answer that
// came after its turn had ended. The Hub takes text only inside a turn, and its
// turns cannot nest. So an aside is a turn of its own, which is saved at once
// and takes its place in the transcript when no other is running.

// Waiting is an aside that has no sequence numbers yet.
type Waiting struct {
	Aside  string `json:"aside"`
	Events int    `json:"events"`
}

func asideName(aside string) string { return "outbox/aside-" + aside }

// SaveAside saves text about a turn, once for each id. Where the transcript was
// pruned, it can only count the text as a gap.
func (tx *Tx) SaveAside(turn, id, kind, content string) error {
	aside, digest := digests.Of(turn, id)[:32], tx.Head.MessageDigest(kind, content)
	switch known, err := tx.entry("aside-" + aside); {
	case err != nil || known.Note == digest || text.Blank(content):
		return err
	case known.Note != "":
		return messageConflict()
	}
	tx.journal("aside-"+aside, entry{Note: digest})
	outbox := &tx.Head.Outbox
	if tx.Head.Pruned {
		outbox.LateTexts++
		return nil
	}
	events := append([]Event{{Kind: hub.TurnStart}}, tx.Head.messageEvents(kind, content)...)
	events = append(events, Event{Kind: hub.TurnEnd, Status: Completed})
	for i := range events {
		events[i].Turn, events[i].Aside, events[i].At = turn, aside, now()
	}
	if tx.Head.Turn == nil {
		tx.appendEvents(events...)
		return nil
	}
	writePart(tx, segmentKind, asideName(aside), events)
	outbox.Waiting = append(outbox.Waiting, Waiting{aside, len(events)})
	return nil
}

func messageConflict() error { return fault.IDConflict.New("this message id was used for other text") }

// SequenceAsides must follow EndTurn. The waiting copies stay until the
// conversation is pruned, since a reader without the lock may be about to open one.
func (tx *Tx) SequenceAsides() error {
	for _, waiting := range tx.Head.Outbox.Waiting {
		events, err := readPart(tx.State, segmentKind, asideName(waiting.Aside))
		if err != nil {
			return err
		}
		tx.appendEvents(events...)
	}
	tx.Head.Outbox.Waiting = nil
	return nil
}

// Transcript is Events, followed by those of the waiting asides.
func (s *State) Transcript(after Cursor) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for event, err := range s.Events(after) {
			if !yield(event, err) || err != nil {
				return
			}
		}
		for _, waiting := range s.Head.Outbox.Waiting {
			events, err := readPart(s, segmentKind, asideName(waiting.Aside))
			if err != nil {
				yield(Event{}, err)
				return
			}
			for _, event := range events {
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

// HubTurnOf is the id on the Hub of the turn that an event belongs to.
func (c *Conversation) HubTurnOf(event Event) string {
	if event.Aside == "" {
		return c.HubTurnID(event.Turn)
	}
	// No id of the host's holds a control character.
	return c.HubTurnID("\x00" + event.Aside)
}
