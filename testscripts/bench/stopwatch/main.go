//go:build unix

// Command stopwatch runs its arguments, and writes the nanoseconds and the peak
// resident bytes that they took to file descriptor 3.
//
// The benchmark cannot measure its own children: on Linux a child's peak starts
// at the size of its parent, so the parent has to be small.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	syscall.CloseOnExec(3)
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// The os package probes the kernel when it first deals with a process.
	_, _ = os.FindProcess(os.Getpid())
	started := time.Now()
	err := cmd.Run()
	elapsed := time.Since(started)
	if cmd.ProcessState == nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(127)
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	fmt.Fprintln(os.NewFile(3, "report"), elapsed.Nanoseconds(), peak)
	os.Exit(cmd.ProcessState.ExitCode())
}
