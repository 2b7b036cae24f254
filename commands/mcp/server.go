// Package mcp is the front end for MCP hosts. It speaks the protocol on two streams,
// and leaves what a tool does to core.
package mcp

import (
	"context"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
)

// Process is what a server needs of the program that it runs in.
type Process struct {
	In      io.Reader
	Out     io.Writer
	Version string
	// Log tells the operator something, in the host's log.
	Log func(format string, args ...any)
	// Encode writes a result and its error as the command line does.
	Encode func(document any, failure *fault.Document) (jsontext.Value, error)
}

// server is the SDK's server on our connection.
type server struct {
	Process
	*sdk.Server
	connection *connection
}

// newServer makes a server whose tool calls end when ctx does.
func newServer(ctx context.Context, process Process, instructions string, toolsChange bool) *server {
	options := &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: toolsChange}},
		// The tools and instructions are one person's, so no gateway may share them.
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.CacheScope = "private" },
	}
	return &server{
		Process:    process,
		Server:     sdk.NewServer(&sdk.Implementation{Name: "bailinghub", Title: "BailingHub", Version: process.Version}, options),
		connection: newConnection(ctx, process.In, process.Out),
	}
}

// run serves until the input or the context ends, and all that was read is answered.
func (s *server) run(ctx context.Context) error {
	if err := s.Run(context.WithoutCancel(ctx), s.connection); err != nil {
		return fault.InvalidInput.New("the MCP session broke").Detailed("%v", err).
			Next("Start this command from an MCP host, which sends one JSON-RPC message per line.")
	}
	return nil
}

// handler answers a tool call. Its context has the cause mcpsession.ErrCancelled
// if the host has cancelled the request.
type handler func(context.Context, *sdk.CallToolRequest, catalog.ToolCall) *sdk.CallToolResult

func (s *server) addTool(tool *sdk.Tool, handle handler) {
	s.AddTool(tool, func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		call, err := catalog.CallOf(request.Params.Name, jsontext.Value(request.Params.Arguments))
		if err != nil {
			return s.result(nil, err), nil
		}
		return handle(s.connection.contextOf(request.Extra), request, call), nil
	})
}

// result gives one object, both structured and as text. The document must have no
// "error" of its own if there is a failure.
func (s *server) result(document any, failure error) *sdk.CallToolResult {
	encoded, err := s.Encode(document, fault.ForModel(failure))
	if err != nil {
		return s.result(nil, errUnencodable())
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(encoded)}}, StructuredContent: encoded, IsError: failure != nil}
}

// endingAfter returns a context that also ends some time after an event.
func endingAfter(ctx context.Context, event <-chan struct{}, delay time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		select {
		case <-event:
		case <-ctx.Done():
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func errUnencodable() error {
	return fault.Internal.New("the result could not be encoded").Dispatched(fault.DispatchUnknown)
}
