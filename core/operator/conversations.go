package operator

import (
	"context"
	"slices"
	"time"

	"bailinghub/core/archive"
	"bailinghub/core/conversation"
	"bailinghub/core/scope"
)

// Summary is one conversation in a listing.
type Summary struct {
	// State is chat, draft, open, idle, blocked, abandoned, pruned or damaged.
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
