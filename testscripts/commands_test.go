package testscripts

import (
	"bufio"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"bailinghub/testscripts/disk"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

// scriptHarness is what one scenario's commands remember.
type scriptHarness struct {
	started map[string]*process
	// document is the stdout of the last process that ended.
	document string
	// requestsSeen counts the Hub's requests that "requests" already covered.
	requestsSeen int
	// servers is nil unless commands go through `serve`.
	servers map[string]*served
}

type scriptHarnessKey struct{}

func harnessOf(ts *testscript.TestScript) *scriptHarness {
	w, _ := ts.Value(scriptHarnessKey{}).(*scriptHarness)
	return w
}

type scriptCommand = func(ts *testscript.TestScript, negated bool, args []string)

// topicCommands lets a file add the commands that only its topic needs.
var topicCommands = map[string]scriptCommand{}

func scriptCommands() map[string]scriptCommand {
	all := map[string]scriptCommand{
		"exits": plain(2, exitsCommand), "start": plain(2, startCommand), "finish": plain(2, finishCommand),
		"signal": plain(2, signalCommand), "parallel": plain(3, parallelCommand), "repeat": plain(3, repeatCommand),
		"serve": plain(0, serveCommand), "sandbox": plain(1, sandboxCommand), "login": plain(2, loginCommand),
		"capture": plain(2, captureCommand), "requests": plain(0, requestsCommand),
		"json": jsonCommand, "hub": hubCommand, "stored": storedCommand,
	}
	maps.Copy(all, topicCommands)
	return all
}

// plain adapts a command that cannot be negated.
func plain(leastArgs int, run func(*testscript.TestScript, []string)) scriptCommand {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("this command takes no ! and at least %d arguments", leastArgs)
		}
		run(ts, args)
	}
}

func serveCommand(ts *testscript.TestScript, args []string) {
	p := prepare(ts, append([]string{"bailinghub", "sandbox", "serve"}, args...))
	p.cmd.Stdout = nil
	stdout, err := p.cmd.StdoutPipe()
	ts.Check(err)
	ts.Check(p.cmd.Start())
	ready, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil || !gjson.Get(ready, "url").Exists() {
		ts.Fatalf("the sandbox did not start: %s %v", ready, err)
	}
	for name, path := range map[string]string{"HUB_URL": "url", "BASE_URL": "url", "CLIENT_TOKEN": "client_token", "CA_FILE": "ca_file"} {
		ts.Setenv("BAILINGHUB_"+name, gjson.Get(ready, path).Str)
	}
	ts.Setenv("BAILINGHUB_ROUTE", "orders")
	w := harnessOf(ts)
	w.document, w.requestsSeen, w.started["hub"] = ready, 0, p
}

// quietly runs a command that must succeed, without replacing the last output.
func quietly(ts *testscript.TestScript, args ...string) string {
	p := launch(ts, append([]string{"bailinghub"}, args...))
	if err := p.cmd.Wait(); err != nil {
		ts.Fatalf("%v: %v\n%s", args, err, &p.stderr)
	}
	return p.stdout.String()
}

func sandboxCommand(ts *testscript.TestScript, args []string) {
	quietly(ts, append([]string{"sandbox"}, args...)...)
}

func loginCommand(ts *testscript.TestScript, args []string) {
	name, account, app, workspace := args[0], args[1], "shop", "orders"
	if len(args) == 4 {
		app, workspace = args[2], args[3]
	}
	defer ts.Setenv("BROWSER", ts.Getenv("BROWSER"))
	ts.Setenv("BROWSER", "bailinghub sandbox consent --account "+account)
	ts.Setenv(name, gjson.Get(quietly(ts, "connection", "add", name, "--app", app, "--workspace", workspace), "key").Str)
}

func captureCommand(ts *testscript.TestScript, args []string) {
	value := gjson.Get(harnessOf(ts).document, args[1])
	if !value.Exists() {
		ts.Fatalf("nothing at %s", args[1])
	}
	ts.Setenv(args[0], value.String())
}

func jsonCommand(ts *testscript.TestScript, negated bool, args []string) {
	assertPath(ts, harnessOf(ts).document, negated, args)
}

func hubCommand(ts *testscript.TestScript, negated bool, args []string) {
	assertPath(ts, quietly(ts, "sandbox", "state"), negated, args)
}

func assertPath(ts *testscript.TestScript, document string, negated bool, args []string) {
	if len(args) < 1 || len(args) > 2 || !gjson.Valid(document) {
		ts.Fatalf("usage: PATH [VALUE], on a JSON document")
	}
	if strings.HasSuffix(args[0], ".") {
		ts.Fatalf("quote a path that holds #, or the rest of the line is a comment")
	}
	value := gjson.Get(document, args[0])
	got := value.Raw
	if value.Type == gjson.String {
		got = value.Str
	}
	// With a VALUE the path must exist even under !, so that a mistyped one cannot pass.
	missing := len(args) == 2 && !value.Exists()
	holds := value.Exists() && (len(args) == 1 || got == args[1])
	if missing || holds == negated {
		ts.Fatalf("%s is %q", args[0], got)
	}
}

func requestsCommand(ts *testscript.TestScript, args []string) {
	w := harnessOf(ts)
	all := gjson.Get(quietly(ts, "sandbox", "state"), "requests.#.endpoint").Array()
	var got, want []string
	for _, endpoint := range all[min(w.requestsSeen, len(all)):] {
		got = append(got, endpoint.Str)
	}
	w.requestsSeen = len(all)
	if slices.Equal(args, []string{"skip"}) {
		return
	}
	for _, arg := range args {
		endpoint, times, _ := strings.Cut(arg, "*")
		n, err := strconv.Atoi(times)
		if err != nil {
			n = 1
		}
		want = append(want, slices.Repeat([]string{endpoint}, n)...)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		ts.Fatalf("the Hub received %v", got)
	}
}

func storedCommand(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) < 1 || len(args) > 2 || args[0] == "" {
		ts.Fatalf("usage: stored TEXT [EXCEPT-DIR]")
	}
	var found []string
	if ts.Getenv("BAILINGHUB_STORE") != "" {
		for key, data := range disk.Values(storeOf(ts)) {
			if bytes.Contains(data, []byte(args[0])) && (len(args) == 1 || !slices.Contains(strings.Split(key, "/"), args[1])) {
				found = append(found, key)
			}
		}
	}
	_ = filepath.WalkDir(ts.Getenv("BAILINGHUB_HOME"), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(args[1:], entry.Name()) {
			return filepath.SkipDir
		}
		if data, _ := os.ReadFile(name); bytes.Contains(data, []byte(args[0])) {
			found = append(found, name)
		}
		return nil
	})
	if (found != nil) == negated {
		ts.Fatalf("%q is stored in %v", args[0], found)
	}
}
