package connection

import (
	"context"
	"slices"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

func nameLock(name string) string { return "logins/name-" + digests.Of(name)[:32] }

// stage saves a new Session where a sweep would find it, and then verifies it.
func (m *Manager) stage(ctx context.Context, fresh Connection, tokens secret) (hub.Session, error) {
	err := m.update(ctx, func(r *Registry) error {
		r.Staged = append(r.Staged, fresh)
		return nil
	})
	if err == nil {
		err = m.saveSecret(ctx, fresh, tokens)
	}
	if err != nil {
		return hub.Session{}, err
	}
	session, err := m.client(fresh.Binding, firstToken(tokens.Access)).Session(ctx)
	if err == nil && checkSession(fresh.Binding, session) != nil {
		err = fault.LoginDenied.New("the Hub granted another Session, app or workspace than the one asked for")
	}
	return session, err
}

// undo revokes the Session of a login that failed after the code exchange.
func (m *Manager) undo(ctx context.Context, fresh Connection, grant hub.Grant, cause error) error {
	if err := m.client(fresh.Binding, nil).Revoke(ctx, grant.Refresh); err != nil {
		return fault.From(cause).Next("Log in again. The unfinished login could not be revoked; the next login or removal tries again.")
	}
	_ = m.unstage(ctx, fresh) // the next sweep finishes this
	return cause
}

// firstToken serves a Session that is not registered yet.
type firstToken string

func (t firstToken) Token(context.Context) (string, error) { return string(t), nil }

func (firstToken) Renew(context.Context, string) (string, bool, error) {
	return "", false, fault.Unauthorized.New("the Hub does not accept the token that it just issued")
}

// sweepStaged revokes the logins that ended before they were registered, and
// only deletes those on goneHub. One whose name is locked is still running,
// unless ours is that name. What fails stays staged for the next sweep.
func (m *Manager) sweepStaged(ctx context.Context, ours, goneHub string) {
	registry, _ := m.Lookup(ctx)
	for _, c := range registry.Staged {
		if c.Name == ours {
			m.discardStaged(ctx, c, c.HubURL != goneHub)
		} else if held, unlock, err := m.lock(ctx, nameLock(c.Name), 0); err == nil {
			m.discardStaged(held, c, c.HubURL != goneHub)
			unlock()
		}
	}
}

// discardStaged needs the lock of the login's name.
func (m *Manager) discardStaged(ctx context.Context, c Connection, revoke bool) {
	// It may have been registered before the lock came free.
	if registry, _ := m.Lookup(ctx); !slices.ContainsFunc(registry.Staged, func(staged Connection) bool { return staged.Key == c.Key }) {
		return
	}
	if revoke {
		// Tokens that were never saved leave nothing to revoke with.
		if err := m.revoke(ctx, c); err != nil && !fault.Is(err, fault.TokensNotFound) {
			return
		}
	}
	_ = m.unstage(ctx, c)
}

func (m *Manager) unstage(ctx context.Context, c Connection) error {
	if err := m.credentials(c).Delete(ctx, c.Key); err != nil {
		return credentialFault(err)
	}
	return m.update(ctx, func(r *Registry) error {
		r.Staged = without(r.Staged, c.Key)
		return nil
	})
}
