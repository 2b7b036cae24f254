package conversation

import (
	"context"

	"golang.org/x/sync/errgroup"

	"bailinghub/stores"
)

// Tx is one step in the making, under the conversation's lock. Its methods are
// the only way to change a conversation.
type Tx struct {
	*State
	changed bool
	marked  bool
	// listedUnreported means that the conversation is in the index of unreported calls.
	listedUnreported bool
	// keepsTime is for a change that is no activity in the conversation.
	keepsTime bool
	// journaled names the entries of Head.Recent that this step wrote.
	journaled map[string]bool
	// parts are written before the head. beside is for caches and indexes, which
	// a kill may leave ahead of it. after runs once the head is stored.
	parts, beside, after []func() error
	inheritance          *Inheritance
	lastCheck            func() error
}

// Update runs change and commits what it did, unless it fails. Change must not
// wait for the network, or send a request.
func (c *Conversation) Update(ctx context.Context, change func(*Tx) error) error {
	return stores.Locked(ctx, c.store, stores.LockName("conversation", c.hash[:32]), func(ctx context.Context) error {
		state, err := c.Read(ctx)
		if err != nil {
			return err
		}
		tx := &Tx{State: state, marked: state.needsAttention(), listedUnreported: len(state.Head.Unreported) > 0, journaled: map[string]bool{}}
		if err := change(tx); err != nil {
			return err
		}
		if tx.changed {
			tx.spillJournal()
		}
		return tx.commit()
	})
}

// Record is Update for what has already happened, which a signal or timeout
// must not keep off the disk.
func (c *Conversation) Record(ctx context.Context, change func(*Tx) error) error {
	return c.Update(context.WithoutCancel(ctx), change)
}

// Context carries the conversation's lock. It ends with the step.
func (tx *Tx) Context() context.Context { return tx.ctx }

// LastCheck can still stop the step once the conversation is in the pending index.
func (tx *Tx) LastCheck(check func() error) { tx.lastCheck = check }

func (tx *Tx) commit() error {
	tx.indexUnreported()
	tx.indexGap()
	if tx.changed && tx.needsAttention() && !tx.marked {
		tx.parts = append(tx.parts, tx.markPending)
	}
	if err := together(tx.parts); err != nil {
		return err
	}
	if tx.lastCheck != nil {
		if err := tx.lastCheck(); err != nil {
			return err
		}
	}
	last := tx.beside
	if tx.changed {
		if !tx.keepsTime {
			tx.Head.UpdatedAt = now()
		}
		last = append(last, func() error { return headKind.Save(tx.ctx, tx.store, tx.key("head"), tx.headRevision, tx.Head) })
	}
	if err := together(last); err != nil {
		return err
	}
	if tx.marked && !tx.needsAttention() {
		// A stale mark costs one extra look, so failing to clear it is no failure.
		_ = tx.store.Remove(tx.ctx, tx.markKey())
	}
	for _, step := range tx.after {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// together lets writes share the disk's flushes.
func together(writes []func() error) error {
	if len(writes) == 1 {
		return writes[0]()
	}
	var running errgroup.Group
	running.SetLimit(16)
	for _, write := range writes {
		running.Go(write)
	}
	return running.Wait()
}

// writePart stores a record that means nothing until the head counts it, so it
// may replace what an uncommitted step left behind.
func writePart[T any](tx *Tx, kind stores.Kind[T], name string, value T) {
	tx.parts = append(tx.parts, func() error { return kind.Put(tx.ctx, tx.store, tx.key(name), value) })
}

// readPart loads a record that the head counts on.
func readPart[T any](s *State, kind stores.Kind[T], name string) (T, error) {
	value, revision, err := kind.Load(s.ctx, s.store, s.key(name))
	if err == nil && revision == 0 {
		err = stores.Corrupt(s.key(name), "missing")
	}
	return value, err
}

// checkPart finds a missing or damaged part more cheaply than reading it would.
func checkPart[T any](s *State, kind stores.Kind[T], name string) error {
	revision, err := kind.Check(s.ctx, s.store, s.key(name))
	if err == nil && revision == 0 {
		err = stores.Corrupt(s.key(name), "missing")
	}
	return err
}

// removeAfter drops a part that nothing needs any more. One that stays behind
// is never read again, and goes when the conversation is pruned.
func (tx *Tx) removeAfter(name string) {
	tx.after = append(tx.after, func() error {
		_ = tx.store.Remove(tx.ctx, tx.key(name))
		return nil
	})
}
