package testscripts

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
)

// "examples PROGRAM" copies docs/examples into the scenario. In CI it fails if
// the program that runs them is missing, where otherwise the scenario skips.
func init() { topicCommands["examples"] = plain(1, examplesCommand) }

func examplesCommand(ts *testscript.TestScript, args []string) {
	if _, err := exec.LookPath(args[0]); err != nil && os.Getenv("CI") != "" {
		ts.Fatalf("CI must run the examples: %v", err)
	}
	ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS(filepath.Join(ts.Getenv("REPO"), "docs", "examples"))))
}
