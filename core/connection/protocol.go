package connection

import (
	"context"

	"bailinghub/core/digests"
	"bailinghub/stores"
)

const noHTTP2Dir = "no-http2"

var noHTTP2Kind = stores.Kind[struct{}]{Schema: "bailinghub.no-http2", Version: 1, Limit: 1 << 10}

// protocolMarks is the hub.ProtocolMemo of a home. A wrong or missing mark only
// costs time, so no trouble with one is an error.
type protocolMarks struct{ store stores.Backend }

func noHTTP2Key(origin string) string { return noHTTP2Dir + "/" + digests.Of(origin)[:32] }

func (p protocolMarks) LacksHTTP2(ctx context.Context, origin string) bool {
	revision, _ := noHTTP2Kind.Check(ctx, p.store, noHTTP2Key(origin))
	return revision > 0
}

func (p protocolMarks) Note(ctx context.Context, origin string, lacksHTTP2 bool) {
	// Whoever holds the lock is noting the same, so it is only tried.
	_ = stores.LockedWithin(ctx, p.store, noHTTP2Dir, 0, func(ctx context.Context) error {
		if err := p.store.Remove(ctx, noHTTP2Key(origin)); err != nil || !lacksHTTP2 {
			return err
		}
		return noHTTP2Kind.Put(ctx, p.store, noHTTP2Key(origin), struct{}{})
	})
}
