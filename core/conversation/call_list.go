package conversation

import (
	"fmt"
	"iter"
	"slices"

	"bailinghub/core/ledger"
	"bailinghub/stores"
)

const (
	callPagesDir = "calls"
	callsPerPage = 32
)

var callPageKind = stores.Kind[[]listedCall]{Schema: "bailinghub.call-list", Version: 1, Limit: 64 << 10}

// callList names the calls that were made in a conversation, in order. The newest
// are in the head, and the rest in numbered pages that never change.
type callList struct {
	Pages  int          `json:"pages,omitzero"`
	Newest []listedCall `json:"newest,omitempty"`
}

type listedCall struct {
	Record string `json:"record"`
	RunID  string `json:"run_id"`
}

func callPageName(n int) string { return fmt.Sprintf("%s/%08d", callPagesDir, n) }

func (tx *Tx) listCall(call *ledger.Call) {
	list := &tx.Head.Calls
	list.Newest, tx.changed = append(list.Newest, listedCall{call.Name(), call.RunID}), true
	if len(list.Newest) == callsPerPage {
		list.Pages++
		writePart(tx, callPageKind, callPageName(list.Pages), list.Newest)
		list.Newest = nil
	}
}

// listedCalls walks the list from its end.
func (s *State) listedCalls() iter.Seq2[listedCall, error] {
	return func(yield func(listedCall, error) bool) {
		page, err := s.Head.Calls.Newest, s.RequireUpgraded()
		for n := s.Head.Calls.Pages; err == nil; n-- {
			for _, listed := range slices.Backward(page) {
				if !yield(listed, nil) {
					return
				}
			}
			if n == 0 {
				return
			}
			page, err = readPart(s, callPageKind, callPageName(n))
		}
		yield(listedCall{}, err)
	}
}

// CallsOf reads a run's calls, newest first, and no further back than it must.
func (s *State) CallsOf(run Run) iter.Seq2[*ledger.Call, error] {
	return func(yield func(*ledger.Call, error) bool) {
		if run.Calls == 0 {
			return
		}
		left, seen := run.Calls, map[string]bool{}
		for listed, err := range s.listedCalls() {
			if err == nil && listed.RunID != run.ID {
				continue
			}
			var call *ledger.Call
			if err == nil && !seen[listed.Record] {
				call, err = s.ownCall(listed.Record)
			}
			seen[listed.Record] = true
			if left--; (call != nil || err != nil) && !yield(call, err) || left == 0 {
				return
			}
		}
	}
}

// AllCalls loads every call of the conversation, oldest first.
func (s *State) AllCalls() (calls []*ledger.Call, err error) {
	if _, byCall := callIDIn(s.ID); s.Head.Pruned || byCall && s.Scope.State == Unselected {
		// Pruning removed the list.
		for call, err := range s.Ledger().All(s.ctx) {
			if err != nil {
				return nil, err
			}
			if call.Conversation == s.ID {
				calls = append(calls, call)
			}
		}
		return oldestFirst(calls), nil
	}
	return s.listedRecords()
}

func (s *State) listedRecords() (calls []*ledger.Call, err error) {
	seen := map[string]bool{}
	for listed, err := range s.listedCalls() {
		if err != nil {
			return nil, err
		}
		if seen[listed.Record] {
			continue
		}
		seen[listed.Record] = true
		call, err := s.ownCall(listed.Record)
		if err != nil {
			return nil, err
		}
		if call != nil {
			calls = append(calls, call)
		}
	}
	slices.Reverse(calls)
	return oldestFirst(calls), nil
}
