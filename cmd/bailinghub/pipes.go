package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// survivePipes keeps a closed stdout or stderr from killing the process, which
// during a token refresh would cost the login. Output that nobody reads is
// dropped, so the exit code still says what the command did. A closed stdout
// also ends the context, as a signal would.
func survivePipes(ctx context.Context, stdout *os.File) (context.Context, io.Writer) {
	// With signal.Ignore, the browser that we start would ignore it too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := context.WithCancel(ctx)
	return ctx, closableOutput{stdout, cancel}
}

type closableOutput struct {
	file   *os.File
	closed func()
}

func (o closableOutput) Write(data []byte) (int, error) {
	n, err := o.file.Write(data)
	if isClosedPipe(err) {
		o.closed()
		return len(data), nil
	}
	return n, err
}

// Fd lets a command see whether it writes to a terminal.
func (o closableOutput) Fd() uintptr { return o.file.Fd() }

func isClosedPipe(err error) bool {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	if runtime.GOOS == "windows" {
		return errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData)
	}
	return errors.Is(err, syscall.EPIPE)
}
