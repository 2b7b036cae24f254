package operator

import (
	"context"
	"slices"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/scope"
)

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
