package commands

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/urfave/cli/v2"

	"bailinghub/core/action"
	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/operator"
	"bailinghub/core/text"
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
		name: "mcp", summary: "Serve MCP on stdin and stdout",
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
	deskFlags := len(names) > 0 || s.flags.IsSet("conversation") || s.flags.IsSet("wait")
	switch {
	case jobs && deskFlags, !jobs && len(names) == 0:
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
		if err := text.CheckID("conversation id", id); err != nil {
			return silence, err
		}
	}
	connections, err := s.connections()
	if err != nil {
		return silence, err
	}
	desk, err := action.OpenDesk(s.ctx, connections, names, id)
	if err != nil {
		return silence, err
	}
	if desk.AwaitsTask {
		s.notice("bailinghub: nothing runs until a task is bound: bailinghub task bind ID --conversation=%s", operator.Quote(desk.ID))
	}
	server := &deskServer{step: s, desk: desk, patience: invocation.Patience{Wait: mcpWait}}
	if s.flags.IsSet("wait") {
		server.patience.Wait = s.flags.Duration("wait")
	}
	return silence, server.serve()
}

// deskServer offers one conversation through a fixed list of tools.
type deskServer struct {
	*step
	desk     *action.Desk
	patience invocation.Patience
	idle     *time.Timer
}

func (d *deskServer) serve() error {
	audience := d.desk.Scope.Audience(true)
	server := mcp.NewServer(&mcp.Implementation{Name: "bailinghub", Version: version()}, &mcp.ServerOptions{Instructions: turn.Instructions(d.desk.Scope)})
	for _, definition := range append(audience.MetaTools(), audience.InvokeDefinition()) {
		acts := definition.Name == catalog.InvokeTool || definition.Name == catalog.ResumeTool
		if definition.Name == catalog.SearchTool && audience.Wrapped() {
			// Some hosts never show a server's instructions.
			definition.Description += "\n\n" + turn.Roster(d.desk.Scope)
		}
		server.AddTool(&mcp.Tool{
			Name: definition.Name, Description: definition.Description, InputSchema: definition.InputSchema,
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: !acts, DestructiveHint: &acts, IdempotentHint: true},
		}, d.handle)
	}
	d.idle = time.AfterFunc(action.IdleTurn, func() { d.finishTurn(false) })
	defer d.finishTurn(true)
	defer d.idle.Stop()
	return serveMCP(d.step, server)
}

// finishTurn delivers on a best effort. The rest stays pending for `sync`.
func (d *deskServer) finishTurn(hurry bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(d.ctx), mcpFarewell)
	defer cancel()
	err := action.Tidy(ctx, d.desk.Group, hurry)
	if err == nil {
		_, err = turn.Deliver(ctx, d.desk.Group, turn.DeliveryOptions{})
	}
	if err != nil {
		d.notice("bailinghub: %v. Run `bailinghub sync --all` later.", fault.From(err))
	}
}

func (d *deskServer) handle(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	defer d.idle.Reset(action.IdleTurn + time.Second)
	ctx, cancel := context.WithTimeout(ctx, mcpDeadline)
	defer cancel()
	call := catalog.ToolCall{Name: request.Params.Name, Input: jsontext.Value(request.Params.Arguments)}
	if len(call.Input) == 0 {
		call.Input = jsontext.Value("{}")
	}
	return toolResult(d.desk.Answer(ctx, call, d.patience)), nil
}
