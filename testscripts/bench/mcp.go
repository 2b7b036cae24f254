//go:build unix

package main

import (
	"fmt"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/mattn/go-shellwords"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"bailinghub/core/catalog"
)

type object = map[string]any

const mcpWrite = catalog.InvokeTool

// mcpServer is a running MCP server.
type mcpServer struct {
	*host
	process *process
	session *mcp.ClientSession
}

// startMCP serves the first member's tools, in a conversation of their own.
func (h *host) startMCP() *mcpServer {
	return h.startMCPCommand(h.binary, "mcp", "--connection", member(0), "--conversation", uniqueID())
}

func (h *host) startMCPCommand(args ...string) *mcpServer {
	p := h.process(h.env, args...)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil).Connect(h.ctx, &mcp.CommandTransport{Command: p.Cmd}, nil)
	if err != nil {
		failf("%q did not start: %v: %s", args, err, &p.stderr)
	}
	h.cleanups = append(h.cleanups, func() { _ = session.Close() })
	return &mcpServer{h, p, session}
}

// callTool times one tool call, from the request to its answer.
func (s *mcpServer) callTool(tool string, arguments object) {
	started := time.Now()
	result := must(s.session.CallTool(s.ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments}))
	s.record(label{tool, s.setting}, sample{elapsed: time.Since(started)})
	if result.IsError {
		failf("%s failed: %s", tool, must(json.Marshal(result.Content)))
	}
}

// stop closes the server's stdin, and returns what its whole life cost.
func (s *mcpServer) stop() sample {
	check(s.session.Close())
	return s.process.sample(0)
}

func (s *mcpServer) write() {
	s.callTool(mcpWrite, object{"tool": "order_note_add", "arguments": object{"order_id": "A-1001", "note": uniqueID()}, "request_id": uniqueID()})
}

// measureOfficialServer reads a job as a script would: with our command, or by
// starting the official server, making one call and ending it.
func measureOfficialServer(b *bench) {
	if b.official == "" {
		fmt.Fprintln(os.Stderr, "bench: the official MCP server is measured only with -official")
		return
	}
	h := b.logIn(b.startHub(), "jobs", 1, nil)
	id := h.untimed().finishedJob()
	b.interleave(b.runs/4, func() { h.step("job get", "job", "get", id) }, func() {
		s := h.named("official").startMCPCommand(must(shellwords.Parse(b.official))...)
		s.callTool("get_governed_job", object{"job_id": id})
		b.record(label{"start, call and stop", s.setting}, s.stop())
	})
	b.addTime("Loopback, reading one job with `job get`", b.of("job get", h.setting))
	b.addTime("The same by starting the official MCP server", b.of("start, call and stop", "official"))
}
