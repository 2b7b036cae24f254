package commands

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/term"

	"bailinghub/core/fault"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

// Env is everything outside the program that a command can touch.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(name string) string

	// If set, these replace the home directory, the OS keyring, the network
	// and the browser.
	Store        stores.Backend
	Keyring      credentials.Store
	RoundTripper http.RoundTripper
	Browse       func(ctx context.Context, url string) error
}

// SystemEnv is the real process's Env.
func SystemEnv() *Env {
	return &Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// variable reads BAILINGHUB_<name>.
func (e *Env) variable(name string) string { return e.Getenv("BAILINGHUB_" + name) }

// homeDir is never the official SDK's folder: sharing its tokens without its
// lock would revoke them.
func (e *Env) homeDir() (string, error) {
	if home := e.variable("HOME"); home != "" {
		return filepath.Abs(home)
	}
	base, below := e.Getenv("HOME"), ".local/state"
	switch state := e.Getenv("XDG_STATE_HOME"); {
	case runtime.GOOS == "windows":
		base, below = e.Getenv("LOCALAPPDATA"), ""
	case filepath.IsAbs(state):
		base, below = state, ""
	case runtime.GOOS == "darwin":
		below = "Library/Application Support"
	}
	if base == "" {
		return "", fault.StorageError.New("this user has no home directory").Next("Set BAILINGHUB_HOME to a private directory.")
	}
	return filepath.Join(base, below, "bailinghub-cli"), nil
}
