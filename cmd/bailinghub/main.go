// Command bailinghub is a command-line client for BailingHub.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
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
	growStack()
	// A signal only cancels, so that a token refresh can still be saved. The
	// handler stays until the process ends.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	os.Exit(commands.Run(ctx, commands.SystemEnv(), os.Args[1:]))
}

// growStack makes room while the stack is nearly empty. To move a deep one, Go
// pages in the tables of every function on it, about 0.6 MiB of this binary.
//
//go:noinline
func growStack() {
	var room [20 << 10]byte
	runtime.KeepAlive(&room)
}
