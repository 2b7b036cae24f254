// Package testscripts runs the scenarios in testdata against the real binary.
// README.md in this folder lists the commands that they can use.
package testscripts

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "rewrite golden files in the scenarios")

// binDir holds the binary under test.
var binDir string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	var err error
	if binDir, err = os.MkdirTemp("", "bailinghub-bin"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(binDir)
	build := exec.Command("go", "build", "-tags=urfave_cli_no_docs", "-o", binDir+string(filepath.Separator), "../cmd/bailinghub")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%v\n%s", err, output)
		return 1
	}
	return m.Run()
}

func binary() string { return filepath.Join(binDir, "bailinghub") }

// sized picks a test's size: small by default, and full on request.
func sized(small, full int) int {
	if os.Getenv("BAILINGHUB_TEST_LONG") == "1" {
		return full
	}
	return small
}

func needCredentialFiles(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("this test keeps credentials in files, which Windows does not allow")
	}
}

func TestScenarios(t *testing.T) { runScenarios(t, setup) }

// Every command that a scenario waits for goes through a `serve` that stays running.
func TestThroughServe(t *testing.T) {
	runScenarios(t, func(env *testscript.Env) error {
		if why := needProcesses[strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")]; why != "" {
			env.T().Skip(why)
		}
		err := setup(env)
		env.Values[scriptHarnessKey{}].(*scriptHarness).servers = map[string]*served{}
		return err
	})
}

// needProcesses says why a scenario cannot pass through `serve`.
var needProcesses = map[string]string{
	"tokens_not_found":   keepsToken,
	"missing_records":    keepsToken,
	"damaged_records":    keepsToken,
	"doctor":             keepsToken,
	"refresh_unanswered": "a running process waits before it sends a refresh again",
	"unreachable":        "serve does not start with an address that it cannot read",
	"tilde":              "serve finds its home once, when it starts",
}

const keepsToken = "serve keeps the access token in memory, so it does not miss the stored one"

func runScenarios(t *testing.T, setup func(*testscript.Env) error) { runScenariosExcept(t, nil, setup) }

// runScenariosExcept skips those whose text matches.
func runScenariosExcept(t *testing.T, except *regexp.Regexp, setup func(*testscript.Env) error) {
	needCredentialFiles(t)
	// Listing the binary's sources tells go test that they void a cached result.
	for _, dir := range []string{"../cmd", "../commands", "../core", "../stores"} {
		_ = filepath.WalkDir(dir, func(string, fs.DirEntry, error) error { return nil })
	}
	topics, err := filepath.Glob("testdata/*")
	if err != nil {
		t.Fatal(err)
	}
	for _, dir := range topics {
		if scripts, _ := filepath.Glob(dir + "/*.txtar"); scripts == nil {
			continue
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir: dir, Cmds: scriptCommands(), UpdateScripts: *update, RequireUniqueNames: true, Condition: condition,
				Setup: func(env *testscript.Env) error {
					script, err := os.ReadFile(filepath.Join(dir, strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")+".txtar"))
					if except != nil && except.Match(script) {
						env.T().Skip("it has", string(except.Find(script)))
					}
					return errors.Join(err, setup(env))
				},
			})
		})
	}
}

func setup(env *testscript.Env) error {
	repo, err := filepath.Abs("..")
	env.Setenv("REPO", repo)
	env.Setenv("PATH", binDir+string(filepath.ListSeparator)+env.Getenv("PATH"))
	env.Setenv("BAILINGHUB_HOME", filepath.Join(env.WorkDir, "home"))
	// No scenario may reach the developer's own keyring or browser.
	env.Setenv("BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE", "true")
	env.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+filepath.Join(env.WorkDir, "no-bus"))
	env.Setenv("BROWSER", "bailinghub sandbox consent --account alice")
	env.Setenv("BAILINGHUB_CONVERSATION", "ticket-812")
	env.Setenv("BAILINGHUB_TURN", "1")
	env.Values[scriptHarnessKey{}] = &scriptHarness{started: map[string]*process{}}
	return err
}
