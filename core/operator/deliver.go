package operator

import (
	"context"
	"slices"

	"bailinghub/core/archive"
	"bailinghub/core/call"
	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/mcpsession"
	"bailinghub/core/scope"
)

// Sync delivers what one conversation has saved. It executes no business action.
func Sync(ctx context.Context, g scope.Group, options delivery.Options) (delivery.Result, error) {
	if !options.ArchiveOnly {
		// A failure here is met again, and reported, by the delivery.
		_ = endOwnedTurn(ctx, g, false)
	}
	return delivery.Send(ctx, g, options)
}

// endOwnedTurn ends a turn that `call`, a batch or `mcp` is done with, or left when it was
// killed. With now it does not wait for an MCP turn to fall idle.
func endOwnedTurn(ctx context.Context, g scope.Group, now bool) error {
	switch state, err := g.Read(ctx); {
	case err != nil:
		return err
	case state.Owner().Disposable():
		return call.EndTurnIfDone(ctx, g, 0)
	case state.Owner() == ledger.ByMCP:
		return mcpsession.EndTurnIfDone(ctx, g, now)
	}
	return nil
}

// SyncAll is Sync for every pending conversation.
func (h Home) SyncAll(ctx context.Context, options delivery.Options) ([]Row[delivery.Result], error) {
	return Sweep(ctx, h, OnlyPending, func(g scope.Group) (delivery.Result, error) {
		if state, err := g.ReadListed(ctx); err != nil {
			return delivery.Result{Archive: archive.StatusOf(ctx, g, state, err)}, err
		}
		g.ClearStale(ctx)
		return Sync(ctx, g, options)
	})
}

// confirmArchives is the last chance to ask whether the Hub still has a login's text,
// which pruning will later take on trust. What the Hub lacks becomes undelivered.
func (h Home) confirmArchives(ctx context.Context, key string) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	_, _ = Sweep(ctx, h, Everything, func(g scope.Group) (struct{}, error) {
		state, err := g.Read(ctx)
		if err != nil || state.Head.Closed() || !slices.Contains(state.Scope.Keys(), key) || g.Blocked(ctx, state) != nil {
			return struct{}{}, nil
		}
		if _, err := archive.Confirm(ctx, g, state); fault.ClassOf(err) == fault.Unavailable || scope.IsRejection(err) && len(state.Scope.Members) == 1 {
			// The rest would fail alike.
			giveUp()
		}
		return struct{}{}, nil
	})
}

// Drain delivers everything that involves a login which is about to be
// revoked, and describes what is still open.
func (h Home) Drain(ctx context.Context, key string) (open []fault.Advice, err error) {
	h.confirmArchives(ctx, key)
	type remainder struct{ Items []Item }
	rows, err := Sweep(ctx, h, OnlyPending, func(g scope.Group) (left remainder, err error) {
		// The lock waits out a turn that marked itself pending and has yet to commit.
		var involved bool
		err = g.Update(ctx, func(tx *conversation.Tx) error {
			involved = slices.Contains(tx.Scope.Keys(), key)
			return nil
		})
		if state, _ := g.Read(ctx); err != nil && state.Scope.Business() && !slices.Contains(state.Scope.Keys(), key) {
			return left, nil
		}
		if err != nil || !involved {
			return left, err
		}
		g.ClearStale(ctx)
		_ = endOwnedTurn(ctx, g, true)
		_, _ = delivery.Send(ctx, g, delivery.Options{})
		state, err := g.Read(ctx)
		// Revoking the login takes nothing from a conversation that is blocked for good.
		if err != nil || !state.Head.Busy() || fault.Is(g.Blocked(ctx, state), fault.BindingChanged) {
			return left, err
		}
		left.Items, err = openItems(ctx, g, state, true)
		return left, err
	})
	if rows == nil || ctx.Err() != nil {
		return nil, fault.Worst(err, ctx.Err())
	}
	for _, row := range rows {
		if row.Err != nil {
			row.Result.Items = append(row.Result.Items, unreadable(row.Conversation, row.Folder, row.Err))
		}
		for _, item := range row.Result.Items {
			open = append(open, fault.Advise(fault.OpenInConversation, item.Conversation, item.Summary, item.Command))
		}
	}
	return open, nil
}
