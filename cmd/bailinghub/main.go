// Command bailinghub is a command-line client for BailingHub.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"bailinghub/commands"
)

func main() {
	// A signal only cancels, so that a token refresh can still be saved. The
	// handler stays until the process ends.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	env := commands.SystemEnv()
	ctx, env.Stdout = survivePipes(ctx, os.Stdout)
	os.Exit(commands.Run(ctx, env, os.Args[1:]))
}
