package connection

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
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
	maxConnections = 256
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
	// Ask sends the person to url, and may hand paste the address that their
	// browser ended on. It runs beside the wait, which its error ends.
	Ask func(ctx context.Context, url string, paste func(string) error) error
	// Queued, if set, is called before waiting for another login of this name.
	Queued func()
}

func (r LoginRequest) system() Binding {
	return Binding{HubURL: r.HubURL, App: r.App, Workspace: r.Workspace}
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
		return LoginResult{Connection: holder, Existing: live}, err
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
		return LoginResult{Connection: holder, Existing: live}, err
	}

	fresh := Connection{Binding: request.system(), Name: request.Name, Backend: InKeyring}
	fresh.Key = newKey()
	if request.AllowFile || holder.Backend == InFile {
		fresh.Backend = InFile
		err = m.credentials(fresh).Check(ctx, fresh.Key)
	} else {
		err = m.CheckKeyring(ctx)
	}
	if err != nil {
		return LoginResult{}, err
	}
	m.sweepStaged(ctx, request.Name, "")
	result, err := m.loginAs(ctx, fresh, request, drain)
	now := result.Connection
	result.OtherPerson = now.Name == request.Name && holder.Identity != "" && holder.Identity != now.Identity
	return result, err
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

func (m *Manager) loginAs(ctx context.Context, fresh Connection, request LoginRequest, drain Drain) (LoginResult, error) {
	back, err := listen()
	if err != nil {
		return LoginResult{}, err
	}
	grant, asked, err := m.obtainGrant(ctx, request, back)
	if err != nil {
		back.end(err)
		return LoginResult{}, err
	}
	fail := func(cause error) error {
		back.end(cause)
		return m.undo(context.WithoutCancel(ctx), fresh, grant, cause)
	}
	fresh.SessionID, fresh.CreatedAt, fresh.ExpiresAt = grant.SessionID, asked.UTC().Truncate(time.Second), sessionEnd(grant, asked)
	session, err := m.stage(ctx, fresh, newSecret(fresh.Binding, grant, asked))
	if err != nil {
		return LoginResult{}, fail(err)
	}
	fresh.Identity = digests.Of(fresh.HubURL, fresh.App, session.OnBehalfOf)
	held, unlock, err := m.lockSystem(ctx, fresh.Binding)
	if err != nil {
		return LoginResult{}, fail(err)
	}
	defer unlock()
	enrolled, err := m.register(held, fresh)
	if err != nil {
		return LoginResult{}, fail(err)
	}
	back.end(nil)
	m.cacheSubject(held, fresh.Binding, session.Subject())
	return m.replaceOlder(held, enrolled, drain), nil
}

func (m *Manager) obtainGrant(ctx context.Context, request LoginRequest, back *callback) (grant hub.Grant, asked time.Time, err error) {
	client, verifier := m.client(request.system(), nil), randomText(64)
	challenge := sha256.Sum256([]byte(verifier))
	authorization, err := client.Authorize(ctx, back.uri, back.state, base64.RawURLEncoding.EncodeToString(challenge[:]), request.Device)
	switch {
	case hub.RefusedWith(err, "invalid_client"):
		return grant, asked, fault.HubRefused.New("the Hub has no enabled app %s with workspace %s", request.App, request.Workspace).
			Next(fault.CheckAppAndWorkspace)
	case hub.RefusedWith(err, "rate_limited"):
		return grant, asked, fault.HubUnavailable.New("the Hub allows only ten logins a minute to one app from one address").Next("Wait a minute, then log in again.")
	case fault.Is(err, fault.HubBadResponse, fault.HubUnsupported, fault.HubUnreachable, fault.HubUnavailable, fault.Unauthorized):
		return grant, asked, fault.From(err).Next("Check that %s is the Hub's address, and that it is running Core 0.7 or later.", request.HubURL)
	case err != nil:
		return grant, asked, err
	}
	limit := time.Duration(min(authorization.Seconds, int(maxConsentWait.Seconds()))) * time.Second
	code, err := back.await(ctx, limit, func(ctx context.Context) error { return request.Ask(ctx, authorization.URL, back.paste) })
	if err != nil {
		return grant, asked, err
	}
	// Hanging up now would leave a Session that nobody can revoke.
	asked = m.now()
	grant, err = client.Exchange(context.WithoutCancel(ctx), code, back.uri, verifier)
	if hub.RefusedWith(err, "invalid_grant") {
		err = fault.LoginIncomplete.New("the Hub did not accept the code, which lasts two minutes from consent").Next("Log in again.")
	}
	return grant, asked, err
}
