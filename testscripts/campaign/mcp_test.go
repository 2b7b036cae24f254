package campaign

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	errorcodes "bailinghub/core/fault"
)

// idleTurn is how long the manual says that a server's turn stays open.
const idleTurn = 10 * time.Minute

// mcpServer is an entry in a host's configuration. The host launches it whenever it is not running.
type mcpServer struct {
	harness *harness
	name    string
	as      person
	// byKey names the connection by its key, where the host knows that.
	byKey bool
	// busy holds a value while the host waits for the server. It guards the rest.
	busy chan struct{}

	// process is also guarded by harness.operating, since a kill does not wait.
	process *process
	session *mcp.ClientSession
	exited  chan int
	proved  map[string]bool
	// applied holds when this process began each write that it applied.
	applied map[*call]moment
}

// moment is a time on both the simulated clock and the hostLog's.
type moment struct {
	time  time.Time
	clock int
}

func (h *harness) newServer(p person) *mcpServer {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &mcpServer{harness: h, name: fmt.Sprint("server-", len(h.servers)+1), as: p, busy: make(chan struct{}, 1)}
	h.servers = append(h.servers, s)
	return s
}

func (h *harness) stopServers() {
	for _, s := range h.servers {
		if s.process != nil {
			h.run(s.exit())
		}
	}
}

func (s *mcpServer) command(verb string, more ...string) command {
	return command{server: s, as: s.as}.with("mcp", verb, s.name, "of", s.as.account).with(more...)
}

func (s *mcpServer) start() command { return s.command("start") }

func (s *mcpServer) exit() command { return s.command("exit") }

func (s *mcpServer) invoke(tool string) command {
	return s.ask(s.harness.newCall(call{as: s.as, tool: tool, server: s}))
}

func (s *mcpServer) ask(c *call) command {
	cmd := s.command("invoke", c.tool, c.ticket, c.id)
	cmd.call, cmd.request = c, c
	return cmd
}

func (s *mcpServer) kill() {
	s.harness.operating.Lock()
	defer s.harness.operating.Unlock()
	if s.process != nil {
		s.harness.note("host: %s is killed", s.name)
		s.process.die()
	}
}

func (s *mcpServer) running() bool { return s.process != nil && s.process.ctx.Err() == nil }

// justApplied reports a write that this server applied in the turn that it still has open.
// A login or logout may end the turn.
func (s *mcpServer) justApplied(c *call) bool {
	at, applied := s.applied[c]
	return applied && s.running() && time.Since(at.time) < idleTurn-time.Minute && at.clock > s.harness.lastLoginChange
}

// handle does what a run says, and puts the server's answer into it as a command's would be.
func (s *mcpServer) handle(r *run) {
	select {
	case s.busy <- struct{}{}:
		defer func() { <-s.busy }()
	default:
		s.harness.newServer(s.as).handle(r)
		return
	}
	if s.process != nil && !s.running() {
		s.reap()
	}
	if r.name() == "mcp exit" {
		if s.process != nil {
			s.assign(r)
			r.exit = s.reap()
		}
		return
	}
	if s.process != nil {
		s.assign(r)
	} else if err := s.launch(r); err != nil {
		if r.exit = s.reap(); r.request != nil {
			// The call was not answered, so the exit code says nothing about it.
			s.harness.checkExitCode(r)
			r.exit, r.dead = 0, true
		}
		return
	}
	defer s.assign(&run{command: s.command("idle"), number: r.number})
	if r.request != nil {
		s.callTool(r)
	}
}

func (s *mcpServer) assign(r *run) {
	s.harness.operating.Lock()
	defer s.harness.operating.Unlock()
	s.process.run, r.proved = r, s.proved
}

func (s *mcpServer) connection() string {
	s.harness.mu.Lock()
	defer s.harness.mu.Unlock()
	if key := s.harness.newestLogin[s.as]; s.byKey && key != "" {
		return key
	}
	return s.as.alias()
}

func (s *mcpServer) launch(r *run) (err error) {
	figures.add("MCP servers launched", 1)
	p, exited := s.harness.newProcess(r), make(chan int, 1)
	s.harness.operating.Lock()
	s.process, s.exited, s.proved, s.applied = p, exited, r.proved, map[*call]moment{}
	s.harness.operating.Unlock()
	connection := s.connection()
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	go func() {
		exit := p.execute([]string{"mcp", "--connection", connection, "--wait", "0s"}, serverIn, serverOut, io.Discard)
		_, _ = serverOut.Close(), serverIn.Close()
		exited <- exit
	}()
	s.session, err = mcp.NewClient(&mcp.Implementation{Name: "campaign"}, nil).Connect(context.Background(), &mcp.IOTransport{Reader: clientIn, Writer: clientOut}, nil)
	return err
}

// reap closes the server's stdin, and waits for its exit code.
func (s *mcpServer) reap() int {
	if s.session != nil {
		_ = s.session.Close()
	}
	exit := <-s.exited
	s.harness.operating.Lock()
	defer s.harness.operating.Unlock()
	s.process = nil
	return exit
}

func (s *mcpServer) callTool(r *run) {
	h, c := s.harness, r.request
	began, effects := moment{time.Now(), r.number}, h.effectsOf(c)
	result, err := s.session.CallTool(context.Background(), &mcp.CallToolParams{
		Name: "invoke_business_tool", Arguments: map[string]any{"request_id": c.id, "tool": c.tool, "arguments": map[string]any{"ticket": c.ticket}},
	})
	h.operating.Lock()
	defer h.operating.Unlock()
	if r.dead = r.dead || err != nil; r.dead {
		return
	}
	r.stdout = must(json.Marshal(result.StructuredContent))
	if code := errorcodes.Named(r.get("error.code").Str); code != nil {
		r.exit = int(code.Class)
	}
	dispatched := slices.ContainsFunc(r.trace, func(label string) bool { return label == invokeEndpoint+" as "+s.as.account+"." })
	if r.exit == 0 && r.alone && effects == 0 && dispatched {
		s.applied[c] = began
	}
}
