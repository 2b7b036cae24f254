package conversation

import (
	"context"

	"bailinghub/stores"
)

// A conversation with a gap may have nothing pending, so gaps have an index of
// their own. Like the pending index it can be stale, but never lacks one.

const gapsDir = "gaps"

// Gap counts the visible messages that are known to be missing from the archive.
func (o Outbox) Gap() int { return max(o.LateTexts, o.Missing) }

func (c *Conversation) gapKey() string { return gapsDir + "/" + c.hash }

func (tx *Tx) indexGap() {
	if tx.Head.Outbox.Gap() == 0 {
		return
	}
	if revision, _ := markKind.Check(tx.ctx, tx.store, tx.gapKey()); revision == 0 {
		tx.parts = append(tx.parts, func() error { return markKind.Replace(tx.ctx, tx.store, tx.gapKey(), mark{tx.ID}) })
	}
}

func (tx *Tx) unindexClosedGap() {
	if tx.Head.Outbox.Gap() == 0 {
		tx.after = append(tx.after, func() error {
			_ = tx.store.Remove(tx.ctx, tx.gapKey()) // a stale mark only costs a look
			return nil
		})
	}
}

// WithGaps lists the conversations whose archives may have a gap.
func WithGaps(ctx context.Context, store stores.Backend) ([]Listed, error) {
	return list(ctx, store, gapsDir)
}
