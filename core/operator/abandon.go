package operator

import (
	"context"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// Abandon closes a conversation and writes off what can never be delivered.
// It first delivers what it can, and unless forced refuses while the rest may
// still arrive. The text stays, and so do open calls until they are settled.
func Abandon(ctx context.Context, g scope.Group, force bool) (Summary, error) {
	err := abandon(ctx, g, force)
	if err == nil {
		return Summarize(ctx, g)
	}
	lost := fault.Is(err, fault.ScopeLost)
	if lost || force && fault.Is(err, fault.StorageCorrupt, fault.ConversationNotFound) {
		summary, writeErr := Home{Connections: g.Connections}.WriteOff(ctx, digests.Of(g.ID))
		if !fault.Is(writeErr, fault.ConversationNotFound) {
			return summary, writeErr
		}
	}
	if fault.Is(err, fault.StorageCorrupt) {
		err = withRemedy(g.ID, "", err)
	}
	return Summary{}, err
}

// AbandonAll tries each blocked or refused conversation once more, and abandons those
// that are still stuck. A dry run sends nothing and lists the candidates.
func (h Home) AbandonAll(ctx context.Context, dryRun bool) ([]Row[Summary], error) {
	stuck := func(g scope.Group) (bool, error) {
		state, err := g.ReadListed(ctx)
		if err != nil {
			return false, err
		}
		items, err := openItems(ctx, g, state, false)
		refusal := state.Head.Outbox.Refusal
		return slices.ContainsFunc(items, func(item Item) bool {
			return item.Kind == "blocked_scope" || item.Kind == "undeliverable" && (refusal == nil || !refusal.Unsupported)
		}), err
	}
	rows, err := Sweep(ctx, h, OnlyPending, func(g scope.Group) (Summary, error) {
		is, err := stuck(g)
		if is && err == nil && !dryRun {
			if err = lastDelivery(ctx, g, false); err == nil {
				is, err = stuck(g)
			}
		}
		switch {
		case err != nil || !is:
			return Summary{}, err
		case dryRun:
			return Summarize(ctx, g)
		}
		return Abandon(ctx, g, false)
	})
	return slices.DeleteFunc(rows, func(row Row[Summary]) bool { return row.Err == nil && row.Result.State == "" }), err
}

func abandon(ctx context.Context, g scope.Group, force bool) error {
	state, err := g.Existing(ctx)
	if err == nil {
		err = state.Scope.RequireBusiness()
	}
	if err != nil {
		return err
	}
	if err := lastDelivery(ctx, g, force); err != nil {
		return err
	}
	if state.Head.Turn != nil {
		if err := g.Update(ctx, cancelOpenTurn); err != nil {
			return err
		}
		if err := lastDelivery(ctx, g, force); err != nil {
			return err
		}
	}
	return g.Update(ctx, func(tx *conversation.Tx) error {
		if _, err := tx.OpenCalls(); err != nil {
			return err
		}
		tx.Abandon()
		return cancelOpenTurn(tx)
	})
}

// lastDelivery asks the Hub again even after a stored refusal or rejection, since
// the cause may be gone and a write-off cannot be undone.
func lastDelivery(ctx context.Context, g scope.Group, force bool) error {
	state, err := g.Read(ctx)
	if err == nil && state.Head.Block != nil {
		err = g.Restore(ctx, false)
	}
	if err == nil {
		_, err = delivery.Send(ctx, g, delivery.Options{RetryRefused: true})
	}
	if force && fault.Is(err, fault.StorageCorrupt) {
		// The text may be sound beside a damaged completion.
		_, _ = delivery.Send(ctx, g, delivery.Options{ArchiveOnly: true, RetryRefused: true})
	}
	switch {
	case ctx.Err() != nil && !force:
		return ctx.Err()
	case force || err == nil || scope.IsRejection(err) || fault.ClassOf(err) == fault.Refused:
		return nil
	case fault.ClassOf(err) == fault.Storage:
		return err
	}
	return fault.From(err).Next(fault.DeliverOrForce)
}

func cancelOpenTurn(tx *conversation.Tx) error {
	if tx.Head.Turn == nil {
		return nil
	}
	return turn.End(tx, conversation.Cancelled, "")
}
