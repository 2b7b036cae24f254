package connection

import (
	"cmp"
	"context"
	"errors"
	"time"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/stores"
)

// tokenSource is one Session's hub.Tokens within this process.
type tokenSource struct {
	manager *Manager
	binding Binding
	// turn guards the rest. Unlike a mutex, waiting for it ends with the context.
	turn chan struct{}
	held secret
	// unanswered is the failure of a refresh that may have reached the Hub.
	unanswered   error
	unansweredAt time.Time
}

// retryPause keeps the other requests of this process from sending a refresh
// token again while its first request may still be on the way.
const retryPause = 5 * time.Second

// Token implements hub.Tokens.
func (t *tokenSource) Token(ctx context.Context) (string, error) {
	token, _, err := t.Renew(ctx, "")
	return token, err
}

// Renew implements hub.Tokens.
func (t *tokenSource) Renew(ctx context.Context, rejected string) (token string, refreshed bool, err error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return "", false, ctx.Err()
	}
	c, err := t.manager.bound(ctx, t.binding)
	if err != nil {
		return "", false, err
	}
	t.manager.warnOfEnd(ctx, c)
	if !t.manager.usable(t.held, rejected) {
		if refreshed, err = t.replaceHeld(ctx, c, rejected); err != nil {
			return "", false, err
		}
	}
	return t.held.Access, refreshed, nil
}

func (t *tokenSource) replaceHeld(ctx context.Context, c Connection, rejected string) (refreshed bool, err error) {
	m := t.manager
	// Another process may have refreshed already, and reading needs no lock.
	// Missing tokens may be a logout under way, which the lock waits out.
	if t.held, err = m.loadSecret(ctx, c); err != nil && !fault.Is(err, fault.TokensNotFound) {
		return false, err
	}
	if !m.usable(t.held, rejected) {
		if t.unanswered != nil && m.now().Sub(t.unansweredAt) < retryPause {
			return false, t.unanswered
		}
		if t.held, refreshed, err = m.refreshOnce(ctx, t.binding, rejected); err != nil {
			if fault.From(err).Dispatch == fault.DispatchUnknown {
				t.unanswered, t.unansweredAt = err, m.now()
			}
			return false, err
		}
	} else if c.Backend != InKeyring {
		// Reading the store takes no longer than checking the binding again would.
		return false, nil
	}
	// A keyring or a refresh takes long enough for a logout to pass.
	_, err = m.bound(ctx, t.binding)
	return refreshed, err
}

// forgetTokens makes the next request read the stored tokens.
func (m *Manager) forgetTokens(ctx context.Context, b Binding) {
	t := m.source(b)
	select {
	case t.turn <- struct{}{}:
		t.held = secret{}
		<-t.turn
	case <-ctx.Done():
	}
}

func (m *Manager) usable(s secret, rejected string) bool {
	return s.Access != "" && s.Access != rejected && m.now().Before(s.RenewAt)
}

func tokensLock(key string) string { return loginDir(key) + "/tokens" }

func (m *Manager) lockTokens(ctx context.Context, key string) (held context.Context, unlock func(), err error) {
	return m.lock(ctx, tokensLock(key), networkLockWait)
}

// refreshOnce refreshes unless whoever held the lock before did.
func (m *Manager) refreshOnce(ctx context.Context, b Binding, rejected string) (_ secret, refreshed bool, err error) {
	for began := m.now(); ; {
		fresh, refreshed, err := m.refreshLocked(ctx, b, rejected, m.now().Sub(began))
		if !errors.Is(err, errAnswerAwaited) {
			return fresh, refreshed, err
		}
		select {
		case <-time.After(savePause):
		case <-ctx.Done():
			return secret{}, false, ctx.Err()
		}
	}
}

func (m *Manager) refreshLocked(ctx context.Context, b Binding, rejected string, waited time.Duration) (_ secret, refreshed bool, err error) {
	// New tokens must be saved whatever becomes of the locks of the step that needs them.
	ctx, unlock, err := m.lockTokens(stores.WithoutLocks(ctx), b.Key)
	if err != nil {
		return secret{}, false, err
	}
	defer unlock()
	c, err := m.bound(ctx, b)
	if err != nil {
		return secret{}, false, err
	}
	stored, err := m.loadSecret(ctx, c)
	if err != nil || m.usable(stored, rejected) {
		return stored, false, err
	}
	stored, err = m.refresh(ctx, c, stored.Refresh, waited)
	if fault.Is(err, fault.LoginRequired, fault.LoginLost) {
		m.noteRejection(ctx, c, fault.From(err).Code.Name)
	}
	return stored, err == nil, err
}

