package conversation

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/stores"
)

// Format 1 kept calls in the conversation's journal. Upgrading its head sets
// them aside, and MoveCalls then takes them to the ledger.

const format1CallPrefix = "call-"

// format1Call is a call as format 1 stored it.
type format1Call struct {
	ID             string       `json:"id"`
	Turn           string       `json:"turn"`
	CallID         string       `json:"call_id"`
	Ref            string       `json:"ref"`
	RunID          string       `json:"run_id"`
	Tool           string       `json:"tool"`
	Alias          string       `json:"alias,omitempty"`
	Declaration    string       `json:"declaration"`
	Revision       string       `json:"revision"`
	ReadOnly       bool         `json:"readonly,omitzero"`
	Idempotent     bool         `json:"idempotent,omitzero"`
	Fingerprint    string       `json:"fingerprint"`
	Typed          []string     `json:"typed,omitempty"`
	Previous       string       `json:"previous,omitempty"`
	CreatedAt      time.Time    `json:"created_at"`
	State          ledger.State `json:"state"`
	SentAt         time.Time    `json:"sent_at"`
	Acknowledged   bool         `json:"acknowledged,omitzero"`
	BusinessStatus int          `json:"business_status,omitzero"`
	ApprovalID     int64        `json:"approval_id,omitzero"`
	RetryAt        time.Time    `json:"retry_at,omitzero"`
	Settled        string       `json:"settled,omitempty"`
}

type format1Entry struct {
	Call format1Call `json:"call"`
}

var format1CallKind = stores.Kind[format1Entry]{Schema: entryKind.Schema, Version: 1, Limit: entryKind.Limit}

// format1Calls is what a head of format 1 held of its calls.
type format1Calls struct {
	// Recent is the journal entries that had no file yet, by name.
	Recent map[string]format1Entry `json:"recent,omitempty"`
	Open   []format1Open           `json:"open,omitempty"`
	// Left is set once the others are in the ledger, and has the invocation ids of
	// those that could not be read.
	Left []string `json:"left,omitempty"`
}

