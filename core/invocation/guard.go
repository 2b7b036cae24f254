package invocation

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/stores"
)

// checkNewID refuses an id that a spreadsheet or an editor may have made out of another.
func (s *sender) checkNewID() error {
	if s.request.CallID == "" || slices.ContainsFunc(s.stored, func(call *ledger.Call) bool { return call.ReadOnly && !call.NeverRan() }) {
		return nil
	}
	if err := hostid.CheckNew("call id", s.request.CallID); err != nil {
		return err
	}
	for _, other := range s.lookalikeWrites() {
		if s.argumentsIfSame(other) != nil {
			s.duplicateOf = other.ID
			return fault.InvalidInput.New("the id %+q differs from the earlier %+q only in leading zeros, spaces or invisible characters, and has the same arguments", s.id.Name, other.CallID).
				Next("If it is the same write, use the earlier id. If it is another one, give it an id that differs by more.")
		}
	}
	return nil
}

// lookalikeWrites are the tool's writes that may have run under another spelling of the id.
func (s *sender) lookalikeWrites() []*ledger.Call {
	return slices.DeleteFunc(slices.Clone(s.lookalikes), func(other *ledger.Call) bool {
		return other.NeverRan() || other.Rejected() || other.ReadOnly || other.Tool != s.request.Tool && other.Alias != s.request.Tool
	})
}

// Vet says why a request cannot run as this member with this catalog, if it cannot.
type Vet func(context.Context, conversation.Member, *hub.ToolList) error

func (s *sender) vet(ctx context.Context, member conversation.Member, tools *hub.ToolList) error {
	entry, err := windowOf(member, tools, s.request.Tool).Find(s.request.Tool, member.Ref)
	if err != nil {
		return withSuggestion(err, s.request.Tool, *tools)
	}
	call, err := s.describe(entry, conversation.Scope{}.Actor(member))
	if err == nil {
		err = entry.Tool.Validate(s.arguments)
	}
	if err != nil || call.ReadOnly {
		return err
	}
	return s.afterEqualWrites(ctx, func() error { return s.guardAcrossConversations(ctx, call) })
}

// reserve stores the call as Unknown. The guard and the reservation share one hold
// of the locks, so of two equal writes that start together, the second finds the first.
func (s *sender) reserve(ctx context.Context, proof *scope.Proof, call *ledger.Call) error {
	admit := func(ctx context.Context) error {
		return proof.Admit(ctx, func(tx *conversation.Tx) error {
			turn, err := tx.OpenTurn(call.Turn)
			if err != nil {
				return err
			}
			if err := s.guard(ctx, tx.State, call); err != nil {
				return err
			}
			counted := slices.ContainsFunc(append(s.stored, s.call), func(earlier *ledger.Call) bool {
				return earlier != nil && earlier.Name() == call.Name() && earlier.RunID == call.RunID
			})
			return tx.Reserve(tx.Context(), turn, call, !counted)
		})
	}
	if call.ReadOnly {
		return admit(ctx)
	}
	if err := s.nameGuard(ctx, call); err != nil {
		return err
	}
	return s.ledger.WithGuard(ctx, call.Guard, admit)
}

func (s *sender) write(call *ledger.Call) *ledger.Write {
	if w := s.lastWrite; w == nil || w.Person != call.Actor.Person || w.Tool != call.Tool || !bytes.Equal(w.Arguments, s.arguments) {
		s.lastWrite = &ledger.Write{Person: call.Actor.Person, Workspace: call.Actor.Workspace, Tool: call.Tool, Arguments: s.arguments, Separate: s.request.Separate}
	}
	return s.lastWrite
}

func (s *sender) nameGuard(ctx context.Context, call *ledger.Call) (err error) {
	call.Guard, err = s.ledger.GuardName(ctx, s.write(call))
	return err
}

// guard refuses a write that an earlier call has made, or still may.
func (s *sender) guard(ctx context.Context, state *conversation.State, call *ledger.Call) error {
	original, err := state.Duplicate(call)
	if original == "" && err == nil {
		original, err = state.InheritedDuplicate(call, s.arguments)
	}
	if original == "" && err == nil {
		original, err = state.DuplicateElsewhere(call, s.arguments)
	}
	switch {
	case original != "" && ledger.RecordName(original) == call.Name():
		s.undetermined = true
		return fault.StorageCorrupt.New("this call has run, and its record is missing")
	case err != nil && !s.request.AllowDuplicate || call.ReadOnly:
		return err
	case original != "" && !s.request.AllowDuplicate:
		s.duplicateOf = original
		return fault.DuplicateWrite.New("this would repeat the write %s", original)
	case s.shared():
		return s.guardAcrossConversations(ctx, call)
	}
	return nil
}

// guardAcrossConversations is for `call` and `mcp`, whose own conversation is not
// all that their person has done.
func (s *sender) guardAcrossConversations(ctx context.Context, call *ledger.Call) error {
	if err := conversation.RequireAllUpgraded(ctx, s.ledger.Store, s.id, conversation.MemberOf(call.Actor)); err != nil {
		s.undetermined = fault.From(err).Dispatch == fault.DispatchUnknown
		return err
	}
	if s.request.AllowDuplicate {
		return nil
	}
	if err := s.nameGuard(ctx, call); err != nil {
		return err
	}
	open, err := s.ledger.OpenEqual(ctx, call.Guard, s.write(call), call.Name())
	if unreadable, ok := errors.AsType[*stores.Error](err); ok && unreadable.Where == ledger.RecordKey(call.Name()) {
		s.undetermined = true
	}
	if open == nil {
		return err
	}
	s.duplicateOf, s.openEqual = open.ID, open
	return fault.DuplicateWrite.New("this would repeat the write %s, which is still open", open.ID).Detailed("conversation %s", open.Conversation)
}

// afterEqualWrites waits for an equal write that another process is sending, and
// tries again. Writes that run side by side then end as if run one by one, where
// only one that stays open refuses the next.
func (s *sender) afterEqualWrites(ctx context.Context, try func() error) error {
	for awaited := ""; ; {
		s.duplicateOf, s.openEqual = "", nil
		err := try()
		if s.openEqual == nil || s.openEqual.ID == awaited || s.openEqual.Key == s.id.Key() {
			return err
		}
		awaited = s.openEqual.ID
		_, unlock, lockErr := s.ledger.Lock(ctx, s.openEqual.Key, lockWait)
		if lockErr != nil {
			return err
		}
		unlock()
	}
}
