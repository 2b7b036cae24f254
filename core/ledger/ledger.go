// Package ledger keeps one record for each business call, found by a hash of the
// host's id, and the index of open writes that the duplicate guard reads. It
// never uses the network, and never holds arguments or results.
//
// A call's record is its commit point. Every index is written before the record
// and cleared after it, so an index can be stale but never lacks a call.
package ledger

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"bailinghub/core/hub"
	"bailinghub/stores"
)

// Ledger is the calls of one store.
type Ledger struct{ Store stores.Backend }

const (
	recordsDir = "ledger"
	nameLength = 32
)

var callKind = stores.Kind[Call]{Schema: "bailinghub.call", Version: 1, Limit: 4 << 20}

// RecordName names the record of an invocation. All invocations under one of the
// host's ids begin alike, so either id finds the record without an index.
func RecordName(invocationID string) string { return invocationID[:nameLength] }

// NameIn reads a record's name from itself or from an invocation id.
func NameIn(word string) (name string, ok bool) {
	if len(word) != nameLength && !hub.IsDigest(word) {
		return "", false
	}
	return word[:nameLength], hub.IsDigest(word[:nameLength] + word[:nameLength])
}

// RecordKey is where a record is in the store.
func RecordKey(name string) string { return recordsDir + "/" + name }

// Load returns the record with this name, or nil.
func (l Ledger) Load(ctx context.Context, name string) (*Call, error) {
	call, revision, err := callKind.Load(ctx, l.Store, RecordKey(name))
	if err != nil || revision == 0 {
		return nil, err
	}
	return &call, nil
}

// ByInvocation returns the call that now has this invocation id, or nil.
func (l Ledger) ByInvocation(ctx context.Context, id string) (*Call, error) {
	if !hub.IsDigest(id) {
		return nil, nil
	}
	call, err := l.Load(ctx, RecordName(id))
	if call == nil || call.ID != id {
		return nil, err
	}
	return call, nil
}

// Find returns the calls under the host's id, and those under ids that differ
// from it only in spelling. Only a home from format 1 can have several of the first.
func (l Ledger) Find(ctx context.Context, id ID) (exact, lookalikes []*Call, err error) {
	names := []string{RecordName(id.Invocation())}
	if id.Owner != ByHost {
		aliased, err := l.aliasesOf(ctx, id.Key())
		if err != nil {
			return nil, nil, err
		}
		names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, aliased, []string{id.Key()}))))
	}
	for _, name := range names {
		switch call, err := l.Load(ctx, name); {
		case err != nil:
			return nil, nil, err
		case call == nil:
		case call.CallID == id.Name || call.Lost() || name == RecordName(id.Invocation()):
			exact = append(exact, call)
		default:
			lookalikes = append(lookalikes, call)
		}
	}
	return exact, lookalikes, nil
}

// Put stores where a call stands. The caller holds the call's lock, and has
// indexed the call if it is open.
func (l Ledger) Put(ctx context.Context, call *Call) error {
	return callKind.Put(ctx, l.Store, RecordKey(call.Name()), *call)
}

// SettleDamaged replaces a damaged record with a person's verdict, which keeps its
// id closed. It reports whether there was such a record, and keeps a copy of it.
func (l Ledger) SettleDamaged(ctx context.Context, name, verdict string) (settled *Call, err error) {
	err = stores.Locked(ctx, l.Store, stores.LockName("call", name), func(ctx context.Context) error {
		raw, err := l.Store.Peek(ctx, RecordKey(name), callKind.Limit)
		if _, damage := l.Load(ctx, name); !errors.Is(damage, stores.ErrCorrupt) || err != nil {
			return nil
		}
		if err := l.Store.Write(ctx, "damaged/"+name, raw); err != nil {
			return err
		}
		settled = &Call{ID: name + strings.Repeat("0", nameLength), Key: name, State: Unknown, Settled: verdict, CreatedAt: time.Now().UTC()}
		return callKind.Replace(ctx, l.Store, RecordKey(name), *settled)
	})
	return settled, err
}

// Remove deletes the record of a call that cannot have changed anything.
func (l Ledger) Remove(ctx context.Context, call *Call) error {
	return l.Store.Remove(ctx, RecordKey(call.Name()))
}

// Lock keeps other processes from sending, settling or removing the calls under
// one Key. It is held across requests, and never during a wait for an approval.
func (l Ledger) Lock(ctx context.Context, key string, wait time.Duration) (held context.Context, unlock func(), err error) {
	return l.Store.Lock(ctx, stores.LockName("call", key), wait)
}

// All reads every record. One that cannot be read yields its error, and the rest follow.
func (l Ledger) All(ctx context.Context) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		names, err := l.Store.List(ctx, recordsDir)
		if err != nil {
			yield(nil, err)
		}
		for _, name := range names {
			if len(name) != nameLength {
				continue
			}
			if call, err := l.Load(ctx, name); (call != nil || err != nil) && !yield(call, err) {
				return
			}
		}
	}
}
