package testscripts

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"bailinghub/core/sandbox"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

func init() {
	topicCommands["attend"] = plain(3, attendCommand)
	topicCommands["type-into"] = plain(1, typeIntoCommand)
	topicCommands["consent-elsewhere"] = plain(1, consentElsewhereCommand)
	topicCommands["visit"] = plain(2, visitCommand)
	topicCommands["silent-bus"] = plain(0, silentBusCommand)
	topicCommands["behind-proxy"] = plain(0, behindProxyCommand)
}

// keyboards maps each attended process to its stdin.
var keyboards sync.Map

// attendCommand is "attend NAME TEXT CMD". Like start, but it keeps stdin open
// and returns once a line of stderr holds TEXT, with that line in $LINE.
func attendCommand(ts *testscript.TestScript, args []string) {
	p := prepare(ts, args[2:])
	p.cmd.Stdin = nil
	keyboard, err := p.cmd.StdinPipe()
	ts.Check(err)
	keyboards.Store(p, keyboard)
	screen, stderr, err := os.Pipe()
	ts.Check(err)
	p.cmd.Stderr = io.MultiWriter(&p.stderr, stderr)
	ts.Check(p.cmd.Start())
	harnessOf(ts).started[args[0]] = p
	ts.Defer(func() { _, _ = screen.Close(), stderr.Close() })
	for lines := bufio.NewScanner(screen); lines.Scan() && !strings.HasPrefix(lines.Text(), "bailinghub: "); {
		if strings.Contains(lines.Text(), args[1]) {
			ts.Setenv("LINE", strings.TrimSpace(lines.Text()))
			return
		}
	}
	ts.Fatalf("the command failed before it said %q", args[1])
}

// typeIntoCommand is "type-into NAME [LINE]". Without a line, it ends stdin.
func typeIntoCommand(ts *testscript.TestScript, args []string) {
	stored, _ := keyboards.Load(startedProcess(ts, args[0]))
	keyboard, _ := stored.(io.WriteCloser)
	if len(args) == 1 {
		ts.Check(keyboard.Close())
		return
	}
	_, err := fmt.Fprint(keyboard, args[1], "\r\n")
	ts.Check(err)
}

// consentElsewhereCommand is "consent-elsewhere ACCOUNT|--deny" on the page in
// $LINE, by a browser that cannot reach this machine. It sets $CALLBACK, and
// $STRAY to the same address with another state.
func consentElsewhereCommand(ts *testscript.TestScript, args []string) {
	options := sandbox.ConsentOptions{Account: args[0], Deny: args[0] == "--deny", NoFollow: true}
	callback, err := sandbox.Control{}.Consent(context.Background(), ts.Getenv("LINE"), options)
	ts.Check(err)
	ts.Setenv("CALLBACK", callback)
	ts.Setenv("STRAY", strings.Replace(callback, "state=", "state=other", 1))
}

// visitCommand is "visit URL STATUS". The page becomes stdout.
func visitCommand(ts *testscript.TestScript, args []string) {
	response, err := http.Get(args[0])
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
	if strconv.Itoa(response.StatusCode) != args[1] {
		ts.Fatalf("HTTP %d", response.StatusCode)
	}
}

// silentBusCommand points the scenario at a bus that never answers, which is
// how a stopped or prompting keyring looks.
func silentBusCommand(ts *testscript.TestScript, _ []string) {
	// The scenario's own folder can be too long for a socket's name.
	dir, err := os.MkdirTemp("", "bus")
	ts.Check(err)
	listener, err := net.Listen("unix", filepath.Join(dir, "bus"))
	ts.Check(err)
	ts.Defer(func() { _, _ = listener.Close(), os.RemoveAll(dir) })
	ts.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+url.PathEscape(listener.Addr().String()))
}

// behindProxyCommand gives the sandbox a name that only HTTP_PROXY can reach.
func behindProxyCommand(ts *testscript.TestScript, _ []string) {
	hub, err := url.Parse(ts.Getenv("BAILINGHUB_HUB_URL"))
	ts.Check(err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(hub) }})
	ts.Defer(proxy.Close)
	ts.Setenv("HTTP_PROXY", proxy.URL)
	ts.Setenv("PROXIED_URL", "http://hub.invalid")
}

// keyringItemCommand is "[!] keyring-item NAME".
func keyringItemCommand(ts *testscript.TestScript, negated bool, args []string) {
	_, err := new(credentials.Keyring).Load(context.Background(), args[0])
	if negated && !errors.Is(err, stores.ErrAbsent) || !negated && err != nil {
		ts.Fatalf("reading the item gave %v", err)
	}
}

// TestKeyring runs whole commands against a real Secret Service. The variable
// is the consent to use the bus, which on a desktop is the developer's own.
func TestKeyring(t *testing.T) {
	wanted, bus := os.Getenv("BAILINGHUB_TEST_KEYRING"), os.Getenv("DBUS_SESSION_BUS_ADDRESS")
	err := errors.New("no keyring was given to this test: start a throwaway Secret Service and set BAILINGHUB_TEST_KEYRING=required")
	if wanted != "" && bus != "" {
		err = new(credentials.Keyring).Check(t.Context(), "scenarios")
	}
	if err != nil && wanted == "required" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	commands := scriptCommands()
	commands["keyring-item"] = keyringItemCommand
	testscript.Run(t, testscript.Params{Dir: "testdata/connection/keyring", Cmds: commands, Setup: func(env *testscript.Env) error {
		err := setup(env)
		env.Setenv("DBUS_SESSION_BUS_ADDRESS", bus)
		env.Setenv("BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE", "")
		return err
	}})
}
