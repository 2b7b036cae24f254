// Package credentials keeps one small secret per key, in the OS keyring or in
// private files. It does not know what a secret means, and neither store ever
// stands in for the other.
package credentials

import (
	"context"
	"errors"
	"fmt"

	"bailinghub/stores"
)

// MaxBytes is what Windows' Credential Manager holds. It applies everywhere,
// so that a Hub which works on one system works on all.
const MaxBytes = 2560

// ErrNoKeyring means that the keyring is missing, locked or silent. It says
// nothing about what the keyring holds.
var ErrNoKeyring = errors.New("the OS keyring cannot be used")

// Store holds secrets. A caller that writes holds a lock that covers key.
type Store interface {
	// Load returns stores.ErrAbsent if the store says that it has no such secret.
	// That can pass: macOS says so of a keychain that is out of reach.
	Load(ctx context.Context, key string) ([]byte, error)
	// Save replaces the secret. After an error either one may be stored.
	Save(ctx context.Context, key string, secret []byte) error
	// Delete removes the secret and any leftover of it. Deleting nothing succeeds.
	Delete(ctx context.Context, key string) error
	// Check finds out by writing whether Save would work, and leaves the
	// secret as it is.
	Check(ctx context.Context, key string) error
}

func checkSize(key string, secret []byte) error {
	if len(secret) > MaxBytes {
		return &stores.Error{Kind: stores.ErrTooLarge, Where: key, Cause: fmt.Errorf("%d bytes, limit %d", len(secret), MaxBytes)}
	}
	return nil
}
