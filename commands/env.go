package commands

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/term"

	"bailinghub/core/client"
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

	// shared is the client of a process that runs many commands.
	shared *client.Client
	// requests is the file that such a process reads its commands from, if it is one.
	requests fs.FileInfo
}

// SystemEnv is the real process's Env.
func SystemEnv() *Env {
	return &Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv}
}

func isTerminal(stream any) bool {
	file, ok := stream.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}

// variable reads BAILINGHUB_<name>.
func (e *Env) variable(name string) string { return e.Getenv("BAILINGHUB_" + name) }

// pathVariable is variable with a leading ~ expanded, since no shell reads an
// MCP host's configuration or a unit file. A ~ that cannot be expanded stays.
func (e *Env) pathVariable(name string) string { return e.expandTilde(e.variable(name)) }

func (e *Env) expandTilde(value string) string {
	userHome := e.Getenv("HOME")
	if runtime.GOOS == "windows" {
		userHome = e.Getenv("USERPROFILE")
	}
	if rest, ok := strings.CutPrefix(value, "~"); ok && userHome != "" && (rest == "" || os.IsPathSeparator(rest[0])) {
		return filepath.Join(userHome, rest)
	}
	return value
}

// chosenHome is the directory that BAILINGHUB_HOME names.
func (e *Env) chosenHome() (string, error) {
	written, home := e.variable("HOME"), e.pathVariable("HOME")
	if strings.Contains(written, "://") {
		return "", fault.InvalidInput.New("BAILINGHUB_HOME must be a directory").Next("Put a database's address in BAILINGHUB_STORE.")
	}
	if strings.HasPrefix(home, "~") {
		return "", fault.InvalidInput.New("the ~ in BAILINGHUB_HOME cannot be expanded").Detailed("%s", written).
			Next("Set BAILINGHUB_HOME to a full path.")
	}
	if home != written {
		// Version 0.1.0 took ~ for a directory's name. Without the ids stored there, writes would run again.
		if entries, _ := os.ReadDir(written); len(entries) > 0 {
			stray, _ := filepath.Abs(written)
			return "", fault.StorageError.New("an earlier version kept this home in a directory named ~").Detailed("it is in %s, not in %s", stray, home).
				Next("An operator must move it to where BAILINGHUB_HOME points, or set BAILINGHUB_HOME to its full path.")
		}
	}
	return filepath.Abs(home)
}

// homeDir is never the official SDK's folder: sharing its tokens without its
// lock would revoke them.
func (e *Env) homeDir() (string, error) {
	if e.variable("HOME") != "" {
		return e.chosenHome()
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

func (e *Env) openClient() (*client.Client, error) {
	config := client.Config{
		Store: e.Store, Keyring: e.Keyring, RoundTripper: e.RoundTripper,
		CAFile: e.pathVariable("CA_FILE"), UserAgent: "bailinghub-cli/" + version(),
	}
	var err error
	switch config.Database = strings.TrimSpace(e.variable("STORE")); {
	case e.Store != nil:
	case config.Database != "":
		config.Keys, err = e.storeKeys()
	default:
		if config.Home, err = e.homeDir(); err == nil {
			err = e.refuseHomeForDatabase(config.Home)
		}
	}
	if err != nil {
		return nil, err
	}
	return client.Open(config)
}

// refuseHomeForDatabase keeps a replica whose BAILINGHUB_STORE came out empty from starting a
// store of its own. A home that exists may have the key beside it, for a move.
func (e *Env) refuseHomeForDatabase(home string) error {
	if e.variable("STORE_KEY") == "" && e.variable("STORE_KEY_FILE") == "" {
		return nil
	}
	entries, err := os.ReadDir(home)
	inUse := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != "lost+found" })
	if inUse || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fault.InvalidInput.New("a store key is set, but BAILINGHUB_STORE names no database").
		Next("Put the database's address in BAILINGHUB_STORE. To use files, unset the key.")
}
