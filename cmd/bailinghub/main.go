// Command bailinghub is a command-line client for BailingHub.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"bailinghub/commands"
)

func main() { os.Exit(run()) }

func run() int {
	// A signal only cancels, so that a token refresh can still be saved.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return commands.Run(ctx, commands.SystemEnv(), os.Args[1:])
}
