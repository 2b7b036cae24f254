package connection

import (
	"context"
)

// register is a login's commit point. In one write the new connection takes its
// names and becomes current, and the ones it replaces are marked, so a kill
// leaves them listed.
func (m *Manager) register(ctx context.Context, fresh Connection) (done enrolment, err error) {
	registry, err := m.Lookup(ctx, fresh.Name)
	if err != nil {
		return done, err
	}
	// The new login shows that the app is on, so a rejection now is final.
	var deadKey string
	if holder, taken := registry.ByName(fresh.Name); taken {
		if _, err := m.Prove(ctx, holder.Binding); isDead(err) {
			deadKey = holder.Key
		}
	}
	err = m.update(ctx, func(r *Registry) error {
		done = r.enrol(fresh, deadKey)
		return nil
	})
	// A write that reports failure may still have happened.
	if err != nil {
		if _, missing := m.bound(ctx, fresh.Binding); missing != nil {
			return done, err
		}
	}
	return done, nil
}

// replaceOlder retires what register marked. Whatever resists stays listed,
// and never fails the login.
func (m *Manager) replaceOlder(ctx context.Context, enrolled enrolment, drain Drain) LoginResult {
	result := LoginResult{Connection: enrolled.fresh}
	for _, old := range enrolled.replaced {
		done, err := m.retire(ctx, old.Key, RetireOptions{}, drain, (*Registry).drop)
		switch {
		case err != nil:
			done.Connection = old.Connection
			result.Leftover = append(result.Leftover, Leftover{done, err})
		case old.LoggedIn():
			old.Name = old.formerName
			result.Replaced = append(result.Replaced, old.Connection)
		}
	}
	return result
}
