package connection

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"bailinghub/core/fault"
	"bailinghub/stores"
)

// Binding names one Session, and everything that must stay true of it.
type Binding struct {
	Key       string `json:"connection_key"`
	HubURL    string `json:"hub_url"`
	App       string `json:"client_app_id"`
	Workspace string `json:"workspace"`
	SessionID string `json:"session_id"`
}

func (b Binding) sameSystem(other Binding) bool {
	return b.HubURL == other.HubURL && b.App == other.App && b.Workspace == other.Workspace
}

// Connection is one entry of the registry. It holds nothing secret.
type Connection struct {
	Binding
	Name string `json:"name"`
	// OtherNames came from the same person's earlier logins, and work as Name does.
	OtherNames []string `json:"other_names,omitempty"`
	// Backend is where the tokens are: InKeyring, InFile or InDatabase.
	Backend string `json:"credential_store"`
	// Identity is a digest of the Hub's on_behalf_of, which a Session never changes.
	Identity  string    `json:"identity,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// ExpiresAt is the Session's end by the local clock. It is only ever
	// shown: the Hub decides whether a Session is over.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Retiring is set while a logout or removal delivers what is pending.
	Retiring bool `json:"retiring,omitzero"`
	// CleanupRequired marks a replaced login that could not be retired yet.
	CleanupRequired bool `json:"cleanup_required,omitzero"`
	// ReplacedBy is the key of the login that set CleanupRequired.
	ReplacedBy string `json:"replaced_by,omitempty"`
	// Rejected is the code of the Hub's last refusal to refresh. It never
	// stops a request, since an app that is switched off causes it too.
	Rejected string `json:"rejected,omitempty"`
}

// LoggedIn reports whether the connection has a Session, valid or not.
func (c Connection) LoggedIn() bool { return c.SessionID != "" }

const keyPrefix = "conn_"

// IsKey reports whether s has the form of a connection key.
func IsKey(s string) bool {
	digits, ok := strings.CutPrefix(s, keyPrefix)
	return ok && len(digits) == 32 && strings.Trim(digits, "0123456789abcdef") == ""
}

func newKey() string { return keyPrefix + hex.EncodeToString(random(16)) }

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // never fails
	return b
}

// The states of a connection, as far as they are known offline. A Rejected
// one has that code as its state.
const (
	StateLoggedIn        = "logged_in"
	StateLoggedOut       = "logged_out"
	StateExpired         = "expired"
	StateRetiring        = "retiring"
	StateCleanupRequired = "cleanup_required"
)

// State names what most needs saying about the connection.
func (c Connection) State() string {
	switch {
	case c.CleanupRequired:
		return StateCleanupRequired
	case c.Retiring:
		return StateRetiring
	case !c.LoggedIn():
		return StateLoggedOut
	case c.Rejected != "":
		return c.Rejected
	case time.Now().After(c.ExpiresAt):
		return StateExpired
	}
	return StateLoggedIn
}

// Registry is every connection. Callers share it and must not change it.
type Registry struct {
	// Current is the key that a missing name stands for. It grants no scope.
	Current     string       `json:"current,omitempty"`
	Connections []Connection `json:"connections"`
	// Staged are logins between consent and registration. One that a kill left
	// here is revoked by the next login or removal.
	Staged []Connection `json:"staged,omitempty"`
	// Pages has the digest of each page, if the connections are stored in those.
	Pages []string `json:"pages,omitempty"`

	absent bool
}

const registryKey = "connections"

var registryKind = stores.Kind[Registry]{
	Schema: "bailinghub.connections", Version: 2, Limit: 1 << 20,
	// Version 1 differs in shape only by having no other_names and no pages.
	Upgrades: map[int]stores.Upgrade{1: stores.Converting(withNamesOnNewestLogins)},
}

// ByKey finds a connection by its key.
func (r Registry) ByKey(key string) (Connection, bool) {
	// This runs before every request, and find would copy each entry.
	for i := range r.Connections {
		if r.Connections[i].Key == key {
			return r.Connections[i], true
		}
	}
	return Connection{}, false
}

// ByName finds a connection by any of its names.
func (r Registry) ByName(name string) (Connection, bool) {
	return r.find(func(c Connection) bool { return c.hasName(name) })
}

// Successor returns the same person's login that takes new work in place of c,
// which is c itself unless it was replaced and is only finishing its own.
func (r Registry) Successor(c Connection) Connection {
	if next, found := r.ByKey(c.ReplacedBy); found && next.Identity == c.Identity {
		return next
	}
	return c
}

func (r Registry) find(match func(Connection) bool) (Connection, bool) {
	if i := slices.IndexFunc(r.Connections, match); i >= 0 {
		return r.Connections[i], true
	}
	return Connection{}, false
}

// Check returns fault.BindingChanged unless b is still logged in as it was.
func (r Registry) Check(b Binding) error {
	_, err := r.bound(b)
	return err
}

func (r Registry) bound(b Binding) (Connection, error) {
	if r.absent {
		// A binding proves that there once was a registry, and none is ever removed.
		return Connection{}, stores.Corrupt(registryKey, "missing")
	}
	c, _ := r.ByKey(b.Key)
	if !c.LoggedIn() || c.Binding != b {
		return Connection{}, fault.BindingChanged.New("the login was logged out, removed or replaced").Detailed("%s", b.Key)
	}
	return c, nil
}

// edit changes the connection with this key, if it is still there.
func (r *Registry) edit(key string, change func(*Connection)) {
	for i := range r.Connections {
		if r.Connections[i].Key == key {
			change(&r.Connections[i])
		}
	}
}

// bound is the expected-binding check.
func (m *Manager) bound(ctx context.Context, b Binding) (Connection, error) {
	registry, err := m.Lookup(ctx, b.Key)
	if err != nil {
		return Connection{}, err
	}
	return registry.bound(b)
}

// update changes the registry in one write. It is brief, and often undoes or
// records something, so it goes ahead even when ctx has ended.
func (m *Manager) update(ctx context.Context, change func(*Registry) error) error {
	return stores.Locked(context.WithoutCancel(ctx), m.Store, registryKey, func(ctx context.Context) error { return m.rewrite(ctx, change) })
}

// HasRegistry reports whether there may ever have been a login here.
func (m *Manager) HasRegistry(ctx context.Context) bool {
	registry, err := m.Lookup(ctx)
	return err != nil || !registry.absent
}

// UpgradeRegistry stores the registry, if there is one, in the current format,
// after which older programs refuse the home.
func (m *Manager) UpgradeRegistry(ctx context.Context) error {
	if registry, err := m.Lookup(ctx); err != nil || registry.absent {
		return err
	}
	return m.update(ctx, func(*Registry) error { return nil })
}

func (m *Manager) edit(ctx context.Context, key string, change func(*Connection)) error {
	return m.update(ctx, func(r *Registry) error {
		r.edit(key, change)
		return nil
	})
}

// Resolve finds a connection by name or key, or the current one for "".
func (m *Manager) Resolve(ctx context.Context, nameOrEmpty string) (Connection, error) {
	registry, err := m.Lookup(ctx, nameOrEmpty)
	if err != nil {
		return Connection{}, err
	}
	return registry.resolve(nameOrEmpty)
}

func (r Registry) resolve(name string) (Connection, error) {
	c, found := r.find(func(c Connection) bool { return c.hasName(name) || c.Key == name || name == "" && c.Key == r.Current })
	switch {
	case found:
		return c, nil
	case len(r.Connections) == 0 && r.Pages == nil:
		return c, fault.ConnectionNotFound.New("there are no connections").Next(fault.AddAConnection)
	case name == "":
		return c, fault.ConnectionNotFound.New("no connection is current").Next(fault.NameAConnection)
	}
	return c, fault.ConnectionNotFound.New("there is no such connection").Detailed("%q", name)
}

// Use makes a connection the current one.
func (m *Manager) Use(ctx context.Context, name string) (c Connection, err error) {
	err = m.update(ctx, func(r *Registry) (err error) {
		c, err = r.resolve(name)
		r.Current = c.Key
		return err
	})
	return c, err
}
