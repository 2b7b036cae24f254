//go:build unix

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// measureExamples runs each example host through a new conversation, in which a
// scripted model makes two writes at once and then answers.
func measureExamples(b *bench) {
	h := b.newHost(b.startHub(), "example", 1, variables{"PYTHONPYCACHEPREFIX": filepath.Join(b.dir, "pycache")})
	examples := filepath.Join(b.checkout, "docs", "examples")
	// A version manager's wrapper would cost more than the host.
	python := strings.TrimSpace(string(must(exec.CommandContext(b.ctx, "python3", "-c", "import sys; print(sys.executable)").Output())))
	runHost := func(step, want string, args func(conversation, dir string) []string) func() {
		return func() {
			conversation := uniqueID()
			h.env["BAILINGHUB_CONVERSATION"] = conversation
			if output := b.timed(name{step, h.setting}, 0, h.env, args(conversation, must(os.MkdirTemp(b.dir, "turn")))...); !bytes.Contains(output, []byte(want)) {
				failf("%s answered %q, not %q", step, output, want)
			}
		}
	}
	b.interleave(b.runs/2, h.curl(curlGET),
		runHost("shell host", "2 of 2", func(_, dir string) []string {
			return []string{"bash", filepath.Join(examples, "host.sh"), h.keys[0], question, dir, "bash", filepath.Join(examples, "scripted.sh")}
		}),
		runHost("Python host", "executed, executed", func(conversation, dir string) []string {
			return []string{python, filepath.Join(examples, "scripted.py"), h.keys[0], conversation, filepath.Join(dir, "checkpoint")}
		}))
	for _, n := range b.steps(h.setting) {
		b.row(n, curlGET, target{})
	}
}
