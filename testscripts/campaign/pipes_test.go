package campaign

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"testing"

	"bailinghub/core/sandbox"
)

const (
	mcpOpening = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"campaign","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"search_business_capabilities","arguments":{"query":"note"}}}
`
	mcpPing = `{"jsonrpc":"2.0","id":3,"method":"ping"}` + "\n"
)

// TestClosedPipes closes the binary's stdout and stderr while the Hub has its refresh token.
func TestClosedPipes(t *testing.T) {
	t.Parallel()
	requireBinary(t)
	random := rand.New(rand.NewPCG(seed, 0))
	server := scenario{name: "MCP server", script: func(s *chatHarness) command { return line("mcp", "--connection", s.actor.alias()) }}
	if !closePipesIn(t, server, shapes[0]) {
		t.Error("the MCP server did not refresh its token")
	}
	for _, sc := range scenarios {
		for _, shape := range shapes {
			if sampled(random, 20) {
				closePipesIn(t, sc, shape)
			}
		}
	}
}

func closePipesIn(t *testing.T, sc scenario, shape shape) (closed bool) {
	h := newHarnessOnFiles(sandbox.CoreCurrent)
	defer h.close()
	s := newChatHarness(h, shape)
	cmd := sc.script(s)
	if cmd.server != nil || cmd.listens() {
		h.stopServers()
		return false
	}
	s.expireTokens()
	c := h.prepare(cmd)
	reader, writer, err := os.Pipe()
	must(0, err)
	defer reader.Close()
	go func() { _, _ = io.Copy(io.Discard, reader) }()
	c.cmd.Stdout, c.cmd.Stderr, c.cmd.Env = writer, writer, append(c.cmd.Env, "BAILINGHUB_DEBUG=1")
	closePipe := sync.OnceFunc(func() {
		closed = reader.Close() == nil
		// An MCP server has to answer this, and then finds that its host has left.
		_, _ = io.WriteString(c.keyboard, mcpPing)
		_ = c.keyboard.(io.Closer).Close()
	})
	c.onRequest = func(_ int, endpoint string) {
		if endpoint == tokenEndpoint {
			closePipe()
		}
	}
	h.sole.Store(c)
	must(0, c.cmd.Start())
	_ = writer.Close()
	_, _ = io.WriteString(c.keyboard, mcpOpening)
	_ = c.cmd.Wait()
	h.drain()
	// Nobody saw the output, and yet no fault excuses a lost login.
	c.dead, c.afterExecuted = true, false
	h.end(c.run)
	if closed {
		figures.add("pipes closed during a refresh", 1)
	}
	s.audit()
	report(t, fmt.Sprintf("%s, %s", sc.name, shape.name), h)
	return closed
}
