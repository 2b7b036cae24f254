package mcpsession

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// Turn implements modeltools.Session, and starts a turn if none is open.
func (p *participant) Turn(ctx context.Context) (scope.Group, string, error) {
	id, err := p.openTurn(ctx)
	return p.Group, id, err
}

// Invoke implements modeltools.Session, with the tools that only an MCP server has.
func (p *participant) Invoke(ctx context.Context, call catalog.ToolCall, wait invocation.Wait) (any, error) {
	switch call.Name {
	case catalog.InvokeTool:
		return catalog.Answer(call, func(input invokeInput) (invocation.Outcome, error) { return p.invoke(ctx, input, wait) })
	case catalog.ReadTool:
		return catalog.Answer(call, func(input readInput) (invocation.Outcome, error) { return p.read(ctx, input, wait) })
	case catalog.StartTurnTool:
		return catalog.Answer(call, func(input requestInput) (*recorded, error) { return p.recordRequest(ctx, input) })
	case catalog.CompleteTurnTool:
		return catalog.Answer(call, func(input answerInput) (*recorded, error) { return p.recordAnswer(ctx, input) })
	}
	return nil, fault.ToolNotFound.New("this server has no tool %.64q", call.Name)
}

// Reach implements modeltools.Session. It includes a call that these servers made under an earlier login.
func (p *participant) Reach(ctx context.Context, invocationID string, toResume bool) (scope.Group, string, error) {
	call, err := p.Ledger().ByInvocation(ctx, invocationID)
	if call == nil || call.Owner != ledger.ByMCP || call.Space != p.requestSpace || !p.actsAs(call.Actor, "") {
		return p.Group, "", err
	}
	g, err := scope.Open(p.Connections, call.Conversation)
	if err == nil && toResume && call.Unfinished() {
		// A resume needs no turn, so it goes ahead even if none can be started.
		_ = p.guardResumesIn(ctx, g)
	}
	return g, "", err
}

// guardResumesIn makes the duplicate guard count a write that now runs in g for the open turn.
func (p *participant) guardResumesIn(ctx context.Context, g scope.Group) error {
	turnID, err := p.openTurn(ctx)
	if err != nil || g.ID == p.ID {
		return err
	}
	return cmp.Or(
		g.Update(ctx, func(tx *conversation.Tx) error { tx.KeepGuard(turnID); return nil }),
		p.Update(ctx, func(tx *conversation.Tx) error { tx.GuardFrom(g.ID); return nil }))
}

// actsAs reports whether the actor is one of the members: the one that ref names, if any.
func (p *participant) actsAs(actor ledger.Actor, ref string) bool {
	return slices.ContainsFunc(p.scope.Members, func(m conversation.Member) bool {
		return m.SamePerson(conversation.MemberOf(actor)) && (ref == "" || ref == m.Ref || ref == actor.Ref)
	})
}

// briefed is a search result with whatever the model has not yet been told.
type briefed struct {
	*turn.Found
	Directory []turn.DirectoryEntry `json:"directory,omitempty"`
}

// Search implements modeltools.Session. The first answer in a turn carries the turn's context.
func (p *participant) Search(ctx context.Context, request turn.SearchRequest) (any, error) {
	id, err := p.openTurn(ctx)
	if err != nil {
		return nil, err
	}
	request.Bare = true
	// A target's context can come beside the failure of its first search.
	found, err := turn.Search(ctx, p.Group, id, request)
	if found == nil {
		return nil, err
	}
	p.starting.Lock()
	defer p.starting.Unlock()
	untold := p.takeBriefing()
	found.Context = append(untold.Context, found.Context...)
	return &briefed{found, untold.Directory}, err
}

// takeBriefing is for the holder of p.starting.
func (p *participant) takeBriefing() (untold briefing) {
	untold, p.briefing = p.briefing, briefing{}
	return untold
}

type readInput struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Ref       string         `json:"authorization_ref"`
}

type invokeInput struct {
	readInput
	RequestID string `json:"request_id"`
}

// read gives the call no id, without which nothing but a read is ever sent.
func (p *participant) read(ctx context.Context, input readInput, wait invocation.Wait) (invocation.Outcome, error) {
	outcome, err := p.invoke(ctx, invokeInput{readInput: input}, wait)
	if fault.Is(err, fault.CallIDRequired) {
		err = fault.NotReadOnly.New("%s is not read-only", input.Tool)
	}
	return outcome, err
}

func (p *participant) invoke(ctx context.Context, input invokeInput, wait invocation.Wait) (invocation.Outcome, error) {
	request := invocation.Request{CallID: input.RequestID, Tool: input.Tool, Ref: input.Ref, Wait: wait}
	call, err := catalog.CallOf(input.Tool, input.Arguments)
	if err == nil {
		_, request.Arguments, err = call.Unwrap(false)
	}
	if err != nil {
		return invocation.Outcome{State: ledger.NotDispatched}, err
	}
	outcome, err := invocation.InvokeAs(ctx, p.Connections, caller{p, input.Ref}, request)
	switch failure := fault.From(err); {
	case fault.Is(err, fault.CallIDRequired):
		err = failure.Next("Add a request_id that is unique to this action.")
	case fault.Is(err, fault.IDConflict) && outcome.State == ledger.NotDispatched:
		// Both state and dispatch are about this request, and not the one that has its id.
		err = failure.Dispatched(fault.NotDispatched).
			Next("Nothing was done now. Inspect original_invocation_id to see what this request_id did. Only another action may have a new request_id.")
	}
	return outcome, err
}

// mayRepeat reports a tool call whose request id was sent before, or cannot be looked up.
func (p *participant) mayRepeat(ctx context.Context, call catalog.ToolCall) bool {
	id := stringArgument(call, "request_id")
	if call.Name != catalog.InvokeTool || id == "" {
		return false
	}
	stored, _, err := p.Ledger().Find(context.WithoutCancel(ctx), caller{participant: p}.ID(id))
	return err != nil || slices.ContainsFunc(stored, func(c *ledger.Call) bool { return !c.NeverRan() && !c.Rejected() && !c.PlainRead() })
}

// caller implements invocation.Caller for one request.
type caller struct {
	participant *participant
	ref         string
}

func (c caller) ID(name string) ledger.ID {
	return ledger.ID{Owner: ledger.ByMCP, Space: c.participant.requestSpace, Name: name}
}

func (c caller) Owns(_ context.Context, call *ledger.Call) error {
	if !c.participant.actsAs(call.Actor, c.ref) {
		return fault.IDConflict.New("this request_id was used under another authorization")
	}
	return nil
}

func (c caller) Turn(ctx context.Context, _ invocation.Vet) (invocation.Turn, error) {
	g, id, err := c.participant.Turn(ctx)
	return invocation.Turn{Group: g, TurnID: id}, err
}
