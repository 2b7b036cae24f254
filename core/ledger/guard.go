package ledger

import (
	"context"
	"slices"
	"strings"

	"bailinghub/core/digests"
	"bailinghub/stores"
)

// The index of open writes has one entry for each person, tool and arguments with
// a write that is open, so the duplicate guard costs the same however many there are.

const (
	guardDir     = "open-writes"
	ownKeyPrefix = "own-key-"
	// guardKeyKey is written last when the index is built, so its absence shows
	// that the index is not there to be believed.
	guardKeyKey = guardDir + "/key"
)

var (
	guardKeyKind = stores.Kind[string]{Schema: "bailinghub.guard-key", Version: 1, Limit: 1 << 10}
	guardKind    = stores.Kind[[]guarded]{Schema: "bailinghub.open-writes", Version: 1, Limit: 16 << 20}
)

// guarded is one write in an entry of the index.
type guarded struct {
	Record string `json:"record"`
	// Stored means that the record was written, so that its absence is damage and
	// not a reservation that was cut short.
	Stored bool `json:"stored,omitzero"`
	// The rest is set where the entry's name does not cover the arguments.
	DigestKey   string `json:"digest_key,omitempty"`
	Ref         string `json:"ref,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Write is what makes two writes equal.
type Write struct {
	Person, Workspace, Tool string
	Arguments               []byte
	// Separate, if set, names the records that the host says are other writes, even if equal.
	Separate func(record string) bool

	// older keeps the one-by-one comparison, whose result cannot grow.
	older *[]guarded
}

// keyTag begins each name made with a key, so that those of a lost key can be told.
func keyTag(key string) string { return digests.Of(key)[:8] }

// GuardName names the entry of all writes that equal w.
func (l Ledger) GuardName(ctx context.Context, w *Write) (string, error) {
	key, err := l.guardKey(ctx)
	return keyTag(key) + digests.Keyed(key, []byte(w.Person), []byte(w.Workspace), []byte(w.Tool), w.Arguments)[:32], err
}

// Writes from format 1, or from before the index was lost, have only a digest
// under their conversation's key. They are listed by person and tool, in up to 16
// entries, and compared one by one.
func ownKeyDir(person, workspace, tool string) string {
	return ownKeyPrefix + digests.Of(person, workspace, tool)[:32]
}

func ownKeyEntry(call *Call) string {
	return ownKeyDir(call.Actor.Person, call.Actor.Workspace, call.Tool) + "/" + call.ID[:1]
}

func entryKey(entry string) string { return guardDir + "/" + entry }

// WithGuard runs work while no equal write can be reserved, so that of two which
// start together, the second finds the first.
func (l Ledger) WithGuard(ctx context.Context, guardName string, work func(context.Context) error) error {
	return stores.Locked(ctx, l.Store, stores.LockName("write", strings.ReplaceAll(guardName, "/", "-")), work)
}

// OpenEqual returns an open write that equals w, other than the one in the record
// named except, or nil. What it cannot read is an error and never "none".
func (l Ledger) OpenEqual(ctx context.Context, guardName string, w *Write, except string) (*Call, error) {
	candidates, _, err := guardKind.Load(ctx, l.Store, entryKey(guardName))
	if err != nil {
		return nil, err
	}
	if w.older == nil {
		older, err := l.equalByOwnKey(ctx, w)
		if err != nil {
			return nil, err
		}
		w.older = &older
	}
	for _, candidate := range append(candidates, *w.older...) {
		if candidate.Record != except && w.Separate != nil && w.Separate(candidate.Record) {
			continue
		}
		call, err := l.loadGuarded(ctx, candidate)
		if err != nil {
			return nil, err
		}
		// An id that never ran may since have been used for another write.
		if call.Open() && call.Name() != except && call.Tool == w.Tool && call.Actor.Person == w.Person && call.HasArguments(w.Arguments) {
			return call, nil
		}
	}
	return nil, nil
}

func (l Ledger) equalByOwnKey(ctx context.Context, w *Write) (equal []guarded, err error) {
	dir := ownKeyDir(w.Person, w.Workspace, w.Tool)
	entries, err := l.Store.List(ctx, entryKey(dir))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		writes, _, err := guardKind.Load(ctx, l.Store, entryKey(dir+"/"+entry))
		if err != nil {
			return nil, err
		}
		for _, write := range writes {
			if write.Fingerprint == Fingerprint(write.DigestKey, write.Ref, w.Tool, w.Arguments) {
				equal = append(equal, write)
			}
		}
	}
	return equal, nil
}

func (l Ledger) loadGuarded(ctx context.Context, write guarded) (*Call, error) {
	call, err := l.Load(ctx, write.Record)
	if err == nil && call == nil && write.Stored {
		err = stores.Corrupt(RecordKey(write.Record), "missing, though its write is open")
	}
	return call, err
}

// AddGuard indexes a write that is about to be stored. The caller is within WithGuard.
func (l Ledger) AddGuard(ctx context.Context, call *Call) error {
	return l.editEntry(ctx, call.Guard, func(writes []guarded) []guarded {
		return append(without(writes, call.Name()), guarded{Record: call.Name()})
	})
}

// UpdateGuard brings the index in line with a call's stored record. A stale entry
// does no harm, so it may be left undone.
func (l Ledger) UpdateGuard(ctx context.Context, call *Call) error {
	if call.ReadOnly {
		return nil
	}
	update := func(writes []guarded) []guarded {
		if !call.Open() {
			return without(writes, call.Name())
		}
		for i := range writes {
			writes[i].Stored = writes[i].Stored || writes[i].Record == call.Name()
		}
		return writes
	}
	for _, entry := range []string{call.Guard, ownKeyEntry(call)} {
		if entry == "" {
			continue
		}
		revision, err := guardKind.Check(ctx, l.Store, entryKey(entry))
		if revision > 0 {
			err = l.WithGuard(ctx, entry, func(ctx context.Context) error { return l.editEntry(ctx, entry, update) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func without(writes []guarded, record string) []guarded {
	return slices.DeleteFunc(writes, func(write guarded) bool { return write.Record == record })
}

// editEntry needs the entry's lock.
func (l Ledger) editEntry(ctx context.Context, entry string, edit func([]guarded) []guarded) error {
	before, revision, err := guardKind.Load(ctx, l.Store, entryKey(entry))
	if err != nil {
		return err
	}
	switch after := edit(slices.Clone(before)); {
	case slices.Equal(before, after):
		return nil
	case len(after) == 0:
		return l.Store.Remove(ctx, entryKey(entry))
	default:
		return guardKind.Save(ctx, l.Store, entryKey(entry), revision, after)
	}
}
