//go:build unix

package testscripts

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The script keeps no progress of its own: each run starts from the first row.
const importScript = `set -eu
while IFS=, read -r id sku delta; do
	bailinghub call stock_adjust "sku=$sku" "delta=$delta" --connection depot --id "$id" >/dev/null
	echo "$id"
done <"$1"
`

// killer ends a script's process group at a random moment after it has finished one row.
type killer struct {
	script *exec.Cmd
	after  int
	random *rand.Rand

	rows  int
	timer *time.Timer
}

func (k *killer) Write(lines []byte) (int, error) {
	k.rows += bytes.Count(lines, []byte("\n"))
	if k.rows >= k.after && k.timer == nil {
		// Spread over orders of magnitude, the kills reach every step on fast and slow disks.
		delay := time.Duration(k.random.Int64N(int64(10 * time.Millisecond << k.random.IntN(5))))
		k.timer = time.AfterFunc(delay, func() { _ = syscall.Kill(-k.script.Process.Pid, syscall.SIGKILL) })
	}
	return len(lines), nil
}

func TestCallScriptKilledAtRandom(t *testing.T) {
	rows := sized(16, 500)
	o := newHarness(t)
	var csv strings.Builder
	for row := 1; row <= rows; row++ {
		fmt.Fprintf(&csv, "row-%d,MUG-1,%d\n", row, row)
	}
	file := filepath.Join(t.TempDir(), "rows.csv")
	o.check(os.WriteFile(file, []byte(csv.String()), 0o600))

	random, kills := rand.New(rand.NewPCG(5, 500)), 0
	for done := 0; ; kills++ {
		script := exec.CommandContext(t.Context(), "sh", "-c", importScript, "import", file)
		// Each rerun replays every earlier row, so the kills thin out as the rows add up.
		k := &killer{script: script, after: done + 1 + random.IntN(2+done/3), random: random}
		var stderr bytes.Buffer
		script.Env, script.Stdout, script.Stderr, script.SysProcAttr = o.env, k, &stderr, &syscall.SysProcAttr{Setpgid: true}
		err := script.Run()
		if k.timer != nil {
			k.timer.Stop()
		}
		if err == nil {
			break
		}
		if script.ProcessState.ExitCode() != -1 {
			t.Fatalf("row %d: %v: %s", k.rows+1, err, &stderr)
		}
		done = k.rows
	}
	t.Logf("%d rows, %d kills", rows, kills)
	if kills == 0 {
		t.Error("the script was never killed")
	}

	o.wantEffects(rows)
	for i, effect := range o.hub.State().Effects {
		if fmt.Sprint(effect.Arguments["delta"]) != strconv.Itoa(i+1) {
			t.Fatalf("effect %d is %+v", i+1, effect)
		}
	}
	o.exits(0, "sync", "--all")
	o.exits(0, "status", "--check")
	for _, run := range o.hub.State().Runs {
		if run.Status != "completed" {
			t.Errorf("a run was left as %+v", run)
		}
	}
}
