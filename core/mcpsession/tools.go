package mcpsession

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/modeltools"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// Answer handles one MCP tool call. Nothing in it can choose a connection, a
// conversation or a file, or lift the duplicate guard.
func (s *Session) Answer(ctx context.Context, call catalog.ToolCall, wait invocation.Wait) (any, error) {
	answer, err := modeltools.Route(ctx, s, call, wait)
	if fault.Is(err, fault.TurnClosed) {
		// The turn was ended before anything ran, and a model cannot start one.
		return modeltools.Route(ctx, s, call, wait)
	}
	if fault.Is(err, fault.ConversationClosed, fault.ArchiveFull) {
		err = fault.From(err).Next("Stop. A person must restart this MCP server.")
	}
	return answer, err
}

// Turn implements modeltools.Session, and starts a turn if none is open.
func (s *Session) Turn(ctx context.Context) (scope.Group, string, error) {
	id, err := s.openTurn(ctx)
	return s.Group, id, err
}

// Invoke implements modeltools.Session. All business tools go through one MCP tool.
func (s *Session) Invoke(ctx context.Context, call catalog.ToolCall, wait invocation.Wait) (any, error) {
	if call.Name != catalog.InvokeTool {
		return nil, fault.ToolNotFound.New("this server has no tool %.64q", call.Name)
	}
	return catalog.Answer(call, func(input invokeInput) (invocation.Outcome, error) { return s.invoke(ctx, input, wait) })
}

// Reach implements modeltools.Session. It includes a call that these servers made under an earlier login.
func (s *Session) Reach(ctx context.Context, invocationID string, toResume bool) (scope.Group, string, error) {
	call, err := s.Ledger().ByInvocation(ctx, invocationID)
	if call == nil || call.Owner != ledger.ByMCP || call.Space != s.requestSpace || !s.actsAs(call.Actor, "") {
		return s.Group, "", err
	}
	if toResume && call.Unfinished() {
		// The duplicate guard remembers a write for the turn in which it ran.
		_, _ = s.openTurn(ctx)
	}
	g, err := scope.Open(s.Connections, call.Conversation)
	return g, "", err
}

// actsAs reports whether the actor is one of the members: the one that ref names, if any.
func (s *Session) actsAs(actor ledger.Actor, ref string) bool {
	return slices.ContainsFunc(s.Scope.Members, func(m conversation.Member) bool {
		return m.SamePerson(conversation.MemberOf(actor)) && (ref == "" || ref == m.Ref || ref == actor.Ref)
	})
}

// briefed is a search result with whatever the model has not yet been told.
type briefed struct {
	*turn.Found
	Directory []turn.DirectoryEntry `json:"directory,omitempty"`
}

// Search implements modeltools.Session. The first answer in a turn carries the turn's context.
func (s *Session) Search(ctx context.Context, request turn.SearchRequest) (any, error) {
	id, err := s.openTurn(ctx)
	if err != nil {
		return nil, err
	}
	request.Bare = true
	// A target's context can come beside the failure of its first search.
	found, err := turn.Search(ctx, s.Group, id, request)
	if found == nil {
		return nil, err
	}
	answer := &briefed{Found: found}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.briefing != nil {
		answer.Directory = s.briefing.Directory
		found.Context = append(s.briefing.Context, found.Context...)
		s.briefing = nil
	}
	return answer, err
}

type invokeInput struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Ref       string         `json:"authorization_ref"`
	RequestID string         `json:"request_id"`
}

func (s *Session) invoke(ctx context.Context, input invokeInput, wait invocation.Wait) (invocation.Outcome, error) {
	arguments, err := catalog.ArgumentsFromJSON(input.Arguments)
	if err != nil {
		return invocation.Outcome{State: ledger.NotDispatched}, err
	}
	request := invocation.Request{CallID: input.RequestID, Tool: input.Tool, Ref: input.Ref, Arguments: arguments, Wait: wait}
	outcome, err := invocation.InvokeAs(ctx, s.Connections, caller{s, input.Ref}, request)
	if fault.Is(err, fault.CallIDRequired) {
		err = fault.From(err).Next("Add a request_id that is unique to this action.")
	}
	return outcome, err
}

// caller implements invocation.Caller for one request.
type caller struct {
	session *Session
	ref     string
}

func (c caller) ID(name string) ledger.ID {
	return ledger.ID{Owner: ledger.ByMCP, Space: c.session.requestSpace, Name: name}
}

func (c caller) Owns(ctx context.Context, call *ledger.Call) error {
	if !c.session.actsAs(call.Actor, c.ref) {
		return fault.IDConflict.New("this request_id was used under another authorization")
	}
	return nil
}

func (c caller) Turn(ctx context.Context, _ invocation.Vet) (invocation.Turn, error) {
	g, id, err := c.session.Turn(ctx)
	return invocation.Turn{Group: g, TurnID: id}, err
}
