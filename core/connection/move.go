package connection

import (
	"context"
	"errors"
	"slices"

	"bailinghub/core/fault"
	"bailinghub/stores"
)

// CopyTokens gives target, which has a copy of the registry, the tokens of every
// login, and keeps them in place. Nothing else may be at work in either store.
func (m *Manager) CopyTokens(ctx context.Context, target stores.Backend, place string) error {
	if !m.HasRegistry(ctx) {
		return nil
	}
	arrived := newManager(target, m.Transport, m.keyring)
	return arrived.rewrite(ctx, func(r *Registry) error {
		for _, list := range [][]Connection{r.Connections, r.Staged} {
			for i, c := range list {
				list[i].Backend = place
				if !c.LoggedIn() {
					continue
				}
				tokens, err := m.loadSecret(ctx, c)
				if fault.Is(err, fault.TokensNotFound) && c.Identity == "" {
					// It was staged, and cut off before its tokens were saved.
					continue
				}
				if err == nil && !bothInKeyring(c, place) {
					err = arrived.saveSecret(ctx, list[i], tokens)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func bothInKeyring(c Connection, place string) bool {
	return c.Backend == InKeyring && place == InKeyring
}

// DeleteMovedTokens deletes this store's copy of what CopyTokens put in place.
func (m *Manager) DeleteMovedTokens(ctx context.Context, place string) error {
	registry, err := m.Registry(ctx)
	for _, c := range slices.Concat(registry.Connections, registry.Staged) {
		if !bothInKeyring(c, place) && (c.LoggedIn() || c.Retiring) {
			err = errors.Join(err, credentialFault(m.credentials(c).Delete(ctx, c.Key)))
		}
	}
	return err
}
