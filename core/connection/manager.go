// Package connection is who the client acts as: the registry of connections,
// login and logout, and the tokens behind each hub.Client.
//
// Its locks are taken in this order: a name, for a whole login; a system (Hub,
// app and workspace), while its logins are replaced or retired; one login's
// tokens, around a refresh or a revoke; and the registry, for one write.
package connection

import (
	"context"
	"errors"
	"sync"
	"time"

	"bailinghub/core/hub"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

// Manager is safe for concurrent use, and beside other processes that refresh,
// log out or remove.
type Manager struct {
	Store     stores.Backend
	Transport *hub.Transport

	keyring  credentials.Store
	now      func() time.Time
	registry stores.Watched[Registry]
	pages    pageCache

	mu      sync.Mutex
	sources map[Binding]*tokenSource
}

// NewManager touches nothing until it is used. It takes the transport over.
func NewManager(store stores.Backend, transport *hub.Transport, keyring credentials.Store) *Manager {
	transport.Protocols = protocolMarks{store}
	return newManager(store, transport, keyring)
}

func newManager(store stores.Backend, transport *hub.Transport, keyring credentials.Store) *Manager {
	return &Manager{
		Store: store, Transport: transport, keyring: keyring, now: time.Now,
		registry: stores.Watched[Registry]{Kind: registryKind, Key: registryKey}, sources: map[Binding]*tokenSource{},
	}
}

// Client acts as exactly this Session, or not at all.
func (m *Manager) Client(b Binding) *hub.Client { return m.client(b, m.source(b)) }

func (m *Manager) source(b Binding) *tokenSource {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sources[b] == nil {
		m.sources[b] = &tokenSource{manager: m, binding: b, turn: make(chan struct{}, 1)}
	}
	return m.sources[b]
}

func (m *Manager) client(b Binding, tokens hub.Tokens) *hub.Client {
	return &hub.Client{Transport: m.Transport, URL: b.HubURL, App: b.App, Workspace: b.Workspace, SessionID: b.SessionID, Tokens: tokens}
}

// networkLockWait outlasts a holder whose request runs into its timeout.
const networkLockWait = time.Minute

// lock takes a lock that its holder may keep across requests.
func (m *Manager) lock(ctx context.Context, name string, wait time.Duration) (held context.Context, unlock func(), err error) {
	held, unlock, err = m.Store.Lock(ctx, name, wait)
	if errors.Is(err, stores.ErrBusy) && ctx.Err() != nil {
		err = ctx.Err()
	}
	return held, unlock, err
}

// loginDir holds what belongs to one login, apart from its secret.
func loginDir(key string) string { return "logins/" + key }
