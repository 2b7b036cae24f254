package invocation

import (
	"cmp"
	"context"
	"slices"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// send makes an attempt at a call that is new, or provably never ran. If the
// catalog has moved on, it tries once more with the new revision.
func (s *sender) send(ctx context.Context) error {
	if err := s.checkNewID(); err != nil {
		return err
	}
	turn, err := s.caller.Turn(ctx, s.vet)
	if err != nil {
		s.undetermined = s.undetermined || s.stored == nil && fault.ClassOf(err) == fault.Storage && fault.From(err).Dispatch == fault.DispatchUnknown
		return err
	}
	s.Group, s.turnEnded = turn.Group, false
	if s.call != nil && (s.call.Conversation != s.ID || s.call.Turn != turn.TurnID || turn.Catalog != nil) {
		// What it was bound to belongs to another turn.
		s.call = nil
	}
	stale := fault.Is(s.refusal, fault.CapabilityChanged) && s.call != nil
	if !stale {
		err = s.afterEqualWrites(ctx, func() error { return s.attempt(ctx, turn, false) })
		stale = fault.Is(err, fault.CapabilityChanged) && s.call != nil && s.call.NeverRan()
	}
	if stale {
		turn.Catalog = nil
		err = s.afterEqualWrites(ctx, func() error { return s.attempt(ctx, turn, true) })
	}
	return err
}

// attempt binds, proves, reserves and posts. With refresh it first reads the catalog again.
func (s *sender) attempt(ctx context.Context, in Turn, refresh bool) error {
	state, err := s.Read(ctx)
	if err == nil && s.stored == nil {
		err = cmp.Or(s.requireOwnIDs(state), state.RequireAbsent(ledger.RecordName(s.id.Invocation())))
	}
	if err != nil {
		// Only the conversation could have shown that a record is missing.
		s.undetermined = s.stored == nil
		return err
	}
	turn, err := state.OpenTurn(in.TurnID)
	if err != nil {
		return err
	}
	if err := s.Usable(ctx, state); err != nil {
		return err
	}
	var call *ledger.Call
	switch {
	case refresh:
	case s.call != nil:
		// The Hub may hold an unfinished record, which only its own revision matches.
		call = new(*s.call)
	default:
		if call, err = s.bind(state, turn, in.Catalog); err != nil && !fault.Is(err, fault.ToolNotFound) {
			return err
		}
	}
	var lookup *lookup
	if call == nil {
		lookup = s.newLookup(state, turn)
	} else if err := s.guard(ctx, state, call); err != nil {
		return err
	}

	proof, err := s.Prove(ctx, state, scope.ToAct, lookup.round(ctx)...)
	if err != nil {
		return err
	}
	if lookup != nil {
		if call, err = s.bindLookedUp(ctx, proof, lookup); err != nil {
			return err
		}
	}
	if err := s.reserve(ctx, proof, call); err != nil {
		return err
	}
	before := *call
	before.State = ledger.NotDispatched
	s.call, s.replayed, s.refusal, s.newRow = call, false, nil, state.Owner() == ledger.ByBatch
	return s.post(ctx, proof, before, false)
}

// bind makes the record of a call: its member, its run and a loaded declaration.
func (s *sender) bind(state *conversation.State, turn *conversation.Turn, tools *hub.ToolList) (*ledger.Call, error) {
	name, ref := s.wanted()
	member, err := state.Scope.Member(ref)
	if err != nil {
		return nil, err
	}
	runID, err := RunOf(state, turn, member)
	if err != nil {
		return nil, err
	}
	var window *catalog.Window
	if tools != nil {
		window = windowOf(member, tools, name)
	} else if window, err = state.Window(turn); err != nil {
		return nil, err
	}
	entry, err := window.Find(name, member.Ref)
	if err != nil {
		return nil, err
	}
	revision := window.Members[member.Ref].Revision
	if s.call != nil {
		if entry.Digest != s.call.Declaration {
			return nil, errChanged(s.call)
		}
		repeat := *s.call
		repeat.Revision = revision
		return &repeat, nil
	}

	call, err := s.describe(entry, state.Scope.Actor(member))
	if err != nil {
		return nil, err
	}
	call.Conversation, call.Turn, call.RunID, call.Revision = s.ID, turn.ID, runID, revision
	call.DigestKey, call.Fingerprint = state.Head.DigestKey, ledger.Fingerprint(state.Head.DigestKey, member.Ref, call.Tool, s.arguments)
	return call, nil
}

// wanted is the tool and member as an earlier attempt settled them, if there was one.
func (s *sender) wanted() (tool, ref string) {
	if s.call != nil {
		return s.call.Tool, s.call.Actor.Ref
	}
	return s.request.Tool, s.request.Ref
}

func windowOf(member conversation.Member, tools *hub.ToolList, name string) *catalog.Window {
	window := &catalog.Window{}
	var named []hub.Tool
	for _, tool := range tools.Tools {
		if tool.Name == name {
			named = append(named, tool)
		}
	}
	window.Merge(catalog.Found{Ref: member.Ref, Revision: tools.Revision, Tools: named})
	return window
}

// describe checks the request against a declaration, and fills in as much of its
// record as does not depend on a conversation.
func (s *sender) describe(entry catalog.Entry, actor ledger.Actor) (call *ledger.Call, err error) {
	tool := entry.Tool
	if !tool.ReadOnly {
		if s.request.CallID == "" {
			return nil, fault.CallIDRequired.New("%s is not read-only, so it needs a call id", tool.Name)
		}
		if err := hostid.CheckNewWrite("call id", s.request.CallID); err != nil {
			return nil, err
		}
	}
	call = &ledger.Call{
		ID: s.invocationID(tool.ReadOnly), Owner: s.id.Owner, Space: s.id.Space, CallID: s.id.Name, Key: s.id.Key(), Actor: actor,
		Tool: tool.Name, Declaration: entry.Digest, ReadOnly: tool.ReadOnly, Idempotent: tool.Idempotent,
		Expect: s.request.Expect, Reason: s.request.RowReason,
	}
	if entry.Name != tool.Name {
		call.Alias = entry.Name
	}
	call.LeftOut = s.request.Arguments.LeftOut(tool)
	s.arguments, call.Typed, err = s.request.Arguments.Without(call.LeftOut).Encode(tool.Typing())
	return call, err
}

// invocationID keeps a write's id through any number of attempts that never ran.
func (s *sender) invocationID(readOnly bool) string {
	first := s.id.Invocation()
	i := slices.IndexFunc(s.stored, func(call *ledger.Call) bool { return call.Name() == ledger.RecordName(first) })
	switch {
	case readOnly && (s.shared() || i >= 0):
		// A shared id may have read before, though its record has been pruned.
		return ledger.Reread(first)
	case i < 0 || s.stored[i].ReadOnly:
		return first
	case s.stored[i].Rejected():
		return ledger.Corrected(s.stored[i].ID)
	}
	return s.stored[i].ID
}

func errChanged(call *ledger.Call) error {
	return fault.CapabilityChanged.New("%s was changed or withdrawn, so the call did not run", call.Tool).
		Next("Search the capabilities again. If the tool still fits, call it with a new call id.")
}

// RunOf returns a member's run in a turn, or says how to start one.
func RunOf(state *conversation.State, turn *conversation.Turn, member conversation.Member) (string, error) {
	switch id := turn.Runs[member.Ref].ID; {
	case id != "":
		return id, nil
	case state.Scope.CrossSystem():
		return "", fault.TargetNotOpen.New("%s has not been searched in this turn", member.Ref)
	case state.Head.Task != nil && state.Head.Task.Binding == nil:
		return "", scope.UnverifiedTask()
	}
	return "", fault.RunNotStarted.New("%s has no run in this turn", member.Ref)
}
