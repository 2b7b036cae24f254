package conversation

import (
	"cmp"
	"slices"
)

// A Hub that was restored from a backup lacks events that it acknowledged, and
// refuses links to the runs that it lost. The events are sent again without
// those links, so from there on the Hub numbers them lower than we do.

// LostLink is a run_link that is left out of the Hub's archive.
type LostLink struct {
	Sequence int    `json:"sequence"`
	RunID    string `json:"run_id"`
}

// LostRun reports a run that the Hub no longer has.
func (o Outbox) LostRun(id string) bool {
	return slices.ContainsFunc(o.LostLinks, func(link LostLink) bool { return link.RunID == id })
}

// HubSequence counts the Hub's events up to and including one of ours.
func (o Outbox) HubSequence(sequence int) int {
	leftOut, _ := slices.BinarySearchFunc(o.LostLinks, sequence+1, bySequence)
	return sequence - leftOut
}

func bySequence(link LostLink, sequence int) int { return cmp.Compare(link.Sequence, sequence) }

// CursorAt is where an upload goes on when the Hub has that many events.
func (o Outbox) CursorAt(hubEvents int) Cursor {
	cursor := Cursor{Sequence: hubEvents}
	for _, link := range o.LostLinks {
		if link.Sequence <= cursor.Sequence+1 {
			cursor.Sequence++
		}
	}
	return cursor
}

// Rewind records that the archive is now hubID, and has only that many events.
// It never moves the cursor on, since events that the Hub has not acknowledged
// to this home may differ from ours.
func (tx *Tx) Rewind(hubID string, hubEvents int) {
	if tx.Head.Pruned {
		return
	}
	outbox := &tx.Head.Outbox
	if cursor := outbox.CursorAt(hubEvents); cursor.Sequence < outbox.Cursor.Sequence {
		outbox.Cursor = cursor
	}
	outbox.HubID, outbox.Refusal, tx.changed = hubID, nil, true
	outbox.Corrections++
}

// LeaveOut passes over the next event, a link to a run that the Hub has lost.
// Such a run can take no completion either.
func (tx *Tx) LeaveOut(link Event) error {
	outbox := &tx.Head.Outbox
	at, _ := slices.BinarySearchFunc(outbox.LostLinks, link.Sequence, bySequence)
	outbox.LostLinks = slices.Insert(outbox.LostLinks, at, LostLink{link.Sequence, link.RunID})
	outbox.Cursor, outbox.Refusal, tx.changed = link.Resume, nil, true
	outbox.Corrections++
	return tx.SettleOwed(Owed{Turn: link.Turn, Ref: link.Ref}, nil)
}
