package action

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/invocation"
	"bailinghub/core/scope"
	"bailinghub/core/text"
	"bailinghub/core/turn"
)

// IdleTurn is how long an MCP turn stays open with nothing happening. Within
// it, the duplicate guard refuses an equal write under a new request id.
const IdleTurn = 10 * time.Minute

const mcpMessage = "An MCP client is working here. Its chat is not visible to this archive."

// Desk is an MCP server's conversation. Its members are fixed when it opens,
// and it outlives the process, so a restart finds its request ids again.
type Desk struct {
	scope.Group
	Scope conversation.Scope
	// series also holds the conversations of other logins, which still replay.
	series series

	mu sync.Mutex
	// started is the turn whose start this process has seen, and briefing what
	// the model has yet to be told of it.
	started  string
	briefing *turn.Started
}

// OpenDesk freezes the named connections as the scope. Without an id, the names
// decide the conversation.
func OpenDesk(ctx context.Context, connections *connection.Manager, names []string, id string) (*Desk, error) {
	var keys, aliases []string
	for _, name := range names {
		c, key, err := current(connections, name)
		if err != nil {
			return nil, err
		}
		keys, aliases = append(keys, key), append(aliases, c.Name)
	}
	slices.Sort(keys)
	slices.Sort(aliases)
	keys, aliases = slices.Compact(keys), slices.Compact(aliases)
	owner := conversation.Owner{Command: byMCP, Connection: strings.Join(aliases, "+")}
	s := series{connections: connections, command: byMCP, name: cmp.Or(id, owner.Connection), literal: id != ""}
	for generation := 1; ; generation++ {
		g, err := s.open(generation)
		if err != nil {
			return nil, err
		}
		state, err := s.read(g)
		if err != nil {
			return nil, err
		}
		otherLogins := !slices.Equal(state.Scope.Keys(), keys)
		if state.Scope.Locked && state.Scope.Owner != owner && otherLogins {
			// A model could otherwise read and resume the calls of those connections.
			return nil, fault.ScopeFrozen.New("this conversation belongs to the connections %s", state.Scope.Owner.Connection).Next("Give another --conversation.")
		}
		halfFull := state.Head.Turn == nil && state.Head.Outbox.Events > hub.MaxArchiveEvents/2
		if state.Scope.Locked && (otherLogins || state.Head.Closed() || halfFull) {
			continue
		}
		if err := g.Set(ctx, scope.Selection{Keys: keys, Lock: true, Owner: owner}); err != nil {
			return nil, err
		}
		if state.Head.Block != nil {
			// Launching is the operator's own request to ask the Hub again.
			if err := g.Restore(ctx, false); err != nil {
				return nil, err
			}
		}
		if state, err = g.Read(); err != nil {
			return nil, err
		}
		return &Desk{Group: g, Scope: state.Scope, series: s}, nil
	}
}

// Answer handles one MCP tool call. Nothing in it can choose a connection, a
// conversation or a file, or lift the duplicate guard.
func (d *Desk) Answer(ctx context.Context, call catalog.ToolCall, patience invocation.Patience) (any, error) {
	answer, err := d.answer(ctx, call, patience)
	if fault.Is(err, fault.TurnClosed) {
		// Another server ended the turn before anything ran, and a model cannot start one.
		return d.answer(ctx, call, patience)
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
			g, _, err := d.find(func(scope.Group) string { return r.ID })
			if err != nil {
				return nil, err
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
	if state, err := d.Read(); err == nil && state.Head.Turn != nil && state.Head.Turn.ID == d.started {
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
	found, err := turn.Search(ctx, d.Group, id, request)
	if err != nil {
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
	return answer, nil
}

// invoke runs a call whose id is unique in the whole series.
func (d *Desk) invoke(ctx context.Context, request invocation.Request) (invocation.Outcome, error) {
	request.AcrossTurns = true
	nothing := invocation.Outcome{State: conversation.NotDispatched}
	unlock, err := d.lockRequest(ctx, request.CallID)
	if err != nil {
		return unknown(err)
	}
	defer unlock()
	g, call, err := d.find(func(g scope.Group) string { return g.InvocationID("", request.CallID) })
	switch {
	case err != nil:
		return unknown(err)
	case call.NeverRan():
		g = d.Group
		if request.Turn, err = d.openTurn(ctx); err != nil {
			return nothing, err
		}
	case g.ID != d.ID && len(d.Scope.Members) > 1:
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

// find returns the conversation of the series in which a call was sent.
func (d *Desk) find(id func(scope.Group) string) (scope.Group, *conversation.Call, error) {
	for generation := 1; ; generation++ {
		g, err := d.series.open(generation)
		if err != nil {
			return g, nil, err
		}
		state, err := d.series.read(g)
		if err != nil || !state.Scope.Locked {
			return d.Group, nil, err
		}
		if call, err := state.Call(id(g)); err != nil || !call.NeverRan() {
			return g, call, err
		}
	}
}
