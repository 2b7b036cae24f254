package connection

import (
	"context"
	"strconv"

	"bailinghub/core/text"
)

// register is a login's commit point, and returns the registry as it left it.
// In one write the new connection becomes current and the ones it replaces are
// marked, so a kill leaves them listed.
func (m *Manager) register(ctx context.Context, fresh Connection) (Registry, error) {
	registry, err := m.Registry()
	if err != nil {
		return registry, err
	}
	// The new login shows that the app is on, so a rejection now is final.
	var deadKey string
	if holder, taken := registry.ByName(fresh.Name); taken {
		if _, err := m.Prove(ctx, holder.Binding); isDead(err) {
			deadKey = holder.Key
		}
	}
	err = m.update(ctx, func(r *Registry) error {
		r.enrol(fresh, deadKey)
		registry = *r
		return nil
	})
	// A write that reports failure may still have happened.
	if err != nil {
		if _, missing := m.bound(fresh.Binding); missing != nil {
			return registry, err
		}
	}
	return registry, nil
}

func (r *Registry) enrol(fresh Connection, deadKey string) {
	spare := r.freeName(fresh.Name)
	for i := range r.Connections {
		switch old := &r.Connections[i]; {
		case old.Key == deadKey:
			old.Name, old.CleanupRequired, old.ReplacedBy = spare, true, fresh.Key
		case old.LoggedIn() && old.sameSystem(fresh.Binding) && old.Identity == fresh.Identity:
			old.CleanupRequired, old.ReplacedBy = true, fresh.Key
		}
	}
	fresh.Name = r.freeName(fresh.Name)
	r.Connections, r.Staged, r.Current = append(r.Connections, fresh), without(r.Staged, fresh.Key), fresh.Key
}

// freeName is the first of name, name-2, name-3 and so on that nobody has.
func (r Registry) freeName(name string) string {
	candidate := name
	for n := 2; ; n++ {
		if _, taken := r.ByName(candidate); !taken {
			return candidate
		}
		suffix := "-" + strconv.Itoa(n)
		stem, _ := text.Cut(name, maxNameUnits-len(suffix))
		candidate = stem + suffix
	}
}

// replaceOlder retires what register marked. Whatever resists stays listed,
// and never fails the login. fresh still has the name that was asked for.
func (m *Manager) replaceOlder(ctx context.Context, registry Registry, fresh Connection, drain Drain) (result LoginResult) {
	result.Connection, _ = registry.ByKey(fresh.Key)
	for _, old := range registry.Connections {
		if old.ReplacedBy != fresh.Key {
			continue
		}
		done, err := m.retire(ctx, old.Key, RetireOptions{}, drain, func(r *Registry, old Connection) {
			r.drop(old)
			if old.Name == fresh.Name {
				r.edit(fresh.Key, func(c *Connection) { c.Name = fresh.Name })
			}
		})
		done.Connection = old
		if err != nil {
			result.Leftover = append(result.Leftover, Leftover{done, err})
			continue
		}
		if old.Name == fresh.Name {
			result.Connection.Name = fresh.Name
		}
		if old.LoggedIn() {
			result.Replaced = append(result.Replaced, old)
		}
	}
	return result
}
