package testscripts

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"
)

// harness is a testHub with a home and two logins, whose commands run as processes.
type harness struct {
	*testHub
	home string
	env  []string
}

// newHarness logs alice in as shop and bob as depot.
func newHarness(t *testing.T) *harness {
	needCredentialFiles(t)
	o := &harness{testHub: newTestHub(t), home: filepath.Join(t.TempDir(), "home")}
	o.env = []string{
		"PATH=" + binDir + string(filepath.ListSeparator) + os.Getenv("PATH"), "BAILINGHUB_HOME=" + o.home, "BAILINGHUB_HUB_URL=" + o.control.URL,
		"BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE=true", "DBUS_SESSION_BUS_ADDRESS=unix:path=" + filepath.Join(o.home, "no-bus"),
	}
	o.logIn("alice", "add", "shop", "--app", "shop", "--workspace", "orders")
	o.logIn("bob", "add", "depot", "--app", "warehouse", "--workspace", "stock")
	return o
}

func (o *harness) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(o.Context(), binary(), args...)
	cmd.Env = append(cmd.Env, o.env...)
	return cmd
}

func (o *harness) logIn(account string, args ...string) {
	o.Helper()
	cmd := o.command(append([]string{"connection"}, args...)...)
	cmd.Env = append(cmd.Env, "BROWSER=bailinghub sandbox consent --account "+account)
	if output, err := cmd.CombinedOutput(); err != nil {
		o.Fatalf("%v: %s", err, output)
	}
}

func (o *harness) exits(code int, args ...string) gjson.Result {
	o.Helper()
	cmd := o.command(args...)
	output, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		o.Fatalf("%v: %v, want exit %d: %s", args, err, code, output)
	}
	return gjson.ParseBytes(output)
}

// want takes pairs of a path and its value. A missing value is empty.
func (o *harness) want(document gjson.Result, pairs ...string) {
	o.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if document.Get(pairs[i]).String() != pairs[i+1] {
			o.Fatalf("want %s to be %q in %s", pairs[i], pairs[i+1], document.Raw)
		}
	}
}

func (o *harness) wantEffects(count int) {
	o.Helper()
	if effects := o.hub.State().Effects; len(effects) != count {
		o.Fatalf("want %d effects, got %d: %+v", count, len(effects), effects)
	}
}
