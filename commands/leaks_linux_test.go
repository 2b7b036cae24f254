package commands

import (
	"context"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"bailinghub/core/sandbox"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

func TestCommandsInOneProcessLeaveNothingOpen(t *testing.T) {
	server, err := startSandbox(sandbox.Options{}, 0, false)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	env := &Env{
		Stdout: io.Discard, Stderr: io.Discard, Store: stores.NewFiles(t.TempDir()), Keyring: credentials.Files{Backend: stores.NewMemory()},
		Getenv: func(string) string { return "" },
		Browse: func(ctx context.Context, url string) error {
			_, err := sandbox.Control{}.Consent(ctx, url, sandbox.ConsentOptions{Account: "alice"})
			return err
		},
	}
	run := func(line string) {
		if code := Run(t.Context(), env, strings.Fields(line)); code != 0 {
			t.Fatalf("%s: exit %d", line, code)
		}
	}
	run("connection add shop --app shop --workspace orders --hub " + server.URL)
	const commands = 100
	before, _ := os.ReadDir("/proc/self/fd")
	goroutines := runtime.NumGoroutine()
	for range commands {
		run("connection status shop")
	}
	// The sandbox may still be closing its side of the last few connections.
	after, _ := os.ReadDir("/proc/self/fd")
	if descriptors, goroutines := len(after)-len(before), runtime.NumGoroutine()-goroutines; descriptors > commands/4 || goroutines > commands/4 {
		t.Errorf("%d commands left %d descriptors and %d goroutines", commands, descriptors, goroutines)
	}
}
