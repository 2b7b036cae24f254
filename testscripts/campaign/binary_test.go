package campaign

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"bailinghub/stores"
	"bailinghub/stores/postgres"
	"bailinghub/stores/postgres/pgtest"
)

// binary builds the program as it is shipped.
var binary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratch, "bailinghub")
	build := exec.Command("go", "build", "-tags=urfave_cli_no_docs", "-o", path, "../../cmd/bailinghub")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

func requireBinary(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("these tests keep credentials in files, which Windows does not allow")
	}
	if _, err := binary(); err != nil {
		t.Fatal(err)
	}
}

// loopback is how the built binary reaches the Hub.
type loopback struct {
	server *httptest.Server
	// sole is the only process that is running, if there is just one. A request
	// does not say who sent it.
	sole atomic.Pointer[child]
	// connections counts the open ones, and changed guards and announces it.
	connections int
	changed     *sync.Cond
}

// child is one run of the binary.
type child struct {
	*run
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	requests       atomic.Int32
	// onRequest, if set, is told of each request that the Hub has processed.
	onRequest func(n int, endpoint string)
}

// newHarnessOnFiles keeps the store in PostgreSQL instead, under .ci/with-postgres.
func newHarnessOnFiles(core string) *harness {
	h := newHarness(core)
	h.disk, h.changed = nil, sync.NewCond(&sync.Mutex{})
	h.home = must(os.MkdirTemp(scratch, "home"))
	h.store = stores.NewFiles(h.home)
	if pgtest.Server() != "" {
		h.database = pgtest.NewURL()
		h.store = must(postgres.Open(h.database, pgtest.Key))
	}
	h.server = httptest.NewUnstartedServer(h)
	h.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	h.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		h.changed.L.Lock()
		defer h.changed.L.Unlock()
		h.connections += map[http.ConnState]int{http.StateNew: 1, http.StateClosed: -1}[state]
		h.changed.Broadcast()
	}
	h.server.Start()
	h.control.URL = h.server.URL
	return h
}

func (h *harness) close() {
	h.server.Close()
	_ = os.RemoveAll(h.home)
	if database, ok := h.store.(*postgres.Store); ok {
		database.Close()
	}
}

func (h *harness) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil || request.URL.Path == "/" {
		return
	}
	c := h.sole.Load()
	if c == nil {
		c = &child{}
	}
	x := h.newExchange(c.run, request, body)
	h.checkSending(x)
	answer := h.deliver(x)
	h.answered(x, answer.Code)
	if n := c.requests.Add(1); c.onRequest != nil {
		c.onRequest(int(n), x.endpoint)
	}
	maps.Copy(out.Header(), answer.Header())
	out.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(out)
}

// drain waits until the Hub has dealt with all that exited processes had sent.
// Connections are accepted in order, so once this one is answered all are counted.
func (h *harness) drain() {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	answer, err := client.Get(h.server.URL)
	must(0, err)
	_ = answer.Body.Close()
	h.changed.L.Lock()
	defer h.changed.L.Unlock()
	for h.connections > 0 {
		h.changed.Wait()
	}
}

func (h *harness) program(args ...string) *exec.Cmd {
	cmd := exec.Command(must(binary()), args...)
	for name, value := range h.variables() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// No test may reach the developer's own keyring.
	cmd.Env = append(cmd.Env, "DBUS_SESSION_BUS_ADDRESS=unix:path="+filepath.Join(scratch, "no-bus"))
	return cmd
}

func (h *harness) prepare(cmd command) *child {
	c := &child{run: h.begin(cmd), cmd: h.program(cmd.args...)}
	c.keyboard, c.cmd.Stdout, c.cmd.Stderr = must(c.cmd.StdinPipe()), &c.stdout, &c.stderr
	return c
}

// noExit is the exit code of a command that a signal ended.
const noExit = -1

// finish records a child that has been waited for.
func (h *harness) finish(c *child) *run {
	c.exit, c.run.stdout, c.run.stderr = c.cmd.ProcessState.ExitCode(), c.stdout.Bytes(), c.stderr.Bytes()
	return h.conclude(c.run)
}

func (h *harness) conclude(r *run) *run {
	r.dead, r.struck = r.exit == noExit, r.exit == noExit
	if r.dead {
		h.doubtStarts(r)
	}
	h.end(r)
	return r
}
