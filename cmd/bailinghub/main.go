// Command bailinghub is a command-line client for BailingHub.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"bailinghub/commands"
)

func main() {
	// Most steps allocate less than the 8 MiB that this allows before a first
	// collection, and collecting would cost them more memory than it frees.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	// A signal only cancels, so that a token refresh can still be saved. The
	// handler stays until the process ends.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	os.Exit(commands.Run(ctx, commands.SystemEnv(), os.Args[1:]))
}