type format1Open struct {
	ID          string `json:"id"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

type object = map[string]any

func editing(edit func(object) object) stores.Upgrade {
	return stores.Converting(func(data object) (object, error) { return edit(data), nil })
}

func child(of any, name string) object {
	parent, _ := of.(object)
	found, _ := parent[name].(object)
	return found
}

// unchainCalls drops the link from each run to its calls, which callList replaces.
func unchainCalls(holder object) object {
	for _, run := range child(holder["turn"], "runs") {
		if run, ok := run.(object); ok {
			delete(run, "last_call")
		}
	}
	return holder
}

func setCallsAside(head object) object {
	calls, recent := object{}, child(head, "recent")
	for name := range recent {
		if strings.HasPrefix(name, format1CallPrefix) {
			calls[name] = recent[name]
			delete(recent, name)
		} else {
			unchainCalls(child(recent, name))
		}
	}
	if head["turns"] != 0.0 {
		head["format1_calls"] = object{"recent": calls, "open": head["open_calls"]}
	}
	delete(head, "open_calls")
	return unchainCalls(head)
}

// RequireUpgraded fails for a conversation whose calls are not in the ledger yet.
// A few that could not be read stop only what concerns them.
func (s *State) RequireUpgraded() error {
	if s.Head.Format1 == nil || s.Head.Format1.Left != nil {
		return nil
	}
	return stores.Corrupt(s.key("head"), "from format 1 and not upgraded yet")
}

// leftBehind says why a call of format 1 that matters is not in the ledger, if one is not.
func (s *State) leftBehind(matters func(call format1Open, isOpen bool) bool) error {
	if s.Head.Format1 == nil {
		return nil
	}
	for _, id := range s.Head.Format1.Left {
		call := format1Open{ID: id}
		i := slices.IndexFunc(s.Head.Format1.Open, func(open format1Open) bool { return open.ID == id })
		if i >= 0 {
			call = s.Head.Format1.Open[i]
		}
		if matters(call, i >= 0) {
			_, err := readPart(s, format1CallKind, "journal/"+format1CallPrefix+id)
			return cmp.Or(err, stores.Corrupt(s.key("head"), "from format 1 and not upgraded yet"))
		}
	}
	return s.RequireUpgraded()
}

func anyCall(format1Open, bool) bool           { return true }
func openCall(_ format1Open, isOpen bool) bool { return isOpen }

// readFormat1Calls returns the calls still to be moved, and the ids of the unreadable ones.
func (s *State) readFormat1Calls() (calls []*ledger.Call, left []string, err error) {
	old := s.Head.Format1
	ids := slices.Clone(old.Left)
	if ids == nil {
		names, err := s.store.List(s.ctx, s.key("journal"))
		if err != nil {
			return nil, nil, err
		}
		for _, name := range slices.AppendSeq(names, maps.Keys(old.Recent)) {
			if id, ok := strings.CutPrefix(name, format1CallPrefix); ok && hub.IsDigest(id) {
				ids = append(ids, id)
			}
		}
		for _, open := range old.Open {
			ids = append(ids, open.ID)
		}
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		entry, inHead := old.Recent[format1CallPrefix+id]
		if !inHead {
			if entry, err = readPart(s, format1CallKind, "journal/"+format1CallPrefix+id); unreadable(err) {
				left = append(left, id)
				continue
			} else if err != nil {
				return nil, nil, err
			}
		}
		call, err := s.fromFormat1(entry.Call)
		if err != nil {
			return nil, nil, err
		}
		calls = append(calls, call)
	}
	return oldestFirst(calls), left, nil
}

// unreadable reports a fault of one record, as opposed to one of the whole store.
func unreadable(err error) bool {
	return fault.Is(err, fault.StorageCorrupt, fault.StorageUnsafe, fault.StorageNewer)
}

func (s *State) fromFormat1(old format1Call) (*ledger.Call, error) {
	acting, err := s.Scope.Member(old.Ref)
	if err != nil {
		return nil, stores.Corrupt(s.key("scope"), "lacks the member of a call")
	}
	id := s.CallID(old.Turn, old.CallID)
	call := &ledger.Call{
		ID: old.ID, Owner: id.Owner, Space: id.Space, CallID: id.Name, Key: id.Key(),
		Conversation: s.ID, Turn: old.Turn, RunID: old.RunID, Actor: s.Scope.Actor(acting),
		Tool: old.Tool, Alias: old.Alias, Declaration: old.Declaration, Revision: old.Revision, ReadOnly: old.ReadOnly, Idempotent: old.Idempotent,
		DigestKey: s.Head.DigestKey, Fingerprint: old.Fingerprint, Typed: old.Typed, CreatedAt: old.CreatedAt,
		State: old.State, SentAt: old.SentAt, Acknowledged: old.Acknowledged, BusinessStatus: old.BusinessStatus, ApprovalID: old.ApprovalID,
		RetryAt: old.RetryAt, Settled: old.Settled,
	}
	if call.RateLimited() {
		call.LimitedAt = old.SentAt
	}
	return call, nil
}

// MoveCalls takes a conversation's calls from format 1 to the ledger, which
// the caller then reindexes. It can be cut off anywhere and run again.
func (c *Conversation) MoveCalls(ctx context.Context) error {
	if state, err := c.Read(ctx); err != nil || state.Head.Format1 == nil {
		return err
	}
	// A process of format 1 may still be running, and takes this lock instead of ours.
	return stores.Locked(ctx, c.store, c.key("conversation"), func(ctx context.Context) error {
		// Once the head is in today's format, that process can change nothing here.
		err := c.Update(ctx, func(tx *Tx) error {
			tx.changed, tx.keepsTime = true, true
			return nil
		})
		if err != nil {
			return err
		}
		return c.Update(ctx, (*Tx).moveCalls)
	})
}

func (tx *Tx) moveCalls() error {
	if tx.Head.Format1 == nil {
		return nil
	}
	calls, left, err := tx.readFormat1Calls()
	if err != nil {
		return err
	}
	stillOpen := slices.DeleteFunc(tx.Head.Format1.Open, func(open format1Open) bool { return !slices.Contains(left, open.ID) })
	tx.Head.Format1, tx.changed, tx.keepsTime = nil, true, true
	if left != nil {
		tx.Head.Format1 = &format1Calls{Open: stillOpen, Left: left}
	}
	for _, call := range calls {
		tx.parts = append(tx.parts, func() error {
			// A record that is there is at least as new.
			if known, err := tx.Ledger().Load(tx.ctx, call.Name()); known != nil || err != nil {
				return err
			}
			return tx.Ledger().Put(tx.ctx, call)
		})
		tx.listCall(call)
		if call.Open() {
			tx.listOpen(call, true)
		}
		tx.removeAfter("journal/" + format1CallPrefix + call.ID)
	}
	return nil
}
