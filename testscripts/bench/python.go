//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// measurePython leaves the timing to cmd/python/bench.py, which needs Python 3.10 and no library.
func measurePython(b *bench) {
	const (
		allowedOverhead = time.Millisecond
		// asyncio's debug mode calls a loop blocked from here on.
		allowedStall = 100 * time.Millisecond
	)
	checkout := must(exec.CommandContext(b.ctx, "go", "list", "-m", "-f={{.Dir}}").Output())
	source := filepath.Join(strings.TrimSpace(string(checkout)), "cmd", "python")
	h, turns := b.logIn(b.startHub(), "", 1, variables{"PYTHONPATH": filepath.Join(source, "src")}), b.size(200)
	cmd := exec.CommandContext(b.ctx, "python3", "-B", filepath.Join(source, "bench.py"), b.binary, h.keys[0], strconv.Itoa(10*b.runs), strconv.Itoa(turns))
	cmd.Env, cmd.Stderr = b.environ(h.env), os.Stderr
	measured := gjson.ParseBytes(must(cmd.Output()))
	taken := func(name string) time.Duration {
		return time.Duration(measured.Get(name).Float() * float64(time.Second))
	}
	for _, way := range []string{"blocking", "async"} {
		overhead := taken(way) - taken("raw")
		b.add(row{
			"Loopback, `invoke` from Python, " + way, showTime(taken(way)),
			fmt.Sprintf("%+.2f ms on raw `serve` (%s)", overhead.Seconds()*1000, showTime(taken("raw"))), "≤ +1 ms", overhead <= allowedOverhead,
		})
	}
	b.add(row{
		fmt.Sprintf("Longest stall of a Python event loop with %d turns at once", turns), showTime(taken("stall")),
		"the turns take " + showTime(taken("turns")), "≤ 100 ms", taken("stall") <= allowedStall,
	})
}
