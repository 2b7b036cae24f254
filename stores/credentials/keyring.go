package credentials

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zalando/go-keyring"

	"bailinghub/stores"
)

const (
	service = "bailinghub-cli"
	// A locked keyring waits for a person for ever, and so would we.
	keyringDeadline = 5 * time.Second
	checkSuffix     = ".check"
)

// Keyring is the Store of the operating system: Keychain, Credential Manager
// or Secret Service. The zero value touches nothing until it is used.
type Keyring struct {
	// gaveUp is when a call last ran out of time. Calls that queued behind it
	// fail with it, instead of each waiting in turn.
	gaveUp atomic.Pointer[time.Time]
}

// Load implements Store.
func (k *Keyring) Load(ctx context.Context, key string) ([]byte, error) {
	var secret string
	err := k.ask(ctx, key, func() (err error) {
		secret, err = keyring.Get(service, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	return []byte(secret), nil
}

// Save implements Store.
func (k *Keyring) Save(ctx context.Context, key string, secret []byte) error {
	if err := checkSize(key, secret); err != nil {
		return err
	}
	return k.ask(ctx, key, func() error { return setItem(key, string(secret)) })
}

// Delete implements Store.
func (k *Keyring) Delete(ctx context.Context, key string) error {
	if err := k.deleteItem(ctx, key); err != nil {
		return err
	}
	return k.deleteItem(ctx, key+checkSuffix)
}

// Check implements Store with an item of its own. A write that timed out may
// still land later, and must not put an outdated secret back.
func (k *Keyring) Check(ctx context.Context, key string) error {
	if err := k.Save(ctx, key+checkSuffix, []byte(strings.Repeat("x", MaxBytes))); err != nil {
		return err
	}
	return k.deleteItem(ctx, key+checkSuffix)
}

func (k *Keyring) deleteItem(ctx context.Context, name string) error {
	err := k.ask(ctx, name, func() error { return keyring.Delete(service, name) })
	if errors.Is(err, stores.ErrAbsent) {
		return nil
	}
	return err
}

func (k *Keyring) ask(ctx context.Context, key string, call func() error) error {
	silent := fmt.Errorf("%w: it did not answer within %s, and may be locked", ErrNoKeyring, keyringDeadline)
	if last := k.gaveUp.Load(); last != nil && time.Since(*last) < time.Second {
		return silent
	}
	if !findSessionBus() {
		return fmt.Errorf("%w: there is no D-Bus session", ErrNoKeyring)
	}
	done := make(chan error, 1)
	go func() { done <- callKeyring(call) }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case now := <-time.After(keyringDeadline):
		k.gaveUp.Store(&now)
		return silent
	case err := <-done:
		switch {
		case errors.Is(err, keyring.ErrNotFound):
			return &stores.Error{Kind: stores.ErrAbsent, Where: key}
		case err != nil:
			return fmt.Errorf("%w: %w", ErrNoKeyring, err)
		}
		return nil
	}
}

// findSessionBus reports whether the keyring library has a bus to talk to, on
// systems that need one. Left without an address, it would launch a daemon.
func findSessionBus() bool {
	const variable = "DBUS_SESSION_BUS_ADDRESS"
	address := os.Getenv(variable)
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" || address != "" && address != "autolaunch:" {
		return true
	}
	dir := os.Getenv("XDG_RUNTIME_DIR")
	if dir == "" {
		dir = "/run/user/" + strconv.Itoa(os.Getuid())
	}
	socket := filepath.Join(dir, "bus")
	if _, err := os.Stat(socket); err != nil {
		return false
	}
	return os.Setenv(variable, "unix:path="+url.PathEscape(socket)) == nil
}
