package action

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/scope"
	"bailinghub/core/text"
	"bailinghub/core/turn"
)

// Answer handles one MCP tool call. Nothing in it can choose a connection, a
// conversation or a file, or lift the duplicate guard.
func (d *Desk) Answer(ctx context.Context, call catalog.ToolCall, patience invocation.Patience) (any, error) {
	answer, err := d.answer(ctx, call, patience)
	if fault.Is(err, fault.TurnClosed) {
		// Another server ended the turn before anything ran, and a model cannot start one.
		return d.answer(ctx, call, patience)
	}
	if fault.Is(err, fault.ConversationClosed, fault.ArchiveFull) {
		err = fault.From(err).Next("Stop. A person must restart this MCP server.")
	}
	return answer, err
}

func (d *Desk) answer(ctx context.Context, call catalog.ToolCall, patience invocation.Patience) (any, error) {
	switch call.Name {
	case catalog.SearchTool:
		return catalog.Answer(call, func(r turn.SearchRequest) (*briefed, error) { return d.search(ctx, r) })
	case catalog.InvokeTool:
		return catalog.Answer(call, func(input invokeInput) (invocation.Outcome, error) {
			arguments, err := catalog.ArgumentsFromJSON(input.Arguments)
			if err != nil {
				return invocation.Outcome{State: conversation.NotDispatched}, err
			}
			return d.invoke(ctx, invocation.Request{CallID: input.RequestID, Tool: input.Tool, Ref: input.Ref, Arguments: arguments, Patience: patience})
		})
	case catalog.InspectTool, catalog.ResumeTool:
		return catalog.Answer(call, func(r turn.Recovery) (any, error) {
			g, found, err := d.find(func(scope.Group) string { return r.ID })
			switch {
			case err != nil:
				return nil, err
			case found.call != nil && !d.actsAs(found.member):
				g = d.Group
			case found.call != nil && found.call.Unfinished() && call.Name == catalog.ResumeTool:
				// The duplicate guard remembers a write for the turn in which it ran.
				_, _ = d.openTurn(ctx)
			}
			return turn.Dispatch(ctx, g, turn.Host{Patience: patience}, call)
		})
	}
	id, err := d.openTurn(ctx)
	if err != nil {
		return nil, err
	}
	return turn.Dispatch(ctx, d.Group, turn.Host{Turn: id}, call)
}

type invokeInput struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Ref       string         `json:"authorization_ref"`
	RequestID string         `json:"request_id"`
}

// openTurn returns the open turn, and starts one if there is none.
func (d *Desk) openTurn(ctx context.Context) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if state, err := d.Read(); err == nil && state.IsOpen(d.started) {
		return d.started, nil
	}
	unlock, err := lockOwner(ctx, d.Group, 0)
	if err != nil {
		return "", err
	}
	defer unlock()
	if err := finishMCPTurn(ctx, d.Group, false); err != nil {
		return "", err
	}
	state, err := d.Read()
	if err != nil {
		return "", err
	}
	id := rand.Text()
	if state.Head.Turn != nil {
		id = state.Head.Turn.ID
	}
	started, err := turn.Start(ctx, d.Group, turn.StartRequest{Turn: id, Message: mcpMessage, OnDemandKnowledge: true, Format: catalog.Native})
	if err != nil {
		return "", err
	}
	// A member whose run failed to start gets another try with the next tool.
	if !slices.ContainsFunc(started.Directory, func(e turn.DirectoryEntry) bool { return e.Error != nil }) {
		d.started = id
	}
	d.briefing = started
	return id, nil
}

// briefed is a search result with whatever the model has not yet been told.
type briefed struct {
	*turn.Found
	Directory []turn.DirectoryEntry `json:"directory,omitempty"`
}

// search finds tools. The first answer in a turn carries the turn's context.
func (d *Desk) search(ctx context.Context, request turn.SearchRequest) (*briefed, error) {
	id, err := d.openTurn(ctx)
	if err != nil {
		return nil, err
	}
	request.Bare = true
	// A target's context can come beside the failure of its first search.
	found, err := turn.Search(ctx, d.Group, id, request)
	if found == nil {
		return nil, err
	}
	answer := &briefed{Found: found}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.briefing != nil {
		answer.Directory = d.briefing.Directory
		found.Context = append(d.briefing.Context, found.Context...)
		d.briefing = nil
	}
	return answer, err
}

// invoke runs a call whose id is unique in the whole series.
func (d *Desk) invoke(ctx context.Context, request invocation.Request) (invocation.Outcome, error) {
	request.AcrossTurns, request.AcrossConversations = true, true
	nothing := invocation.Outcome{State: conversation.NotDispatched}
	unlock, err := d.lockRequest(ctx, request.CallID)
	if err != nil {
		return unknown(err)
	}
	defer unlock()
	g, found, err := d.find(func(g scope.Group) string { return g.InvocationID("", request.CallID) })
	switch call := found.call; {
	case err != nil:
		return unknown(err)
	case call.NeverRan():
		g = d.Group
		if request.Turn, err = d.openTurn(ctx); err != nil {
			return nothing, err
		}
	case g.ID != d.ID && (len(d.Scope.Members) > 1 || !d.actsAs(found.member)):
		nothing.DuplicateOf = call.ID
		return nothing, fault.IDConflict.New("this request_id was used under other logins").Next("Inspect the original invocation.")
	default:
		request.Turn = call.Turn
		if g.ID != d.ID {
			request.Ref = ""
		}
	}
	outcome, err := invocation.Invoke(ctx, g, request)
	if fault.Is(err, fault.CallIDRequired) {
		err = fault.From(err).Next("Add a request_id that is unique to this action.")
	}
	return outcome, err
}

// lockRequest keeps servers in different conversations of the series, one
// started before a new login and one after, from both finding an id unused.
func (d *Desk) lockRequest(ctx context.Context, requestID string) (unlock func(), err error) {
	first, err := d.series.open(1)
	if err != nil || requestID == "" {
		return func() {}, err
	}
	return first.LockCall(ctx, text.Hash("request", requestID))
}

func (d *Desk) actsAs(member conversation.Member) bool {
	return slices.ContainsFunc(d.Scope.Members, member.SamePerson)
}

// sent is a call, nil if there is none, and who it was sent as.
type sent struct {
	call   *conversation.Call
	member conversation.Member
}

// find returns the conversation of the series in which a call was sent.
func (d *Desk) find(id func(scope.Group) string) (scope.Group, sent, error) {
	for generation := 1; ; generation++ {
		g, err := d.series.open(generation)
		if err != nil {
			return g, sent{}, err
		}
		state, err := d.series.read(g)
		if err != nil || !state.Scope.Locked {
			return d.Group, sent{}, err
		}
		call, err := state.Call(id(g))
		if err != nil {
			return g, sent{}, err
		}
		if !call.NeverRan() {
			member, err := state.Scope.Member(call.Ref)
			return g, sent{call, member}, err
		}
	}
}
