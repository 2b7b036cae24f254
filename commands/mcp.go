package commands

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/urfave/cli/v2"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/invocation"
	"bailinghub/core/mcpsession"
	"bailinghub/core/turn"
)

// MCP hosts commonly give a tool 30 seconds.
const (
	mcpDeadline = 28 * time.Second
	mcpWait     = 20 * time.Second
	mcpFarewell = 10 * time.Second
)

func mcpCommand() *command {
	return &command{
		name: "mcp", lasting: true, summary: "Serve MCP on stdin and stdout",
		about: "The flags fix who the server acts as, and no tool can change that. A request_id runs at most once,\n" +
			"also across restarts. With --jobs it serves Client Token jobs instead, configured as for `job`.",
		example: "bailinghub mcp --connection shop --connection warehouse\nbailinghub mcp --jobs",
		flags: []cli.Flag{
			listFlag("connection", "act as the connection with this `NAME`; repeat for several"),
			stringFlag("conversation", "the `ID` of the conversation to work in; by default the names decide"),
			durationFlag("wait", "let a call wait this `DURATION` for an approval; default and most 20s"),
			boolFlag("jobs", "serve the three Client Token job tools"),
		},
		run: runMCP,
	}
}

// runMCP keeps stdout for the protocol, even when it fails to start.
func runMCP(s *step) (result, error) {
	names := s.flags.StringSlice("connection")
	jobs := s.flags.Bool("jobs")
	sessionFlags := len(names) > 0 || s.flags.IsSet("conversation") || s.flags.IsSet("wait")
	switch {
	case jobs && sessionFlags, !jobs && len(names) == 0:
		return silence, s.usage("give either --connection or --jobs")
	case jobs:
		return silence, serveJobs(s)
	case slices.Contains(names, ""):
		return silence, s.usage("--connection is empty; `mcp` never picks an identity by default")
	case s.flags.Duration("wait") > mcpWait:
		return silence, s.usage("--wait must be at most %s", mcpWait)
	}
	id := s.flags.String("conversation")
	if s.flags.IsSet("conversation") {
		if err := hostid.Check("conversation id", id); err != nil {
			return silence, err
		}
	}
	session, err := s.client.OpenMCP(s.ctx, names, id)
	if err != nil {
		return silence, err
	}
	if session.AwaitsTask {
		s.notice("bailinghub: nothing runs until a task is bound: bailinghub task bind ID --conversation=%s", quote(session.ID))
	}
	server := &sessionServer{step: s, session: session, wait: invocation.Wait{For: mcpWait}}
	if s.flags.IsSet("wait") {
		server.wait.For = s.flags.Duration("wait")
	}
	return silence, server.serve()
}

// sessionServer offers one conversation through a fixed list of tools.
type sessionServer struct {
	*step
	session *mcpsession.Session
	wait    invocation.Wait
	idle    *time.Timer
}

func (m *sessionServer) serve() error {
	audience := m.session.Scope.Audience(true)
	server := mcp.NewServer(&mcp.Implementation{Name: "bailinghub", Version: version()}, &mcp.ServerOptions{Instructions: turn.Instructions(m.session.Scope)})
	for _, definition := range append(audience.MetaTools(), audience.InvokeDefinition()) {
		acts := definition.Name == catalog.InvokeTool || definition.Name == catalog.ResumeTool
		if definition.Name == catalog.SearchTool && audience.Wrapped() {
			// Some hosts never show a server's instructions.
			definition.Description += "\n\n" + turn.Roster(m.session.Scope)
		}
		server.AddTool(&mcp.Tool{
			Name: definition.Name, Description: definition.Description, InputSchema: definition.InputSchema,
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: !acts, DestructiveHint: &acts, IdempotentHint: true},
		}, m.handle)
	}
	m.idle = time.AfterFunc(mcpsession.IdleTurn, func() { m.finishTurn(m.session.Rest) })
	defer m.finishTurn(m.session.Close)
	defer m.idle.Stop()
	return serveMCP(m.step, server)
}

// finishTurn delivers on a best effort. The rest stays pending for `sync`.
func (m *sessionServer) finishTurn(finish func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(m.ctx), mcpFarewell)
	defer cancel()
	if err := finish(ctx); err != nil {
		m.notice("bailinghub: %v. Run `bailinghub sync --all` later.", fault.From(err))
	}
}

func (m *sessionServer) handle(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	defer m.idle.Reset(mcpsession.IdleTurn + time.Second)
	ctx, cancel := context.WithTimeout(ctx, mcpDeadline)
	defer cancel()
	call := catalog.ToolCall{Name: request.Params.Name, Input: jsontext.Value(request.Params.Arguments)}
	if len(call.Input) == 0 {
		call.Input = jsontext.Value("{}")
	}
	return toolResult(m.session.Answer(ctx, call, m.wait)), nil
}
