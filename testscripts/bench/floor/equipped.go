//go:build equipped

package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// This build also pays for two things that every start of the client does,
// whatever the command: the MCP SDK is linked, and signals are handled.
func init() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	if len(os.Args) == 1 {
		// The linker would drop a server that nothing can reach.
		_ = mcp.NewServer(&mcp.Implementation{Name: "floor"}, nil).Run(ctx, &mcp.StdioTransport{})
	}
}
