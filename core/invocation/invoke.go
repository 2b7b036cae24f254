package invocation

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// Request is one call, or a repeat of it.
type Request struct {
	// CallID is the host's name for the call. It may be empty for a read.
	CallID    string
	Tool      string
	Ref       string
	Arguments catalog.Arguments
	Wait      Wait
	// AllowDuplicate lifts the duplicate guard. It must come from the host.
	AllowDuplicate bool
	// Expect, if set, is a condition that the result must meet.
	Expect string

	// The rest is for a row of a batch. Separate reports the records of its file's
	// rows, which are separate writes even where they are equal.
	Separate  func(record string) bool
	RowReason string
}

// Caller is whoever makes calls: a host in its turn, `call` or an MCP server.
type Caller interface {
	// ID says how far the name of a call reaches.
	ID(name string) ledger.ID
	// Owns refuses a stored call that was made as somebody else.
	Owns(context.Context, *ledger.Call) error
	// Turn returns the open turn for a new attempt. A caller that would have to
	// start one can first vet the request against a catalog.
	Turn(ctx context.Context, vet Vet) (Turn, error)
}

// Turn is where a new attempt runs.
type Turn struct {
	scope.Group
	TurnID string
	// Catalog, if set, is used in place of the tools that the turn has loaded.
	Catalog *hub.ToolList
}

// Invoke runs a host's call in its turn, or continues or replays it if its id is known.
func Invoke(ctx context.Context, g scope.Group, turnID string, request Request) (Outcome, error) {
	h := newHost(ctx, g, turnID, request.Ref)
	outcome, err := InvokeAs(ctx, g.Connections, h, request)
	h.conclude(ctx, &outcome)
	return outcome, err
}

type host struct {
	group     scope.Group
	turn, ref string
	// space is where its call ids are unique. continuation is set if that is another conversation.
	space        string
	continuation *conversation.State
}

func (h host) ID(name string) ledger.ID {
	return ledger.ID{Space: h.space, Turn: h.turn, Name: name}
}

func (h host) Turn(context.Context, Vet) (Turn, error) {
	return Turn{Group: h.group, TurnID: h.turn}, nil
}

func (h host) Owns(_ context.Context, call *ledger.Call) error {
	if !h.actsAs(call) {
		return errOtherCall()
	}
	return nil
}

func errOtherCall() error {
	return fault.IDConflict.New("this call id was used with another authorization, tool or arguments")
}

// InvokeAs is Invoke for any caller.
func InvokeAs(ctx context.Context, connections *connection.Manager, caller Caller, request Request) (Outcome, error) {
	s, err := newSender(connections, caller, request)
	if err != nil {
		return s.conclude(err)
	}
	return s.follow(ctx, request.Wait, func() error { return s.step(ctx) })
}

func newSender(connections *connection.Manager, caller Caller, request Request) (*sender, error) {
	s := &sender{request: request, caller: caller, id: caller.ID(cmp.Or(request.CallID, "read-"+rand.Text()))}
	s.Connections, s.ledger = connections, ledger.Ledger{Store: connections.Store}
	s.requested = true
	if hub.IsToolName(request.Tool) {
		s.tool = request.Tool
	}
	if err := hostid.Check("call id", cmp.Or(request.CallID, s.id.Name)); err != nil {
		return s, err
	}
	if s.tool == "" {
		return s, fault.ToolNotFound.New("%.64q cannot be the name of a tool", request.Tool)
	}
	return s, CheckCondition(request.Expect)
}

// sender tracks a call whose caller brought the tool and its arguments.
type sender struct {
	tracker
	request Request
	caller  Caller
	id      ledger.ID
	ledger  ledger.Ledger
	// stored and lookalikes are what the ledger had at the start of this step.
	stored, lookalikes []*ledger.Call
	// openEqual is the write in another conversation that last refused this one.
	openEqual *ledger.Call
	lastWrite *ledger.Write
}

// shared reports an id that reaches beyond one turn. It is free again after an
// attempt that never ran.
func (s *sender) shared() bool { return s.id.Owner != ledger.ByHost }

func (s *sender) step(ctx context.Context) error {
	held, unlock, lockErr := s.ledger.Lock(ctx, s.id.Key(), lockWait)
	if lockErr == nil {
		defer unlock()
		ctx = held
	}
	call, err := s.find(ctx)
	if err != nil {
		return err
	}
	if s.steps == 0 && s.readsAgain(ctx, call) {
		call = nil
	}
	if s.call == nil {
		s.replayed = !call.NeverRan()
	}
	s.call = call
	if call.NeverRan() && fault.Is(lockErr, fault.LockConflict) {
		s.undetermined = true
		return fault.InProgress.New("another process is sending this call").Next("Repeat the same command later.")
	}
	if lockErr != nil {
		return lockErr
	}
	if !call.NeverRan() {
		if err := s.continueCall(ctx); err != nil || !s.call.NeverRan() {
			return err
		}
	}
	// A refusal that this command met, and has now confirmed, is its answer.
	if s.refusal != nil && !fault.Is(s.refusal, fault.CapabilityChanged) {
		return s.refusal
	}
	return s.send(ctx)
}

