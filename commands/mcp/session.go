package mcp

import (
	"cmp"
	"context"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/mcpsession"
)

// MCP hosts commonly give a tool 30 seconds.
const (
	// MaxWait is the longest that a call can wait for an approval or a rate limit.
	MaxWait  = 20 * time.Second
	deadline = 27 * time.Second
	// grace is how long a call may take to stop, before it is answered for.
	grace = 500 * time.Millisecond
)

// The official SDKs close stdin, send SIGTERM two seconds later, and kill after two more.
const (
	deliveryAtExit      = 3 * time.Second
	deliveryAfterSignal = time.Second
	deliveryWhenIdle    = 10 * time.Second
)

// firstWithStructuredContent is a protocol version. Before it, the text is all that a program can read.
const firstWithStructuredContent = "2025-06-18"

// sessionServer offers the tools of a session.
type sessionServer struct {
	*server
	session *mcpsession.Session
	wait    time.Duration
	// active is signalled after each tool call.
	active chan struct{}
	// work is what must end before the process does, even if its call has been answered.
	work  sync.WaitGroup
	typed map[string]catalog.TypedTool
}

// Serve offers a session's tools until the input or ctx ends, and then closes the session.
func Serve(ctx context.Context, process Process, session *mcpsession.Session, wait time.Duration) error {
	s := &sessionServer{
		server:  newServer(ctx, process, session.Instructions(), session.HasTypedTools()),
		session: session, wait: wait, active: make(chan struct{}, 1),
	}
	for _, tool := range session.Tools() {
		s.addTool(toolOf(tool), s.handler(tool, session.Answer))
	}
	running, stop := context.WithCancel(ctx)
	if session.HasTypedTools() {
		s.listTypedTools(running)
	}
	s.work.Go(func() { s.keepHouse(running) })
	// A token refresh under way must be saved, however long it takes.
	defer s.work.Wait()
	defer s.close(ctx)
	defer stop()
	return s.run(ctx)
}

// keepHouse ends a turn that has fallen idle, and follows the catalog.
func (s *sessionServer) keepHouse(ctx context.Context) {
	idle := time.NewTimer(mcpsession.IdleTurn)
	var poll <-chan time.Time
	if s.session.HasTypedTools() {
		poll = time.Tick(catalogPoll)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.active:
			idle.Reset(mcpsession.IdleTurn + time.Second)
			if s.session.CatalogMoved(ctx) {
				s.listTypedTools(ctx)
			}
		case <-poll:
			s.listTypedTools(ctx)
		case <-idle.C:
			resting, cancel := context.WithTimeout(ctx, deliveryWhenIdle)
			s.logUndelivered(s.session.Rest(resting))
			cancel()
		}
	}
}

func (s *sessionServer) close(ctx context.Context) {
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), deliveryAtExit)
	defer cancel()
	closing, cancel = endingAfter(closing, ctx.Done(), deliveryAfterSignal)
	defer cancel()
	s.logUndelivered(s.session.Close(closing))
}

func (s *sessionServer) logUndelivered(err error) {
	if err != nil {
		s.Log("bailinghub: %v. Run `bailinghub sync --all` later.", fault.From(err))
	}
}

// answerer is how the session answers one kind of tool.
type answerer func(context.Context, catalog.ToolCall, invocation.Wait) mcpsession.Answer

func (s *sessionServer) handler(tool catalog.MCPTool, answer answerer) handler {
	return func(ctx context.Context, request *sdk.CallToolRequest, call catalog.ToolCall) *sdk.CallToolResult {
		ctx, cancel := context.WithTimeout(ctx, deadline)
		defer cancel()
		progress := newProgress(request, s.wait)
		defer progress.stop()
		wait := invocation.Wait{For: s.wait, Until: s.connection.inputEnded, Began: progress.begin}
		answered := make(chan mcpsession.Answer, 1)
		s.work.Go(func() {
			answered <- answer(ctx, call, wait)
			select {
			case s.active <- struct{}{}:
			default:
			}
		})
		return s.resultOf(request, await(ctx, answered, tool.Destructive))
	}
}

// await answers in time even for a call that is held by a token refresh, which cannot be interrupted.
func await(ctx context.Context, answered <-chan mcpsession.Answer, mayWrite bool) mcpsession.Answer {
	select {
	case answer := <-answered:
		return answer
	case <-ctx.Done():
	}
	select {
	case answer := <-answered:
		return answer
	case <-time.After(grace):
		return mcpsession.Unanswered(mayWrite, ctx.Err())
	}
}

// resultOf gives programs the whole answer as structured content, and models a compact one as text.
func (s *sessionServer) resultOf(request *sdk.CallToolRequest, answer mcpsession.Answer) *sdk.CallToolResult {
	if class := fault.ClassOf(answer.Err); class == fault.Blocked || class == fault.Storage || class == fault.Bug {
		// The model gets no detail, so the host's log is where an operator finds it.
		s.Log("bailinghub: %s: %v", request.Params.Name, fault.From(answer.Err))
	}
	own, ownErr := s.Encode(answer.Result, nil)
	whole, wholeErr := s.Encode(answer.Whole(own), answer.Failure())
	text, textErr := answer.Compact()
	if cmp.Or(ownErr, wholeErr, textErr) != nil {
		return s.result(nil, errUnencodable())
	}
	if request.ProtocolVersion() < firstWithStructuredContent {
		text = whole
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(text)}}, StructuredContent: whole, IsError: answer.Err != nil}
}
