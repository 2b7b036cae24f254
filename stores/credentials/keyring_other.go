//go:build !windows

package credentials

import "github.com/zalando/go-keyring"

// callKeyring has nothing to add: Keychain and the Secret Service order their callers.
func callKeyring(call func() error) error { return call() }

func setItem(name, secret string) error { return keyring.Set(service, name, secret) }
