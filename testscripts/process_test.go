package testscripts

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

// hangLimit only turns a hang into a failure.
const hangLimit = 2 * time.Minute

// process is one run of the binary.
type process struct {
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	// answer is set if the command went to `serve` instead.
	answer <-chan gjson.Result
}

// passedOn names the variables that a scenario can set for the binary, since
// testscript does not list its environment.
var passedOn = strings.Fields(`PATH HOME TMPDIR BROWSER HTTPS_PROXY HTTP_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR
	DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR XDG_STATE_HOME GODEBUG
	BAILINGHUB_HOME BAILINGHUB_CONVERSATION BAILINGHUB_TURN BAILINGHUB_HUB_URL BAILINGHUB_CLIENT_APP_ID BAILINGHUB_WORKSPACE
	BAILINGHUB_CONNECTION_NAME BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE BAILINGHUB_ALLOW_INSECURE_HTTP BAILINGHUB_CA_FILE
	BAILINGHUB_STORE BAILINGHUB_STORE_KEY BAILINGHUB_STORE_KEY_FILE
	BAILINGHUB_BASE_URL BAILINGHUB_CLIENT_TOKEN BAILINGHUB_ROUTE BAILINGHUB_JOB_METADATA BAILINGHUB_DEBUG`)

// prepare makes a process for "bailinghub ARGS [< FILE]", which ends with the scenario.
func prepare(ts *testscript.TestScript, args []string) *process {
	if len(args) == 0 || args[0] != "bailinghub" {
		ts.Fatalf("expected a bailinghub command line")
	}
	var stdin string
	if n := len(args); n > 2 && args[n-2] == "<" {
		stdin, args = ts.ReadFile(args[n-1]), args[:n-2]
	}
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	p := &process{cmd: exec.CommandContext(ctx, binary(), args[1:]...)}
	p.cmd.Dir, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = ts.MkAbs("."), strings.NewReader(stdin), &p.stdout, &p.stderr
	for _, name := range passedOn {
		if value := ts.Getenv(name); value != "" {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	ts.Defer(func() {
		cancel()
		_ = p.cmd.Wait()
	})
	return p
}

func launch(ts *testscript.TestScript, args []string) *process {
	p := prepare(ts, args)
	ts.Check(p.cmd.Start())
	return p
}

// expect waits for one of the exit codes in want, such as "0" or "0,10", and
// holds the process to the output conventions. A killed process has -1.
func (p *process) expect(ts *testscript.TestScript, want string) {
	code := p.wait()
	stdout := p.stdout.String()
	fmt.Fprint(ts.Stdout(), stdout)
	fmt.Fprint(ts.Stderr(), p.stderr.String())
	harnessOf(ts).document = stdout
	if !slices.Contains(strings.Split(want, ","), strconv.Itoa(code)) {
		ts.Fatalf("exit %d, want %s", code, want)
	}
	if code > 0 && !strings.Contains(p.stderr.String(), "bailinghub: ") {
		ts.Fatalf("exit %d without a line on stderr", code)
	}
	notJSON := func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains([]string{"--get", "--output", "--help", "-h", "help", "export", "completion", "demo", "mcp", "watch"}, name)
	}
	if code < 0 || slices.ContainsFunc(p.cmd.Args, notJSON) {
		return
	}
	if !gjson.Valid(stdout) {
		ts.Fatalf("stdout is not exactly one JSON document")
	}
	if gjson.Get(stdout, "error.code").Exists() != (code != 0) && !slices.Contains(p.cmd.Args, "--reply") {
		ts.Fatalf("an error document must come with a non-zero exit, and only then")
	}
}

func exitsCommand(ts *testscript.TestScript, args []string) {
	launchServed(ts, args[1:]).expect(ts, args[0])
}

func startCommand(ts *testscript.TestScript, args []string) {
	harnessOf(ts).started[args[0]] = launch(ts, args[1:])
}

func startedProcess(ts *testscript.TestScript, name string) *process {
	p := harnessOf(ts).started[name]
	if p == nil {
		ts.Fatalf("nothing was started as %q", name)
	}
	return p
}

func finishCommand(ts *testscript.TestScript, args []string) {
	startedProcess(ts, args[0]).expect(ts, args[1])
}

func signalCommand(ts *testscript.TestScript, args []string) {
	signals := map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "KILL": os.Kill}
	ts.Check(startedProcess(ts, args[0]).cmd.Process.Signal(signals[args[1]]))
}

// numbered calls run with each {i} in args replaced by 1, 2, ... up to count.
func numbered(ts *testscript.TestScript, count string, args []string, run func([]string)) {
	n, err := strconv.Atoi(count)
	ts.Check(err)
	for i := range n {
		line := slices.Clone(args)
		for j := range line {
			line[j] = strings.ReplaceAll(line[j], "{i}", strconv.Itoa(i+1))
		}
		run(line)
	}
}

func parallelCommand(ts *testscript.TestScript, args []string) {
	var running []*process
	numbered(ts, args[0], args[2:], func(line []string) { running = append(running, launchServed(ts, line)) })
	for _, p := range running {
		p.expect(ts, args[1])
	}
}

func repeatCommand(ts *testscript.TestScript, args []string) {
	numbered(ts, args[0], args[2:], func(line []string) { launchServed(ts, line).expect(ts, args[1]) })
}
