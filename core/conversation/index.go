package conversation

import (
	"context"
	"errors"

	"bailinghub/stores"
)

// The pending index lets operators' commands cost what is open, not what
// exists. A mark is written before the work and cleared after it, both under
// the conversation's lock, so it can be stale but never missing.

const pendingDir = "pending"

var markKind = stores.Kind[mark]{Schema: "bailinghub.pending", Version: 1, Limit: 16 << 10}

// mark repeats the id, so that a damaged conversation can still be named.
type mark struct {
	ConversationID string `json:"conversation_id"`
}

func (c *Conversation) markKey() string { return pendingDir + "/" + c.hash }

func (tx *Tx) markPending() error {
	err := markKind.Put(tx.ctx, tx.store, tx.markKey(), mark{tx.ID})
	if errors.Is(err, stores.ErrCorrupt) && tx.hasEmptyMark(tx.ctx) {
		err = markKind.Replace(tx.ctx, tx.store, tx.markKey(), mark{tx.ID})
	}
	tx.marked = err == nil
	return err
}

// hasEmptyMark reports the mark that a killed prune leaves, which stands for none.
func (c *Conversation) hasEmptyMark(ctx context.Context) bool {
	_, err := c.store.Read(ctx, c.markKey(), 0)
	return err == nil
}

// Reindex makes the index agree with the conversation, and reports whether its
// mark was missing or damaged.
func (tx *Tx) Reindex() (repaired bool, err error) {
	_, revision, err := markKind.Load(tx.ctx, tx.store, tx.markKey())
	if errors.Is(err, stores.ErrCorrupt) {
		err = tx.Unlist(tx.ctx)
	}
	tx.marked = revision > 0 && tx.Scope.State != Lost
	if err != nil || tx.marked || !tx.needsAttention() {
		return false, err
	}
	return true, tx.markPending()
}

// ClearStale drops the mark, and the listed calls, that a killed step left behind.
func (c *Conversation) ClearStale(ctx context.Context) {
	state, err := c.Read(ctx)
	if err != nil || state.Scope.State == Lost {
		return
	}
	if open, err := state.OpenCalls(); err == nil && (!state.needsAttention() || len(open) < len(state.Head.OpenCalls)) {
		_ = c.Update(ctx, func(tx *Tx) error {
			tx.DropClosedCalls()
			tx.marked = true
			return nil
		})
	}
}

// Unlist takes a conversation out of the index without reading it.
func (c *Conversation) Unlist(ctx context.Context) error { return c.store.Remove(ctx, c.markKey()) }

// Listed is a conversation found on disk, known so far only by its folder.
type Listed struct {
	store stores.Backend
	hash  string
}

// Folder is where the conversation is, below the home.
func (l Listed) Folder() string { return Dir + "/" + l.hash }

// Pending lists the conversations that may have open or undelivered work.
func Pending(ctx context.Context, store stores.Backend) ([]Listed, error) {
	return list(ctx, store, pendingDir)
}

// All lists every conversation.
func All(ctx context.Context, store stores.Backend) ([]Listed, error) { return list(ctx, store, Dir) }

func list(ctx context.Context, store stores.Backend, dir string) (found []Listed, err error) {
	names, err := store.List(ctx, dir)
	for _, name := range names {
		found = append(found, Listed{store, name})
	}
	return found, err
}

// Open learns the host's id from the mark or the scope, whichever is readable.
// It returns nil for a folder that holds nothing but locks.
func (l Listed) Open(ctx context.Context) (*Conversation, error) {
	c := inFolder(l.store, l.hash)
	if marked, _, _ := markKind.Load(ctx, l.store, c.markKey()); marked.ConversationID != "" {
		return Open(l.store, marked.ConversationID)
	}
	state := State{Conversation: c, ctx: ctx}
	switch err := state.loadScope(); {
	case err != nil:
		return nil, err
	case state.Scope.State == Unselected:
		return nil, nil
	case state.Scope.ConversationID == "":
		return nil, stores.Corrupt(c.key("scope"), "missing")
	}
	return Open(l.store, state.Scope.ConversationID)
}

// Listed returns the conversation as a listing would find it.
func (c *Conversation) Listed() Listed { return Listed{c.store, c.hash} }

// Read is Open and then Read. A folder that holds nothing is unselected.
func (l Listed) Read(ctx context.Context) (*State, error) {
	c, err := l.Open(ctx)
	if c == nil {
		return &State{Conversation: inFolder(l.store, l.hash), Scope: Scope{State: Unselected}, ctx: ctx}, err
	}
	return c.ReadListed(ctx)
}

// ReadListed reads a conversation that a listing found, so that finding nothing
// is damage and not the end of its work.
func (c *Conversation) ReadListed(ctx context.Context) (*State, error) {
	state, err := c.Read(ctx)
	if err != nil || state.Scope.State != Unselected {
		return state, err
	}
	// A prune may have removed it since the listing, and its mark with it.
	if revision, _ := markKind.Check(ctx, c.store, c.markKey()); revision > 0 {
		err = stores.Corrupt(c.dir(), "missing, though it had open work")
	}
	return state, err
}
