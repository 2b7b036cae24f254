package connection

import (
	"context"
	"sync"
	"time"
)

// lastDays is how long before its end each use of a login brings a warning.
const lastDays = 3 * 24 * time.Hour

type endWarningKey struct{}

type endWarning struct {
	warn func(Connection)
	// warned has the keys of the logins.
	warned sync.Map
}

// WarnOfEnd calls warn, unless it is nil, once for each login that is used in its
// last days under the returned context.
func WarnOfEnd(ctx context.Context, warn func(Connection)) context.Context {
	return context.WithValue(ctx, endWarningKey{}, &endWarning{warn: warn})
}

func (m *Manager) warnOfEnd(ctx context.Context, c Connection) {
	w, _ := ctx.Value(endWarningKey{}).(*endWarning)
	if left := c.ExpiresAt.Sub(m.now()); w == nil || w.warn == nil || c.Retiring || left <= 0 || left > lastDays {
		return
	}
	if _, already := w.warned.LoadOrStore(c.Key, true); !already {
		w.warn(c)
	}
}