// noteRejection is for listings only, so its failure hides nothing.
func (m *Manager) noteRejection(ctx context.Context, c Connection, code string) {
	if c.Rejected != code {
		_ = m.edit(ctx, c.Key, func(c *Connection) { c.Rejected = code })
	}
}

// attempt is written before a refresh token is sent. While the stored token is
// still the one that it names, the answer never arrived.
type attempt struct {
	TokenDigest string `json:"token_digest"`
	// Spent means that the Hub is known to have taken the token.
	Spent bool `json:"spent,omitzero"`
	// AwaitedUntil is set in a database, unless the sender is known to have given up.
	AwaitedUntil time.Time `json:"awaited_until,omitzero"`
}

var attemptKind = stores.Kind[attempt]{Schema: "bailinghub.refresh", Version: 2, Limit: 1 << 10, Upgrades: map[int]stores.Upgrade{1: stores.Unchanged}}

// refresh spends token and saves the new pair. The caller holds the lock.
//
// A token whose first answer never came is tried again: if the Hub did not get
// it, that saves the login, and if it did, the login was lost already.
func (m *Manager) refresh(ctx context.Context, c Connection, token string, waited time.Duration) (secret, error) {
	key, this := loginDir(c.Key)+"/refresh", attempt{TokenDigest: digests.Of(token)}
	last, _, err := attemptKind.Load(ctx, m.Store, key)
	if err != nil {
		return secret{}, err
	}
	inDoubt := last.TokenDigest == this.TokenDigest
	lost := fault.LoginLost.New("the login was lost with the answer to a token refresh").Detailed("%s", c.Name)
	if inDoubt && last.Spent {
		return secret{}, lost
	}
	if inDoubt && last.mayStillBeSaved(m.now(), waited) {
		return secret{}, errAnswerAwaited
	}
	if m.inDatabase() {
		this.AwaitedUntil = m.now().Add(answerWait).UTC()
	}
	if err := attemptKind.Put(ctx, m.Store, key, this); err != nil {
		return secret{}, err
	}
	// If this fails, others wait in vain, and a later refusal is merely called login_lost.
	giveUp := func(unspent bool) {
		if unspent && !inDoubt {
			_ = m.Store.Remove(ctx, key)
		} else if m.inDatabase() {
			_ = attemptKind.Put(ctx, m.Store, key, attempt{TokenDigest: this.TokenDigest})
		}
	}
	// This is the last write before the request, so none of ours takes the room that it finds.
	if err := cmp.Or(credentialFault(m.credentials(c).Check(ctx, c.Key)), ctx.Err()); err != nil {
		giveUp(true)
		return secret{}, err
	}

	// From here a signal would cost the login, so it waits.
	ctx = context.WithoutCancel(ctx)
	asked := m.now()
	grant, err := m.client(c.Binding, nil).Refresh(ctx, token)
	if err != nil {
		failure := fault.From(err)
		giveUp(failure.Dispatch == fault.NotDispatched || failure.Code == fault.HubRefused)
		switch {
		case !hub.RefusedWith(err, "invalid_grant"):
			return secret{}, err
		case inDoubt:
			return secret{}, lost
		}
		return secret{}, fault.LoginRequired.New("the login has expired or was revoked, or its app is switched off").Detailed("%s", c.Name)
	}

	fresh := newSecret(c.Binding, grant, asked)
	if grant.SessionID != c.SessionID || grant.App != c.App {
		err = fault.BindingChanged.New("the Hub answered a refresh with another login's tokens").Detailed("%s", c.Name)
	} else {
		err = m.saveRefreshed(ctx, c, token, fresh)
	}
	if err != nil {
		this.Spent = true
		_ = attemptKind.Put(ctx, m.Store, key, this) // if this fails too, the token stays in doubt
		return secret{}, err
	}
	// The end moves when the local clock was corrected.
	if end := sessionEnd(grant, asked); c.Rejected != "" || end.Sub(c.ExpiresAt).Abs() > time.Minute {
		_ = m.edit(ctx, c.Key, func(c *Connection) { c.Rejected, c.ExpiresAt = "", end })
	}
	return fresh, nil
}
