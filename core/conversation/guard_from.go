package conversation

import (
	"slices"

	"bailinghub/core/ledger"
)

// An MCP server goes on in a new conversation after a new login, while its model is
// still at work. The duplicate guard then also reads the conversation that it left.

// guardTurn is the turn from which the duplicate guard counts, or "" if it counts none.
func (h *Head) guardTurn() string {
	if h.GuardTurn == "" && h.Turn != nil {
		return h.Turn.ID
	}
	return h.GuardTurn
}

// Guarding lists the conversations whose applied writes the guard refuses here.
func (s *State) Guarding() []string {
	if s.Head.guardTurn() == "" {
		return s.Head.GuardFrom
	}
	return append(slices.Clone(s.Head.GuardFrom), s.ID)
}

// GuardFrom makes the guard read other conversations too, until CarryGuard(false).
func (tx *Tx) GuardFrom(ids ...string) {
	for _, id := range ids {
		if !slices.Contains(tx.Head.GuardFrom, id) {
			tx.Head.GuardFrom, tx.changed = append(tx.Head.GuardFrom, id), true
		}
	}
}

// KeepGuard makes a conversation with no open turn note the writes that are applied
// from now on. turnID is the turn, in another conversation, that they count for.
func (tx *Tx) KeepGuard(turnID string) {
	if tx.Head.guardTurn() == "" {
		tx.Head.GuardTurn, tx.changed = turnID, true
	}
}

// DuplicateElsewhere is Duplicate in the conversations of GuardFrom. Each has its own
// digest key, so it needs the call's arguments.
func (s *State) DuplicateElsewhere(call *ledger.Call, arguments []byte) (string, error) {
	if call.ReadOnly {
		return "", nil
	}
	for _, id := range s.Head.GuardFrom {
		c, err := Open(s.store, id)
		if err != nil {
			return "", err
		}
		earlier, err := c.Read(s.ctx)
		if err != nil && !earlier.Head.Abandoned && !c.Listed().WrittenOff(s.ctx) {
			return "", err
		}
		i := slices.IndexFunc(earlier.Scope.Members, MemberOf(call.Actor).SamePerson)
		if err != nil || i < 0 || earlier.Head.guardTurn() == "" {
			continue
		}
		there := *call
		there.Fingerprint = ledger.Fingerprint(earlier.Head.DigestKey, earlier.Scope.Members[i].Ref, call.Tool, arguments)
		if original, err := earlier.Duplicate(&there); original != "" || err != nil {
			return original, err
		}
	}
	return "", nil
}
