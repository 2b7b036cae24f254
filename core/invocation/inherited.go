package invocation

import (
	"context"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// A conversation that continues another finds that one's calls under their ids. It
// can replay them, but never send them: they belong to other logins.

// newHost goes on without the conversation if it cannot be read, since the ledger
// alone can answer a repeat. requireOwnIDs then stops anything new.
func newHost(ctx context.Context, g scope.Group, turnID, ref string) host {
	h := host{group: g, turn: turnID, ref: ref, space: g.ID}
	if state, err := g.Read(ctx); err == nil && state.Head.Continues != nil {
		h.space, h.continuation = state.Head.Continues.First, state
	}
	return h
}

// actsAs reports that the host named no member, or the person who made the call.
func (h host) actsAs(call *ledger.Call) bool {
	return h.ref == "" || h.ref == call.Actor.Ref || h.continuation != nil && h.ref == h.continuation.RefOf(call)
}

// conclude puts an outcome in this conversation's terms.
func (h host) conclude(ctx context.Context, outcome *Outcome) {
	if outcome.Replayed || outcome.ApprovalID != 0 {
		NoteHeard(ctx, h.group, h.turn, *outcome)
	}
	if h.continuation != nil && outcome.Replayed {
		outcome.Inherited = outcome.Conversation != h.group.ID
		if call, _ := h.group.Ledger().ByInvocation(ctx, outcome.ID); call != nil {
			outcome.Ref = h.continuation.RefOf(call)
		}
	}
}

// inherited reports a call that the host made in a conversation which this one continues, or which continues it.
func (s *sender) inherited(call *ledger.Call) bool {
	h, byHost := s.caller.(host)
	return byHost && call.Conversation != h.group.ID
}

// requireOwnIDs refuses a new attempt if newHost could not read the conversation, and so
// did not look for the id among those of the conversation that it continues.
func (s *sender) requireOwnIDs(state *conversation.State) error {
	if c := state.Head.Continues; c != nil && c.First != s.id.Space {
		return fault.OutcomeUnknown.New("the earlier calls of this conversation could not be looked up").Next("Repeat the same command.")
	}
	return nil
}

func (s *sender) replayInherited(ctx context.Context, state *conversation.State) error {
	s.turnEnded = true
	if s.Blocked(ctx, state) == nil {
		// What stops the earlier logins must not read as a block of the new ones.
		if err := s.recover(ctx, state, permission{store: true}); !scope.IsRejection(err) {
			return err
		}
	}
	return nil
}
