package conversation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"bailinghub/stores"
)

// Damaged records are never rewritten, so their write-off is noted apart from
// them. The note counts only while the damage lasts: a restored file undoes it.

const writtenOffDir = "written-off"

var writeOffKind = stores.Kind[time.Time]{Schema: "bailinghub.written-off", Version: 1, Limit: 1 << 10}

// Damaged reports a conversation that cannot be read whole.
func (l Listed) Damaged(ctx context.Context) bool {
	state, err := l.Read(ctx)
	if err == nil {
		return state.Scope.State == Lost || errors.Is(state.Verify(), stores.ErrCorrupt)
	}
	return errors.Is(err, stores.ErrCorrupt)
}

// WriteOff notes that a person has given up a damaged conversation.
func (l Listed) WriteOff(ctx context.Context) error {
	return stores.Locked(ctx, l.store, writtenOffDir, func(ctx context.Context) error {
		return writeOffKind.Put(ctx, l.store, writtenOffDir+"/"+l.hash, time.Now().UTC())
	})
}

// WrittenOff reports a conversation that was written off and is still damaged.
func (l Listed) WrittenOff(ctx context.Context) bool {
	revision, _ := writeOffKind.Check(ctx, l.store, writtenOffDir+"/"+l.hash)
	return revision > 0 && l.Damaged(ctx)
}

// WithoutWrittenOff reads the notes once for a whole listing.
func WithoutWrittenOff(ctx context.Context, store stores.Backend, listed []Listed) ([]Listed, error) {
	names, err := store.List(ctx, writtenOffDir)
	return slices.DeleteFunc(listed, func(l Listed) bool {
		_, noted := slices.BinarySearch(names, l.hash)
		return noted && l.Damaged(ctx)
	}), err
}

// Verify reads every record that the head counts on.
func (s *State) Verify() error {
	if s.Scope.State == Lost && s.scopeRevision == 0 {
		return stores.Corrupt(s.key("scope"), "missing")
	}
	for _, err := range s.Transcript(Cursor{}) {
		if err != nil {
			return err
		}
	}
	for _, owed := range s.Head.Owed {
		if _, err := s.Completions(owed.Turn); err != nil && !s.Head.Pruned {
			return err
		}
	}
	if err := cmp.Or(s.verifyJournal(), s.leftBehind(anyCall)); err != nil {
		return err
	}
	if _, err := s.listedRecords(); err != nil {
		return err
	}
	if _, err := s.OpenCalls(); err != nil {
		return err
	}
	_, _, err := windowKind.Load(s.ctx, s.store, s.key("tools"))
	return err
}
