package connection

import (
	"context"
	"slices"
	"time"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
)

// Drain delivers what it can for a connection that is about to be revoked, and
// returns one sentence per item that is still open.
type Drain func(ctx context.Context, key string) (open []fault.Advice, err error)

// RetireOptions say what may be given up to end a login.
type RetireOptions struct {
	// Force revokes even if work is open.
	Force bool
	// Forget neither delivers nor revokes. It is for a Hub that is gone.
	Forget bool
}

// Retirement is how far the end of a login got.
type Retirement struct {
	// Connection is as it was before.
	Connection Connection
	Revoked    bool
	// Open is the work that refused the retirement, or that it stranded.
	Open []fault.Advice
}

// Logout revokes a connection's Session and deletes its tokens. The entry
// stays, for the next login.
func (m *Manager) Logout(ctx context.Context, name string, options RetireOptions, drain Drain) (Retirement, error) {
	return m.retireNamed(ctx, name, options, drain, func(r *Registry, c Connection) {
		r.edit(c.Key, func(c *Connection) { c.Retiring, c.CleanupRequired, c.ReplacedBy = false, false, "" })
	})
}

// Remove is Logout, and drops the entry too, with all its names.
func (m *Manager) Remove(ctx context.Context, name string, options RetireOptions, drain Drain) (Retirement, error) {
	return m.retireNamed(ctx, name, options, drain, (*Registry).drop)
}

// drop never lets another connection become current in silence.
func (r *Registry) drop(c Connection) {
	r.Connections = without(r.Connections, c.Key)
	if r.Current == c.Key {
		r.Current = ""
	}
}

func without(list []Connection, key string) []Connection {
	return slices.DeleteFunc(list, func(c Connection) bool { return c.Key == key })
}

func (m *Manager) lockSystem(ctx context.Context, b Binding) (held context.Context, unlock func(), err error) {
	return m.lock(ctx, "logins/system-"+digests.Of(b.HubURL, b.App, b.Workspace)[:32], networkLockWait)
}

func (m *Manager) retireNamed(ctx context.Context, name string, options RetireOptions, drain Drain, finish func(*Registry, Connection)) (Retirement, error) {
	c, err := m.Resolve(ctx, name)
	goneHub := ""
	if options.Forget {
		goneHub = c.HubURL
	}
	m.sweepStaged(ctx, "", goneHub)
	if err != nil {
		return Retirement{}, err
	}
	held, unlock, err := m.lockSystem(ctx, c.Binding)
	if err != nil {
		return Retirement{Connection: c}, err
	}
	defer unlock()
	return m.retire(held, c.Key, options, drain, finish)
}

// retire ends a login in steps that a rerun can repeat: stop new turns,
// deliver, revoke, record the logout, delete the tokens, and last let finish
// change the registry. The caller holds the system's lock.
func (m *Manager) retire(ctx context.Context, key string, options RetireOptions, drain Drain, finish func(*Registry, Connection)) (done Retirement, err error) {
	err = m.update(ctx, func(r *Registry) (err error) {
		done.Connection, err = r.resolve(key)
		r.edit(key, func(c *Connection) { c.Retiring = true })
		return err
	})
	c := done.Connection
	if err == nil && c.LoggedIn() && !options.Forget {
		if done.Open, err = deliver(ctx, c, options.Force, drain); err == nil {
			err = m.revoke(ctx, c)
			done.Revoked = err == nil
		}
	}
	if err != nil {
		_ = m.edit(ctx, key, func(c *Connection) { c.Retiring = false }) // a rerun clears it otherwise
		return done, err
	}
	if err := m.erase(context.WithoutCancel(ctx), c); err != nil {
		return done, err
	}
	return done, m.update(ctx, func(r *Registry) error {
		finish(r, c)
		return nil
	})
}

func deliver(ctx context.Context, c Connection, force bool, drain Drain) ([]fault.Advice, error) {
	open, err := drain(ctx, c.Key)
	switch {
	case ctx.Err() != nil:
		return open, ctx.Err()
	case err != nil && force:
		return append(open, fault.Advise("Open work could not be checked: %v", fault.From(err))), nil
	case err == nil && len(open) > 0 && !force:
		return open, fault.ConnectionBusy.New("the login still has open work, so it was not revoked")
	}
	return open, err
}

// revoke needs no lock: any refresh token that the Session ever had will do.
func (m *Manager) revoke(ctx context.Context, c Connection) error {
	stored, err := m.loadSecret(ctx, c)
	if fault.Is(err, fault.TokensNotFound, fault.BindingChanged, fault.StorageCorrupt) {
		return fault.From(err).Next(fault.RevokeElsewhere)
	}
	if err != nil {
		return err
	}
	if err := m.client(c.Binding, nil).Revoke(ctx, stored.Refresh); err != nil {
		return fault.From(err).Next(fault.RepeatOrForget)
	}
	return nil
}

// erase logs a connection out locally.
func (m *Manager) erase(ctx context.Context, c Connection) error {
	// A refresh in flight must save before the deletion, not after it.
	held, unlock, err := m.lockTokens(ctx, c.Key)
	if err != nil {
		return err
	}
	err = m.edit(held, c.Key, func(c *Connection) {
		c.SessionID, c.Rejected, c.Retiring = "", "", true
		c.CreatedAt, c.ExpiresAt = time.Time{}, time.Time{}
	})
	if err == nil {
		err = credentialFault(m.credentials(c).Delete(held, c.Key))
	}
	unlock()
	if err != nil {
		return err
	}
	// The key is never used again, so its lock guards nothing now.
	return m.Store.RemoveAll(ctx, loginDir(c.Key))
}
