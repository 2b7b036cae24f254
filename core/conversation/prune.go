package conversation

import (
	"errors"
	"maps"
	"strings"

	"bailinghub/core/ledger"
	"bailinghub/stores"
)

// pruningMark is an empty value that stands for Head.Pruned until the head says
// so. Unlike a new head, it fits on a full disk.
const pruningMark = "pruning"

func (s *State) loadPruningMark() error {
	_, err := s.store.Read(s.ctx, s.key(pruningMark), 0)
	if errors.Is(err, stores.ErrAbsent) {
		return nil
	}
	s.pruning = err == nil
	s.Head.Pruned, s.Head.Outbox.Tail = true, nil
	return err
}

// DropWindow frees the room of the last turn's tools, which are only a cache.
func (tx *Tx) DropWindow() error { return tx.store.Remove(tx.ctx, tx.key("tools")) }

// Prune drops the text, and the records of calls that cannot have changed anything.
// A host's conversation keeps its scope and head, so that its id cannot start
// afresh. That of a `call` or a batch goes whole, since the ledger is all that its ids need.
func (tx *Tx) Prune() error {
	if err := tx.leftBehind(anyCall); err != nil {
		return err
	}
	if tx.Owner().Disposable() {
		_, unlock, err := tx.LockTurns(tx.ctx, 0)
		if err != nil {
			return err
		}
		defer unlock()
	}
	tx.dropOutcomes(func(LateOutcome) bool { return true })
	if !tx.Head.Pruned {
		if err := tx.store.Write(tx.ctx, tx.key(pruningMark), nil); err != nil {
			return err
		}
		tx.Head.Pruned, tx.Head.Outbox.Tail, tx.pruning = true, nil, true
	}
	if err := errors.Join(tx.store.RemoveAll(tx.ctx, tx.key("outbox")), tx.DropWindow(), tx.pruneCalls()); err != nil {
		return err
	}
	if tx.Owner().Disposable() {
		tx.changed = false
		return tx.removeWhole()
	}
	tx.changed = tx.changed || tx.pruning || tx.Head.Calls.Pages > 0 || len(tx.Head.Calls.Newest) > 0
	tx.Head.Calls = callList{}
	tx.after = append(tx.after, func() error { return tx.store.RemoveAll(tx.ctx, tx.key(callPagesDir)) })
	tx.removeAfter(pruningMark)
	return tx.dropAppliedNotes()
}

// removeWhole first empties the conversation's pending mark. Otherwise a power cut
// could bring back an old one, and the missing folder would look like damage.
func (tx *Tx) removeWhole() error {
	if err := tx.store.Write(tx.ctx, tx.markKey(), nil); err != nil {
		return err
	}
	if err := tx.store.RemoveAll(tx.ctx, tx.dir()); err != nil {
		return err
	}
	return tx.Unlist(tx.ctx)
}

// harmless also covers the attempts of format 1 that never ran, of which one write
// could have many. Any other write keeps its record, since an index may name it.
func harmless(call *ledger.Call) bool {
	return call != nil && (call.PlainRead() || call.NeverRan() && call.Guard == "")
}

func (tx *Tx) pruneCalls() error {
	calls, err := tx.listedRecords()
	for _, call := range calls {
		if (harmless(call) || call.Reason != "") && err == nil {
			err = tx.pruneCall(call)
		}
	}
	return err
}

func (tx *Tx) pruneCall(call *ledger.Call) error {
	ctx := tx.ctx
	if tx.Owner() != ledger.ByCall {
		held, unlock, err := tx.Ledger().Lock(ctx, call.Key, 0)
		if errors.Is(err, stores.ErrBusy) && call.Reason == "" {
			// Its id is being used again.
			return nil
		}
		if err != nil {
			return err
		}
		defer unlock()
		ctx = held
	}
	call, err := tx.ownCall(call.Name())
	switch {
	case harmless(call):
		return tx.Ledger().Remove(ctx, call)
	case call != nil && call.Reason != "":
		call.Reason = ""
		return tx.Ledger().Put(ctx, call)
	}
	return err
}

func (tx *Tx) dropAppliedNotes() error {
	tx.forgetApplied()
	names, err := tx.store.List(tx.ctx, tx.key("journal"))
	for _, name := range names {
		if strings.HasPrefix(name, appliedPrefix) || strings.HasPrefix(name, format1CallPrefix) {
			tx.removeAfter("journal/" + name)
		}
	}
	return err
}

// forgetApplied drops the notes in the head that only mattered in a turn now ended.
func (tx *Tx) forgetApplied() {
	maps.DeleteFunc(tx.Head.Recent, func(name string, _ entry) bool { return strings.HasPrefix(name, appliedPrefix) })
}
