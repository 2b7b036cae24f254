package conversation

import (
	"context"
	"maps"
	"slices"
	"strings"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/stores"
)

// A conversation's members are fixed, so a new login needs a new conversation. One
// that continues another shares the digest key and the call ids of the first in its
// chain, and the chain's ended turns are in one index. So a look-up costs the same
// however many logins came before.

const continuedDir = "continued"

// Continuation is what a conversation has from those before it.
type Continuation struct {
	From  string `json:"from"`
	First string `json:"first"`
	// Earlier is From, and those before it that still had open or unreported calls.
	Earlier []string `json:"earlier"`
	// Guarded is their writes that count as the open turn's own: those that were open
	// when it began, and for the first turn those of the turn that was cut off.
	Guarded []guardedWrite `json:"guarded,omitempty"`
	// CutOff is the turn that From left open. It can be started again here.
	CutOff cutOffTurn `json:"cut_off,omitzero"`
}

type guardedWrite struct {
	Record      string `json:"record"`
	Ref         string `json:"ref"`
	Fingerprint string `json:"fingerprint"`
}

type cutOffTurn struct {
	ID            string `json:"id"`
	MessageDigest string `json:"message_digest"`
}

func (c *Continuation) guard(call *ledger.Call) {
	if write := (guardedWrite{call.Name(), call.Actor.Ref, call.Fingerprint}); !call.ReadOnly && !call.NeverRan() && !slices.Contains(c.Guarded, write) {
		c.Guarded = append(c.Guarded, write)
	}
}

// first is the id under which the host's call ids are unique.
func (s *State) first() string {
	if s.Head.Continues != nil {
		return s.Head.Continues.First
	}
	return s.ID
}

// Knows reports a call of this conversation, or of another in its chain of continuations.
func (s *State) Knows(call *ledger.Call) bool {
	return call.Conversation == s.ID || call.Owner == ledger.ByHost && call.Space == s.first()
}

// RefOf is the ref that the call's person has in this conversation.
func (s *State) RefOf(call *ledger.Call) string {
	i := slices.IndexFunc(s.Scope.Members, func(m Member) bool { return m.SameLogin(MemberOf(call.Actor)) })
	if call.Conversation == s.ID || i < 0 {
		return call.Actor.Ref
	}
	return s.Scope.Members[i].Ref
}

// SameLogin reports members that a new login would replace alike.
func (m Member) SameLogin(other Member) bool { return m.SamePerson(other) && m.App == other.App }

// Inheritance is the start of a head that continues another.
type Inheritance struct{ head Head }

// Inherit makes the conversation a continuation, if this step freezes its scope.
func (tx *Tx) Inherit(inheritance *Inheritance) { tx.inheritance = inheritance }

func (i *Inheritance) applyTo(head *Head) {
	if i != nil {
		head.DigestKey, head.Continues, head.Task, head.AnsweredAt = i.head.DigestKey, i.head.Continues, i.head.Task, i.head.AnsweredAt
	}
}

// HandOver readies what a continuation needs, and changes none of this conversation's records.
func (s *State) HandOver() (*Inheritance, error) {
	if err := s.leftBehind(anyCall); err != nil {
		return nil, err
	}
	next := &Continuation{From: s.ID, First: s.first(), Earlier: []string{s.ID}}
	if before := s.Head.Continues; before != nil {
		next.Earlier = append(s.unfinishedEarlier(""), s.ID)
		if s.Head.Turns == 0 || s.Head.Turn != nil {
			next.Guarded, next.CutOff = before.Guarded, before.CutOff
		}
	}
	if turn := s.Head.Turn; turn != nil {
		next.CutOff = cutOffTurn{turn.ID, turn.MessageDigest}
		for _, run := range turn.Runs {
			for call, err := range s.CallsOf(run) {
				if err != nil {
					return nil, err
				}
				next.guard(call)
			}
		}
	}
	head := Head{DigestKey: s.Head.DigestKey, Continues: next, AnsweredAt: s.Head.AnsweredAt}
	if s.Head.Task != nil {
		// New logins are not enrolled, so the Hub would let them run unrestricted.
		head.Task = &Task{}
	}
	return &Inheritance{head}, stores.Locked(s.ctx, s.store, stores.LockName(continuedDir, folderOf(s.first())[:32]), s.shareTurns)
}

func (s *State) sharedKey(name string) string {
	return continuedDir + "/" + folderOf(s.first()) + "/" + name
}

func sharedTurnName(turnID string) string { return "turn-" + digests.Of("turn", turnID)[:32] }

