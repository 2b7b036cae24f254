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
		t.Skip("these worlds keep credentials in files, which Windows does not allow")
	}
	if _, err := binary(); err != nil {
		t.Fatal(err)
	}
}

// machine is a world on real files, whose Hub listens on loopback.
type machine struct {
	*world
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
	onRequest func(n int)
}

func newMachine(core string) *machine {
	m := &machine{world: newWorld(core), changed: sync.NewCond(&sync.Mutex{})}
	m.home = must(os.MkdirTemp(scratch, "home"))
	m.store = stores.NewFiles(m.home)
	m.server = httptest.NewUnstartedServer(m)
	m.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	m.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		m.changed.L.Lock()
		defer m.changed.L.Unlock()
		m.connections += map[http.ConnState]int{http.StateNew: 1, http.StateClosed: -1}[state]
		m.changed.Broadcast()
	}
	m.server.Start()
	m.control.URL = m.server.URL
	return m
}

func (m *machine) close() {
	m.server.Close()
	_ = os.RemoveAll(m.home)
}

func (m *machine) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil || request.URL.Path == "/" {
		return
	}
	c := m.sole.Load()
	if c == nil {
		c = &child{}
	}
	x := m.newExchange(c.run, request, body)
	m.checkSending(x)
	answer := m.deliver(x)
	m.answered(x, answer.Code)
	if n := c.requests.Add(1); c.onRequest != nil {
		c.onRequest(int(n))
	}
	maps.Copy(out.Header(), answer.Header())
	out.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(out)
}

// drain waits until the Hub has dealt with all that exited processes had sent.
// Connections are accepted in order, so once this one is answered all are counted.
func (m *machine) drain() {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	answer, err := client.Get(m.server.URL)
	must(0, err)
	_ = answer.Body.Close()
	m.changed.L.Lock()
	defer m.changed.L.Unlock()
	for m.connections > 0 {
		m.changed.Wait()
	}
}

func (m *machine) prepare(cmd command) *child {
	c := &child{run: m.begin(cmd), cmd: exec.Command(must(binary()), cmd.args...)}
	for name, value := range m.variables() {
		c.cmd.Env = append(c.cmd.Env, name+"="+value)
	}
	// No test may reach the developer's own keyring.
	c.cmd.Env = append(c.cmd.Env, "DBUS_SESSION_BUS_ADDRESS=unix:path="+filepath.Join(scratch, "no-bus"))
	c.keyboard, c.cmd.Stdout, c.cmd.Stderr = must(c.cmd.StdinPipe()), &c.stdout, &c.stderr
	return c
}

// finish records a child that has been waited for. Only a signal gives -1.
func (m *machine) finish(c *child) *run {
	c.exit, c.run.stdout, c.run.stderr = c.cmd.ProcessState.ExitCode(), c.stdout.Bytes(), c.stderr.Bytes()
	c.dead, c.struck = c.exit == -1, c.exit == -1
	m.end(c.run)
	return c.run
}