// find returns the stored call that the request repeats, or nil if its id is free.
func (s *sender) find(ctx context.Context) (call *ledger.Call, err error) {
	if s.shared() {
		err = s.ledger.Prepare(ctx)
	}
	if err == nil {
		s.stored, s.lookalikes, err = s.ledger.Find(ctx, s.id)
	}
	if err != nil {
		s.undetermined = true
		return nil, err
	}
	if s.stored == nil {
		return nil, nil
	}
	call = slices.MaxFunc(s.stored, func(a, b *ledger.Call) int { return s.relevance(a) - s.relevance(b) })
	arguments := s.argumentsIfSame(call)
	conflict := s.caller.Owns(ctx, call)
	if call.Lost() {
		conflict = fault.IDConflict.New("the record of this id was damaged, and a person has closed it")
	}
	if conflict == nil && (arguments == nil || call.Owner != s.id.Owner) {
		conflict = errOtherCall()
	}
	switch {
	case conflict == nil:
		s.arguments = arguments
		return call, nil
	case s.shared() && call.Owner == s.id.Owner && (call.NeverRan() || call.Rejected() && arguments == nil) && s.steps == 0:
		return nil, nil
	case !fault.Is(conflict, fault.IDConflict):
		s.undetermined = true
		return nil, conflict
	}
	// The earlier call's state must not read as this one's.
	s.call, s.duplicateOf = nil, call.ID
	return nil, fault.From(conflict).Dispatched(dispatchOf(call))
}

// relevance picks among the several calls that format 1 could store under one id.
func (s *sender) relevance(call *ledger.Call) (rank int) {
	for _, counts := range []bool{
		s.call != nil && s.call.Name() == call.Name(),
		!call.NeverRan() && !call.Rejected() && !call.PlainRead(),
		!call.NeverRan(),
		len(s.stored) > 1 && s.argumentsIfSame(call) != nil,
	} {
		if rank *= 2; counts {
			rank++
		}
	}
	return rank
}

// argumentsIfSame encodes the request's arguments as the call's were, and returns
// them only if they and the tool are the call's.
func (s *sender) argumentsIfSame(call *ledger.Call) jsontext.Value {
	if s.request.Tool != call.Tool && s.request.Tool != call.Alias {
		return nil
	}
	arguments, _, err := s.request.Arguments.Without(call.LeftOut).Encode(catalog.Retyping(call.Typed))
	if err != nil || !call.HasArguments(arguments) {
		return nil
	}
	return arguments
}

// readsAgain reports a read whose repeat should bring fresh data. One that needed
// an approval replays, unless the Hub never heard its answer.
func (s *sender) readsAgain(ctx context.Context, call *ledger.Call) bool {
	if call.NeverRan() || !call.PlainRead() && (!call.ReadOnly || call.State != ledger.ReconciliationRequired) {
		return false
	}
	if s.shared() {
		return true
	}
	if s.inherited(call) {
		_, _, err := s.caller.(host).group.ReadOpen(ctx, call.Turn)
		return err == nil
	}
	state, err := s.open(ctx, call)
	return err == nil && !call.Unfinished() && state.IsOpen(call.Turn)
}

// open moves to a stored call's conversation, which may be one of an earlier login.
func (s *sender) open(ctx context.Context, call *ledger.Call) (state *conversation.State, err error) {
	if s.Conversation == nil || s.ID != call.Conversation {
		if s.Group, err = scope.Open(s.Connections, call.Conversation); err != nil {
			return nil, err
		}
	}
	return s.Read(ctx)
}

func (s *sender) continueCall(ctx context.Context) error {
	if s.call.Unfinished() {
		s.call.Expect = cmp.Or(s.request.Expect, s.call.Expect)
	}
	state, err := s.open(ctx, s.call)
	if err != nil {
		return err
	}
	if s.inherited(s.call) {
		return s.replayInherited(ctx, state)
	}
	s.turnEnded = !state.IsOpen(s.call.Turn)
	return s.recover(ctx, state, permission{store: true, dispatch: !s.turnEnded, turn: s.call.Turn})
}
