package conversation

import (
	"strings"

	"bailinghub/stores"
)

// The journal holds what must be found by name for ever: ended turns, uploads,
// and notes of what was already said or done. A new entry is committed inside
// the head, which makes a step one durable write. Later steps move entries to
// files of their own, in batches.

var entryKind = stores.Kind[entry]{Schema: "bailinghub.journal", Version: 2, Limit: 1 << 20, Upgrades: map[int]stores.Upgrade{1: editing(unchainCalls)}}

// maxRecentWeight keeps the head within a few kilobytes.
const maxRecentWeight = 12

type entry struct {
	Turn   *Turn   `json:"turn,omitzero"`
	Upload *upload `json:"upload,omitzero"`
	Note   string  `json:"note,omitempty"`
}

func (e entry) weight() int {
	if e.Turn != nil {
		return 1 + len(e.Turn.Runs)/4
	}
	return 1
}

// entry returns the zero value if there is none by that name.
func (s *State) entry(name string) (entry, error) {
	if recent, ok := s.Head.Recent[name]; ok {
		return recent, nil
	}
	stored, _, err := entryKind.Load(s.ctx, s.store, s.key("journal/"+name))
	return stored, err
}

func (s *State) verifyJournal() error {
	names, err := s.store.List(s.ctx, s.key("journal"))
	for _, name := range names {
		if err == nil && !strings.HasPrefix(name, format1CallPrefix) {
			_, err = s.entry(name)
		}
	}
	return err
}

func (tx *Tx) journal(name string, value entry) {
	if tx.Head.Recent == nil {
		tx.Head.Recent = map[string]entry{}
	}
	tx.Head.Recent[name], tx.journaled[name], tx.changed = value, true, true
}

// spillJournal moves only what an earlier step committed: a file must never
// show a step that the head then fails to record.
func (tx *Tx) spillJournal() {
	weight := 0
	for _, recent := range tx.Head.Recent {
		weight += recent.weight()
	}
	if weight <= maxRecentWeight {
		return
	}
	for name, recent := range tx.Head.Recent {
		if !tx.journaled[name] {
			writePart(tx, entryKind, "journal/"+name, recent)
			delete(tx.Head.Recent, name)
		}
	}
}
