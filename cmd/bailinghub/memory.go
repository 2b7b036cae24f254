package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// collectLater lets a step allocate 8 MiB, not 4, before the first garbage
// collection, which would cost it more memory than it frees. Go's default comes
// back with that collection, or after a second of a wait or a server.
func collectLater() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(200)
		restore := func() { debug.SetGCPercent(usual) }
		time.AfterFunc(time.Second, restore)
		runtime.AddCleanup(new(*byte), func(struct{}) { restore() }, struct{}{})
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
