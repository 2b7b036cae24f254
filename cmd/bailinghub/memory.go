package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// collectLater lets a step allocate 8 MiB, not 4, before the first garbage
// collection, which would cost it more memory than it frees. A command that
// goes on, such as a wait or a server, gets Go's default back.
func collectLater() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(200)
		time.AfterFunc(time.Second, func() { debug.SetGCPercent(usual) })
	}
}

// growStack makes room while the stack is nearly empty. To move a deep one, Go
// pages in the tables of every function on it, about 0.6 MiB of this binary.
//
//go:noinline
func growStack() {
	var room [20 << 10]byte
	runtime.KeepAlive(&room)
}
