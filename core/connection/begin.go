package connection

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"time"

	"bailinghub/core/fault"
	"bailinghub/stores"
)

// Begun is a login that waits for a person's consent, and for Finish.
type Begun struct {
	ID        string    `json:"login_id"`
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// begunLogin is all that Finish needs, in whichever process it runs.
type begunLogin struct {
	// Fresh is the connection to be. A repeat of Finish finds it by its key.
	Fresh    Connection `json:"connection"`
	Expected string     `json:"expected_identity,omitempty"`
	Consent  consent    `json:"consent"`
	// Mismatch means that someone else consented, and so used the login up.
	Mismatch bool `json:"mismatch,omitzero"`
}

var begunKind = stores.Kind[begunLogin]{Schema: "bailinghub.begun-login", Version: 1, Limit: 16 << 10}

const (
	begunDir = "begun-logins"
	// begunKept is how long a repeat of Finish gets its answer.
	begunKept = 24 * time.Hour
)

// An id begins with the time, so old logins are found without being read.
func newLoginID(now time.Time) string {
	return fmt.Sprintf("login_%010x%s", now.Unix(), hex.EncodeToString(random(16)))
}

func begunAt(id string) (at time.Time, isID bool) {
	parts := regexp.MustCompile(`^login_([0-9a-f]{10})[0-9a-f]{32}$`).FindStringSubmatch(id)
	if parts == nil {
		return at, false
	}
	seconds, _ := strconv.ParseInt(parts[1], 16, 64)
	return time.Unix(seconds, 0), true
}

// Begin asks the Hub for a consent page, and changes no connection.
func (m *Manager) Begin(ctx context.Context, request LoginRequest) (Begun, error) {
	if err := request.check(); err != nil {
		return Begun{}, err
	}
	holder, _, err := m.holderOf(ctx, request, false)
	if err != nil {
		return Begun{}, err
	}
	fresh, err := m.newConnection(ctx, request, holder)
	if err != nil {
		return Begun{}, err
	}
	// The Hub allows only loopback addresses. Nothing listens on this one.
	asked := newConsent(fmt.Sprintf("http://127.0.0.1:%d/callback", 49152+rand.N(16384))) //nolint:gosec // no secret
	now := m.now()
	url, lasts, err := m.authorize(ctx, request, asked)
	if err != nil {
		return Begun{}, err
	}
	begun := Begun{newLoginID(now), url, now.Add(lasts).UTC().Truncate(time.Second)}
	return begun, stores.Locked(ctx, m.Store, begunDir, func(ctx context.Context) error {
		m.removeOldBegun(ctx)
		return begunKind.Save(ctx, m.Store, begunDir+"/"+begun.ID, 0, begunLogin{Fresh: fresh, Expected: request.expectedIdentity(), Consent: asked})
	})
}

// removeOldBegun leaves what it cannot remove to the next Begin.
func (m *Manager) removeOldBegun(ctx context.Context) {
	ids, _ := m.Store.List(ctx, begunDir)
	for _, id := range ids[:min(len(ids), 16)] {
		if at, _ := begunAt(id); m.now().Sub(at) > begunKept {
			_ = m.Store.Remove(ctx, begunDir+"/"+id)
		}
	}
}

// Finish completes a begun login with the address that the browser ended on. A
// repeat returns the same connection. expectIdentity is as in LoginRequest.
func (m *Manager) Finish(ctx context.Context, id, callback, expectIdentity string, drain Drain) (LoginResult, error) {
	begun, err := m.loadBegun(ctx, id)
	if err != nil {
		return LoginResult{}, err
	}
	reply, err := begun.Consent.parse(callback)
	if err != nil {
		return LoginResult{}, err
	}
	code, err := codeIn(reply)
	if err != nil {
		return LoginResult{}, err
	}
	fresh := begun.Fresh
	request := LoginRequest{Name: fresh.Name, HubURL: fresh.HubURL, App: fresh.App, Workspace: fresh.Workspace, ExpectIdentity: expectIdentity}
	expected := cmp.Or(request.expectedIdentity(), begun.Expected)
	if begun.Expected != "" && expected != begun.Expected {
		return LoginResult{}, fault.InvalidInput.New("this login was begun for another identity")
	}
	ctx, unlock, err := m.lock(ctx, nameLock(fresh.Name), networkLockWait)
	if err != nil {
		return LoginResult{}, err
	}
	defer unlock()
	if begun, err = m.loadBegun(ctx, id); err != nil {
		return LoginResult{}, err
	}
	registry, err := m.Lookup(ctx, fresh.Key)
	switch done, finished := registry.ByKey(fresh.Key); {
	case err != nil:
		return LoginResult{}, err
	case finished:
		return LoginResult{Connection: done, Existing: true, AskedName: fresh.Name}, cmp.Or(done.RequireLogin(), requireIdentity(done, expected))
	case begun.Mismatch:
		return LoginResult{}, errOtherIdentity()
	}
	holder, _, err := m.holderOf(ctx, request, false)
	if err != nil {
		return LoginResult{}, err
	}
	m.sweepStaged(ctx, fresh.Name, "")
	result, err := m.redeem(ctx, redemption{fresh, holder, expected, begun.Consent, code}, drain, func(error) {})
	if fault.Is(err, fault.IdentityMismatch) {
		begun.Mismatch = true
		_ = begunKind.Put(ctx, m.Store, begunDir+"/"+id, begun) // otherwise a repeat is told that the code is spent
	}
	return result, err
}

func (m *Manager) loadBegun(ctx context.Context, id string) (begunLogin, error) {
	if _, isID := begunAt(id); !isID {
		return begunLogin{}, fault.InvalidInput.New("that is not the id of a login")
	}
	begun, revision, err := begunKind.Load(ctx, m.Store, begunDir+"/"+id)
	if err == nil && revision == 0 {
		err = fault.LoginIncomplete.New("no such login was begun in this store, or it is more than a day old").Next("Begin a new login.")
	}
	return begun, err
}
