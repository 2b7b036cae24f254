package commands

import (
	"context"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"bailinghub/core/fault"
)

// serveMCP serves on the step's streams until the host closes stdin or the
// step's context ends. Either cancels the calls in flight, and is no error.
func serveMCP(s *step, server *mcp.Server) error {
	// The SDK waits for running handlers when it stops, without cancelling them.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(s.ctx, cancel)()
			return next(ctx, method, request)
		}
	})
	err := server.Run(s.ctx, &mcp.IOTransport{Reader: io.NopCloser(s.Stdin), Writer: keptOpen{s.Stdout}})
	if err == nil || s.ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return fault.InvalidInput.New("the MCP session broke").Detailed("%v", err).
		Next("Start this command from an MCP host, which sends one JSON-RPC message per line.")
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// toolResult gives a model one object, both structured and as text. The
// document must have no "error" of its own if there is a failure.
func toolResult(document any, failure error) *mcp.CallToolResult {
	encoded, err := encodeDocument(document, fault.ForModel(failure))
	if err != nil {
		return toolResult(nil, fault.Internal.New("the result could not be encoded").Dispatched(fault.DispatchUnknown))
	}
	return &mcp.CallToolResult{
		Content:           []mcp.Content{&mcp.TextContent{Text: string(encoded)}},
		StructuredContent: encoded,
		IsError:           failure != nil,
	}
}
