package operator

import (
	"context"
	"slices"
	"time"

	"bailinghub/core/archive"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// Summary is one conversation in a listing.
type Summary struct {
	// State is chat, draft, open, idle, blocked, abandoned or pruned.
	State     string    `json:"state"`
	Members   int       `json:"members"`
	Turns     int       `json:"turns"`
	OpenCalls int       `json:"open_calls"`
	Pending   int       `json:"pending_events"`
	Archive   string    `json:"archive"`
	UpdatedAt time.Time `json:"updated_at,omitzero"`
}

// Summarize describes a conversation from its scope and head.
func Summarize(g scope.Group) (Summary, error) {
	state, err := g.Read()
	if err != nil {
		return Summary{State: "damaged"}, err
	}
	head := &state.Head
	s := Summary{"idle", len(state.Scope.Members), head.Turns, len(head.OpenCalls), head.Outbox.Pending(), archive.StatusOf(g, state, nil).State, head.UpdatedAt}
	if s.UpdatedAt.IsZero() {
		s.UpdatedAt = state.Scope.SavedAt
	}
	switch {
	case head.Pruned:
		s.State = "pruned"
	case head.Abandoned:
		s.State = "abandoned"
	case state.Scope.State != conversation.Ready || g.Blocked(state) != nil:
		s.State = "blocked"
	case !state.Scope.Locked:
		s.State = "draft"
	case state.Scope.Chat():
		s.State = "chat"
	case head.Turn != nil:
		s.State = "open"
	}
	return s, nil
}

// Abandon closes a conversation and writes off what can never be delivered.
// It first delivers what it can, and unless forced refuses while the rest may
// still arrive. The text stays, and so do open calls until they are settled.
func Abandon(ctx context.Context, g scope.Group, force bool) (Summary, error) {
	state, err := g.Existing()
	if fault.Is(err, fault.StorageCorrupt) && force || err == nil && state.Scope.State == conversation.Lost {
		// Damaged records are never rewritten. They only stop being listed as open.
		return Summary{State: "abandoned"}, g.Unlist()
	}
	if err == nil {
		err = state.Scope.RequireBusiness()
	}
	if err != nil {
		return Summary{}, err
	}
	deliver := func() error {
		_, err := turn.Deliver(ctx, g, turn.DeliveryOptions{})
		if force || err == nil || scope.IsRejection(err) || fault.Is(err, fault.Undeliverable) {
			return nil
		}
		return fault.From(err).Next("This may still be delivered. Run `bailinghub sync` later, or write it off with --force.")
	}
	if err := deliver(); err != nil {
		return Summary{}, err
	}
	if state.Head.Turn != nil {
		if err := g.Update(ctx, cancelOpenTurn); err != nil {
			return Summary{}, err
		}
		if err := deliver(); err != nil {
			return Summary{}, err
		}
	}
	err = g.Update(ctx, func(tx *conversation.Tx) error {
		tx.Abandon()
		return cancelOpenTurn(tx)
	})
	if err != nil {
		return Summary{}, err
	}
	return Summarize(g)
}

func cancelOpenTurn(tx *conversation.Tx) error {
	if tx.Head.Turn == nil {
		return nil
	}
	return turn.End(tx, conversation.Cancelled, "")
}

// PruneOptions says which text may go.
type PruneOptions struct {
	OlderThan time.Duration
	DryRun    bool
	// Abandoned also drops text that was written off, of which the Hub has no copy.
	Abandoned bool
}

// Pruned is what became of one old conversation.
type Pruned struct {
	Pruned bool `json:"pruned"`
	Bytes  int  `json:"text_bytes"`
	// Kept says why an old conversation was left alone.
	Kept string `json:"kept,omitempty"`
}

// Prune drops the text of old conversations in which nothing is open. The
// decision and the marker share one hold of the conversation's lock, so a turn
// that starts beside it either saves the conversation or finds it closed.
func (h Home) Prune(ctx context.Context, options PruneOptions) ([]Row[Pruned], error) {
	rows, err := Sweep(ctx, h, Everything, func(g scope.Group) (pruned Pruned, err error) {
		err = g.Update(ctx, func(tx *conversation.Tx) error {
			head := &tx.Head
			switch {
			case head.Turns == 0 || !head.Pruned && time.Since(head.UpdatedAt) < options.OlderThan:
				return nil
			case head.Pruned:
				// A kill may have stopped the last prune after its marker.
			case head.Busy():
				pruned.Kept = "something is open or undelivered"
				return nil
			case head.Outbox.Pending() > 0 && !options.Abandoned:
				pruned.Kept = "abandoned, so this is the only copy of its text"
				return nil
			default:
				pruned.Pruned, pruned.Bytes = true, head.Outbox.Bytes
			}
			if !options.DryRun {
				tx.Prune()
			}
			return nil
		})
		pruned.Pruned = pruned.Pruned && err == nil
		return pruned, err
	})
	return slices.DeleteFunc(rows, func(row Row[Pruned]) bool { return row.Err == nil && row.Result == Pruned{} }), err
}
