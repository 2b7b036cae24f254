package connection

import (
	"context"
	"errors"
	"time"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

const (
	maxConnections = 50_000
	maxNameUnits   = 128
	// The Hub waits ten minutes for consent, and two more for its code.
	maxConsentWait = 12 * time.Minute
)

// LoginRequest says what to log in to, and how to reach the person.
type LoginRequest struct {
	// HubURL is already normalised.
	Name, HubURL, App, Workspace string
	// AllowFile keeps the tokens in a file instead of the keyring.
	AllowFile bool
	// Device is what the consent page calls this machine.
	Device string
	// ExpectIdentity, if set, is the on_behalf_of of the only person who may log in.
	ExpectIdentity string
	// Ask sends the person to url, and may hand paste the address that their
	// browser ended on. It runs beside the wait, which its error ends.
	Ask func(ctx context.Context, url string, paste func(string) error) error
	// Queued, if set, is called before waiting for another login of this name.
	Queued func()
}

func (r LoginRequest) system() Binding {
	return Binding{HubURL: r.HubURL, App: r.App, Workspace: r.Workspace}
}

func identityOf(b Binding, onBehalfOf string) string { return digests.Of(b.HubURL, b.App, onBehalfOf) }

// expectedIdentity is "" if anyone will do.
func (r LoginRequest) expectedIdentity() string {
	if r.ExpectIdentity == "" {
		return ""
	}
	return identityOf(r.system(), r.ExpectIdentity)
}

func requireIdentity(c Connection, expected string) error {
	if expected != "" && c.Identity != expected {
		return errOtherIdentity()
	}
	return nil
}

func errOtherIdentity() error {
	return fault.IdentityMismatch.New("the login is another person's than the one expected")
}

func (r LoginRequest) check() error {
	const keyForm = "2-64 lower-case letters, digits, _ or -"
	switch {
	case !text.IsLine(r.Name, maxNameUnits) || r.Name != text.Trim(r.Name):
		return fault.InvalidInput.New("a connection's name must be one line of 1-%d characters, without space around it", maxNameUnits)
	case IsKey(r.Name):
		return fault.InvalidInput.New("a connection's name must not look like a key")
	case !hub.IsKey(r.App):
		return fault.InvalidInput.New("the app id must be %s", keyForm)
	case !hub.IsKey(r.Workspace) || r.Workspace == "auto":
		return fault.InvalidInput.New("the workspace must be %s, and not \"auto\"", keyForm)
	case !text.IsLine(text.Trim(r.Device), 128):
		return fault.InvalidInput.New("the device label must be one line of 1-128 characters")
	case r.AllowFile && !credentials.FilesAllowed:
		return fault.InvalidInput.New("on Windows, tokens are only kept in the Credential Manager").
			Next(fault.DropFileStore)
	}
	return nil
}

// LoginResult is a working login, and what became of the ones it replaces.
type LoginResult struct {
	Connection Connection
	// AskedName is the name that the login was meant to get.
	AskedName string
	// Existing means that Add found a live login and did nothing.
	Existing bool
	// OtherPerson means that the name now acts as someone else than it last did.
	OtherPerson bool
	Replaced    []Connection
	Leftover    []Leftover
}

// Leftover is a replaced login that stays, marked CleanupRequired.
type Leftover struct {
	Retirement
	Cause error
}

// Add logs in unless the name already has a live login.
func (m *Manager) Add(ctx context.Context, request LoginRequest, drain Drain) (LoginResult, error) {
	return m.login(ctx, request, true, drain)
}

// Login always makes a new Session under a new key, and then retires the same
// person's older logins to that workspace.
func (m *Manager) Login(ctx context.Context, request LoginRequest, drain Drain) (LoginResult, error) {
	return m.login(ctx, request, false, drain)
}

func (m *Manager) login(ctx context.Context, request LoginRequest, reuse bool, drain Drain) (LoginResult, error) {
	if err := request.check(); err != nil {
		return LoginResult{}, err
	}
	// A live login need not wait behind a person who is logging in again.
	holder, live, err := m.holderOf(ctx, request, reuse)
	if err != nil || live {
		return LoginResult{Connection: holder, Existing: live, AskedName: request.Name}, err
	}
	// A second add of one name waits here, and then finds the first's login.
	held, unlock, err := m.lock(ctx, nameLock(request.Name), 0)
	if errors.Is(err, stores.ErrBusy) {
		if request.Queued != nil {
			request.Queued()
		}
		held, unlock, err = m.lock(ctx, nameLock(request.Name), maxConsentWait)
	}
	if err != nil {
		return LoginResult{}, err
	}
	defer unlock()
	ctx = held
	if holder, live, err = m.holderOf(ctx, request, reuse); err != nil || live {
		return LoginResult{Connection: holder, Existing: live, AskedName: request.Name}, err
	}

	fresh, err := m.newConnection(ctx, request, holder)
	if err != nil {
		return LoginResult{}, err
	}
	m.sweepStaged(ctx, request.Name, "")
	back, err := listen()
	if err != nil {
		return LoginResult{}, err
	}
	code, err := m.askForConsent(ctx, request, back)
	if err != nil {
		back.end(err)
		return LoginResult{}, err
	}
	return m.redeem(ctx, redemption{fresh, holder, request.expectedIdentity(), back.consent, code}, drain, back.end)
}

// newConnection checks that the tokens could be saved, before a person is asked.
func (m *Manager) newConnection(ctx context.Context, request LoginRequest, holder Connection) (Connection, error) {
	fresh := Connection{Binding: request.system(), Name: request.Name, Backend: TokenPlace(m.Store, request.AllowFile || holder.Backend == InFile)}
	if fresh.Key = newKey(); fresh.Backend == InKeyring {
		return fresh, m.CheckKeyring(ctx)
	}
	return fresh, m.credentials(fresh).Check(ctx, fresh.Key)
}

// holderOf returns the connection that has the request's name, if any. With
// reuse it returns the one that acts for that name, and whether it is live.
func (m *Manager) holderOf(ctx context.Context, request LoginRequest, reuse bool) (holder Connection, live bool, err error) {
	registry, err := m.Registry(ctx)
	if err != nil {
		return holder, false, err
	}
	holder, taken := registry.ByName(request.Name)
	switch {
	case taken && !holder.sameSystem(request.system()):
		err = fault.ConnectionExists.New("the name is taken").
			Detailed("%s is app %s, workspace %s on %s", holder.Name, holder.App, holder.Workspace, holder.HubURL)
	case !taken && len(registry.Connections) >= maxConnections:
		err = fault.InputTooLarge.New("there are already %d connections", maxConnections).Next("Remove one first.")
	case taken && reuse:
		holder = registry.Successor(holder)
		if live, err = m.seemsLive(ctx, holder); live {
			holder.Rejected = ""
			err = requireIdentity(holder, request.expectedIdentity())
		}
	}
	return holder, live, err
}

// seemsLive asks the Hub only if something speaks against the login, so that a
// script can be repeated offline.
func (m *Manager) seemsLive(ctx context.Context, c Connection) (bool, error) {
	if !c.LoggedIn() || c.Retiring && !c.CleanupRequired {
		return false, nil
	}
	if c.Rejected == "" && m.now().Before(c.ExpiresAt) {
		return true, nil
	}
	_, err := m.Prove(ctx, c.Binding)
	if isDead(err) || fault.Is(err, fault.TokensNotFound) {
		return false, nil
	}
	return err == nil, err
}

func isDead(proof error) bool {
	return fault.Is(proof, fault.LoginRequired, fault.LoginLost, fault.Unauthorized, fault.BindingChanged)
}

func (m *Manager) askForConsent(ctx context.Context, request LoginRequest, back *callback) (code string, err error) {
	url, lasts, err := m.authorize(ctx, request, back.consent)
	if err != nil {
		return "", err
	}
	return back.await(ctx, lasts, func(ctx context.Context) error { return request.Ask(ctx, url, back.paste) })
}

// redemption is a login that a person has consented to.
type redemption struct {
	// holder had the name before, if anyone did.
	fresh, holder Connection
	expected      string
	consent       consent
	code          string
}

// redeem turns a code into a registered login, and calls decided once its fate is
// known. The caller holds the name's lock.
func (m *Manager) redeem(ctx context.Context, r redemption, drain Drain, decided func(error)) (LoginResult, error) {
	// Hanging up now would leave a Session that nobody can revoke.
	fresh, asked := r.fresh, m.now()
	grant, err := m.client(fresh.Binding, nil).Exchange(context.WithoutCancel(ctx), r.code, r.consent.URI, r.consent.Verifier)
	if hub.RefusedWith(err, "invalid_grant") {
		err = fault.LoginIncomplete.New("the Hub did not accept the code, which lasts two minutes from consent").Next("Log in again.")
	}
	if err != nil {
		decided(err)
		return LoginResult{}, err
	}
	fail := func(cause error) error {
		decided(cause)
		return m.undo(context.WithoutCancel(ctx), fresh, grant, cause)
	}
	fresh.SessionID, fresh.CreatedAt, fresh.ExpiresAt = grant.SessionID, asked.UTC().Truncate(time.Second), sessionEnd(grant, asked)
	session, err := m.stage(ctx, fresh, newSecret(fresh.Binding, grant, asked))
	if err != nil {
		return LoginResult{}, fail(err)
	}
	fresh.Identity = identityOf(fresh.Binding, session.OnBehalfOf)
	if err := requireIdentity(fresh, r.expected); err != nil {
		return LoginResult{}, fail(err)
	}
	held, unlock, err := m.lockSystem(ctx, fresh.Binding)
	if err != nil {
		return LoginResult{}, fail(err)
	}
	defer unlock()
	enrolled, err := m.register(held, fresh)
	if err != nil {
		return LoginResult{}, fail(err)
	}
	decided(nil)
	m.cacheSubject(held, fresh.Binding, session.Subject())
	result := m.replaceOlder(held, enrolled, drain)
	now := result.Connection
	result.AskedName, result.OtherPerson = fresh.Name, now.Name == fresh.Name && r.holder.Identity != "" && r.holder.Identity != now.Identity
	return result, nil
}