// shareTurns copies the ended turns, and the notes of their messages, to the chain's index.
func (s *State) shareTurns(ctx context.Context) error {
	names, err := s.store.List(ctx, s.key("journal"))
	if err != nil {
		return err
	}
	var copies []func() error
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(s.Head.Recent))))) {
		if !strings.HasPrefix(name, "turn-") && !strings.HasPrefix(name, "message-") {
			continue
		}
		copies = append(copies, func() error {
			shared, err := s.entry(name)
			if err != nil {
				return err
			}
			if shared.Turn != nil {
				turn := *shared.Turn
				turn.Runs = nil
				name, shared.Turn = sharedTurnName(turn.ID), &turn
			}
			return entryKind.Replace(ctx, s.store, s.sharedKey(name), shared)
		})
	}
	return together(copies)
}

// entryInChain is the journal's entry by its own name or, failing that, the one
// that an earlier conversation shared.
func (s *State) entryInChain(name, sharedName string) (entry, error) {
	found, err := s.entry(name)
	if err != nil || found != (entry{}) || s.Head.Continues == nil {
		return found, err
	}
	found, _, err = entryKind.Load(s.ctx, s.store, s.sharedKey(sharedName))
	return found, err
}

// RequireSameAsCutOff refuses the id of the turn that was cut off for another
// message, whose calls would be answered with that turn's.
func (h *Head) RequireSameAsCutOff(turnID, message string) error {
	if c := h.Continues; c != nil && c.CutOff.ID == turnID && c.CutOff.MessageDigest != h.Digest(message) {
		return fault.IDConflict.New("this turn was started with another message")
	}
	return nil
}

// Earlier reads the conversations before this one that may have calls which concern
// it. One that cannot be read gives the error, unless it was written off.
func (s *State) Earlier() (earlier []*State, failure error) {
	if s.Head.Continues == nil {
		return nil, nil
	}
	for _, id := range s.Head.Continues.Earlier {
		if state, err := s.readEarlier(id); state != nil {
			earlier = append(earlier, state)
		} else if err != nil {
			failure = err
		}
	}
	return earlier, failure
}

func (s *State) readEarlier(id string) (*State, error) {
	c := inFolder(s.store, folderOf(id))
	c.ID = id
	state, err := c.Read(s.ctx)
	if err == nil && !state.Scope.Business() {
		err = stores.Corrupt(c.key("scope"), "missing, though a later conversation continues it")
	}
	switch {
	case err == nil:
		return state, nil
	case c.Listed().WrittenOff(s.ctx):
		return nil, nil
	}
	return nil, err
}

// unfinishedEarlier lists those of Earlier that are still needed. keep always is.
func (s *State) unfinishedEarlier(keep string) []string {
	return slices.DeleteFunc(slices.Clone(s.Head.Continues.Earlier), func(id string) bool {
		state, _ := s.readEarlier(id)
		return id != keep && state != nil && len(state.Head.OpenCalls) == 0 && !state.Head.hasUnreported()
	})
}

// guardEarlierWrites begins a turn's guard. What it cannot read stops the turn's writes later.
func (tx *Tx) guardEarlierWrites(turnID string) {
	c := tx.Head.Continues
	if c == nil {
		return
	}
	if tx.Head.Turns > 1 && turnID != c.CutOff.ID {
		c.Guarded = nil
	}
	c.Earlier = tx.unfinishedEarlier(c.From)
	earlier, _ := tx.Earlier()
	for _, state := range earlier {
		open, _ := state.ReadableOpenCalls()
		for _, call := range open {
			c.guard(call)
		}
	}
}

// InheritedDuplicate is Duplicate for the writes of earlier conversations.
func (s *State) InheritedDuplicate(call *ledger.Call, arguments []byte) (string, error) {
	if call.ReadOnly || s.Head.Continues == nil {
		return "", nil
	}
	earlier, err := s.Earlier()
	if err != nil {
		return "", err
	}
	var candidates []*ledger.Call
	for _, state := range earlier {
		open, err := state.OpenCalls()
		if err != nil {
			return "", err
		}
		candidates = append(candidates, open...)
	}
	fingerprints := map[string]string{}
	for _, write := range s.Head.Continues.Guarded {
		if fingerprints[write.Ref] == "" {
			fingerprints[write.Ref] = ledger.Fingerprint(s.Head.DigestKey, write.Ref, call.Tool, arguments)
		}
		if write.Fingerprint != fingerprints[write.Ref] {
			continue
		}
		other, err := s.Ledger().Load(s.ctx, write.Record)
		if err == nil && other == nil {
			err = stores.Corrupt(ledger.RecordKey(write.Record), "missing")
		}
		if err != nil {
			return "", err
		}
		candidates = append(candidates, other)
	}
	for _, other := range candidates {
		if (other.Open() || repeatWouldHarm(other)) && other.Name() != call.Name() && other.Tool == call.Tool &&
			MemberOf(other.Actor).SameLogin(MemberOf(call.Actor)) && other.HasArguments(arguments) {
			return other.ID, nil
		}
	}
	return "", nil
}
