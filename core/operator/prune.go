package operator

import (
	"context"
	"errors"
	"slices"
	"time"

	"bailinghub/core/archive"
	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/stores"
)

// PruneOptions says which text may go.
type PruneOptions struct {
	OlderThan time.Duration
	DryRun    bool
	// Abandoned also drops text of which the Hub has no copy, or may have none.
	Abandoned bool
}

// Pruned is what became of one old conversation.
type Pruned struct {
	Pruned bool `json:"pruned"`
	Bytes  int  `json:"text_bytes"`
	// Kept says why an old conversation was left alone.
	Kept string `json:"kept,omitempty"`
}

// Prune drops the text of old conversations in which nothing is open, once the Hub
// has confirmed that it still has that text.
func (h Home) Prune(ctx context.Context, options PruneOptions) ([]Row[Pruned], error) {
	rows, err := Sweep(ctx, h, Everything, func(g scope.Group) (Pruned, error) { return prune(ctx, g, options) })
	if !options.DryRun && ctx.Err() == nil {
		h.removeLeftovers(ctx)
	}
	return slices.DeleteFunc(rows, func(row Row[Pruned]) bool { return row.Err == nil && row.Result == Pruned{} }), err
}

// removeLeftovers clears what killed commands left behind, none of which does harm.
func (h Home) removeLeftovers(ctx context.Context) {
	store := h.Connections.Store
	_ = ledger.Ledger{Store: store}.DropStaleGuards(ctx)
	if files, ok := store.(*stores.Files); ok {
		files.RemoveStaleLocks(ctx, stores.LocksDir)
		files.FinishRemovals(conversation.Dir)
	}
}

func prune(ctx context.Context, g scope.Group, options PruneOptions) (Pruned, error) {
	if !options.DryRun {
		g.ClearStale(ctx)
	}
	state, err := g.Read(ctx)
	if err != nil {
		return Pruned{}, err
	}
	verdict, goes := options.judge(state)
	if !goes || options.DryRun {
		return verdict, nil
	}
	if verdict.Pruned {
		if kept, err := askHub(ctx, g, options); kept != "" || err != nil {
			return Pruned{Kept: kept}, err
		}
	}
	// The last look and the removal share one hold of the conversation's lock, so a
	// turn that starts beside them either saves the conversation or finds it closed.
	err = g.Update(ctx, func(tx *conversation.Tx) error {
		if tx.Head.Turns != state.Head.Turns {
			verdict = Pruned{}
			return nil
		}
		// askHub may have sent text again, which must not make the conversation look recent.
		tx.Head.UpdatedAt = state.Head.UpdatedAt
		if verdict, goes = options.judge(tx.State); !goes {
			return nil
		}
		return tx.Prune()
	})
	if errors.Is(err, stores.ErrBusy) {
		return Pruned{Kept: "another command is using it"}, nil
	}
	verdict.Pruned = verdict.Pruned && err == nil
	return verdict, err
}

func (o PruneOptions) judge(state *conversation.State) (verdict Pruned, goes bool) {
	head := &state.Head
	switch {
	case head.Pruned:
		// A kill may have stopped the last prune halfway.
		return Pruned{}, true
	case head.Turns == 0:
		return Pruned{}, state.Owner().Disposable() && time.Since(state.Scope.SavedAt) >= o.OlderThan
	case time.Since(head.UpdatedAt) < o.OlderThan:
		return Pruned{}, false
	case head.Busy():
		return Pruned{Kept: "something is open or undelivered"}, false
	case head.Outbox.Pending() > 0 && !o.Abandoned:
		return Pruned{Kept: "abandoned, so this is the only copy of its text"}, false
	}
	return Pruned{Pruned: true, Bytes: head.Outbox.Bytes}, true
}

// askHub sends again whatever a Hub that was restored from a backup has lost. A login
// that has ended cannot ask, so the Hub's earlier acknowledgement is trusted.
func askHub(ctx context.Context, g scope.Group, options PruneOptions) (kept string, err error) {
	var state *conversation.State
	err = g.Update(ctx, func(tx *conversation.Tx) error {
		// On a full disk, this makes room for a token refresh.
		if state = tx.State; state.Head.Turn != nil {
			return nil
		}
		return tx.DropWindow()
	})
	if err != nil || state.Head.Pruned || state.Head.Abandoned || !state.Scope.Business() || loginEnded(ctx, g, state) {
		return "", err
	}
	held, err := archive.Confirm(ctx, g, state)
	if err == nil && !held {
		_, err = delivery.Send(ctx, g, delivery.Options{})
	}
	switch {
	case scope.IsRejection(err) && options.Abandoned:
		return "", nil
	case scope.IsRejection(err):
		return "the Hub rejects its login, so it cannot confirm that it has the text", nil
	case fault.ClassOf(err) == fault.Unavailable:
		return "the Hub could not be asked whether it has the text", err
	}
	return "", err
}
