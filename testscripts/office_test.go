package testscripts

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"bailinghub/core/sandbox"
)

// office is a home and a sandbox, for tests of calls that a scenario cannot express.
type office struct {
	*testing.T
	hub     *sandbox.Hub
	control sandbox.Control
	home    string
	env     []string
	// dials counts the connections that the Hub has accepted.
	dials atomic.Int64
}

// newOffice logs alice in as shop and bob as depot.
func newOffice(t *testing.T) *office {
	if runtime.GOOS == "windows" {
		t.Skip("this test keeps credentials in files, which Windows does not allow")
	}
	t.Parallel()
	hub, err := sandbox.New(sandbox.Options{})
	o := &office{T: t, hub: hub, home: filepath.Join(t.TempDir(), "home")}
	o.check(err)
	server := httptest.NewUnstartedServer(hub)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			o.dials.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(hub.Close)
	o.control.URL = server.URL
	o.env = []string{
		"PATH=" + binDir + string(filepath.ListSeparator) + os.Getenv("PATH"), "BAILINGHUB_HOME=" + o.home, "BAILINGHUB_HUB_URL=" + server.URL,
		"BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE=true", "DBUS_SESSION_BUS_ADDRESS=unix:path=" + filepath.Join(o.home, "no-bus"),
	}
	o.logIn("alice", "add", "shop", "--app", "shop", "--workspace", "orders")
	o.logIn("bob", "add", "depot", "--app", "warehouse", "--workspace", "stock")
	return o
}

func (o *office) check(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *office) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(o.Context(), filepath.Join(binDir, "bailinghub"), args...)
	cmd.Env = append(cmd.Env, o.env...)
	return cmd
}

func (o *office) logIn(account string, args ...string) {
	o.Helper()
	cmd := o.command(append([]string{"connection"}, args...)...)
	cmd.Env = append(cmd.Env, "BROWSER=bailinghub sandbox consent --account "+account)
	if output, err := cmd.CombinedOutput(); err != nil {
		o.Fatalf("%v: %s", err, output)
	}
}

func (o *office) exits(code int, args ...string) gjson.Result {
	o.Helper()
	cmd := o.command(args...)
	output, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		o.Fatalf("%v: %v, want exit %d: %s", args, err, code, output)
	}
	return gjson.ParseBytes(output)
}

// want takes pairs of a path and its value. A missing value is empty.
func (o *office) want(document gjson.Result, pairs ...string) {
	o.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if document.Get(pairs[i]).String() != pairs[i+1] {
			o.Fatalf("want %s to be %q in %s", pairs[i], pairs[i+1], document.Raw)
		}
	}
}

func (o *office) wantEffects(count int) {
	o.Helper()
	if effects := o.hub.State().Effects; len(effects) != count {
		o.Fatalf("want %d effects, got %d: %+v", count, len(effects), effects)
	}
}
