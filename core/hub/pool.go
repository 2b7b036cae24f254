package hub

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// requestsPerConnection is how many streams Go puts on an HTTP/2 connection
	// until the server has named its limit. Every request beyond them would make
	// a handshake of its own, and only once the first had ended.
	requestsPerConnection = 100
	// maxIdleConnections matters without HTTP/2. It lets 16 conversations of 8
	// members start a turn at once, and then again with no new handshake.
	maxIdleConnections = 512
	connectTimeout     = 15 * time.Second
)

// ProtocolMemo carries from one command to the next which origins have no
// HTTP/2. Requests to those need a connection each, so they all connect at once
// instead of waiting two round trips for one that they could share.
type ProtocolMemo interface {
	LacksHTTP2(ctx context.Context, origin string) bool
	Note(ctx context.Context, origin string, lacksHTTP2 bool)
}

// pool holds connections to one origin: a single one with HTTP/2, and otherwise
// one for each request in flight.
type pool struct {
	http *http.Transport
	// The Transport's lock guards inFlight and untrusting.
	inFlight   int
	untrusting bool
	lacksHTTP2 atomic.Bool
	// awaitRoots returns once the TLS configuration is complete.
	awaitRoots func()
	// lifetime ends when the pool is closed.
	lifetime context.Context
	end      context.CancelFunc

	mu   sync.Mutex
	open map[*trackedConn]bool
	// firstAttempt is closed when the request that is making the first connection
	// has it, or has failed. It is nil if the next request has to make one.
	firstAttempt chan struct{}
}

func originOf(u *url.URL) string { return u.Scheme + "://" + u.Host }

// poolFor counts a request into the first pool with room, or into a new one.
func (t *Transport) poolFor(ctx context.Context, u *url.URL) (*pool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, net.ErrClosed
	}
	origin := originOf(u)
	for _, p := range t.pools[origin] {
		if p.lacksHTTP2.Load() || p.inFlight < requestsPerConnection {
			p.inFlight++
			return p, nil
		}
	}
	p, err := newPool(u, t.CAFile)
	if err != nil {
		return nil, err
	}
	p.lacksHTTP2.Store(u.Scheme != "https" || t.Protocols != nil && t.Protocols.LacksHTTP2(ctx, origin))
	p.inFlight++
	if t.pools == nil {
		t.pools = map[string][]*pool{}
	}
	t.pools[origin] = append(t.pools[origin], p)
	return p, nil
}

// leave counts a request out of its pool. A pool that did not trust the Hub is dropped
// once it is idle, so that a long-lived process reads a corrected CA file.
func (t *Transport) leave(p *pool, u *url.URL, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p.untrusting = p.untrusting || isUntrusted(failure)
	if p.inFlight--; p.inFlight == 0 && p.untrusting && !t.closed {
		p.close()
		t.pools[originOf(u)] = slices.DeleteFunc(t.pools[originOf(u)], func(other *pool) bool { return other == p })
	}
}

func newPool(u *url.URL, caFile string) (*pool, error) {
	p := &pool{open: map[*trackedConn]bool{}, awaitRoots: func() {}}
	p.http = &http.Transport{
		DialContext:         p.dial,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		// A long-lived process must notice when a connection has gone silent.
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 10 * time.Second},
		MaxIdleConnsPerHost:    maxIdleConnections,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
	proxy, err := proxyFor(u)
	if err != nil {
		return nil, err
	}
	if proxy != nil {
		p.http.Proxy = http.ProxyURL(proxy)
	}
	if u.Scheme == "https" || proxy != nil && proxy.Scheme == "https" {
		if p.http.TLSClientConfig, p.awaitRoots, err = tlsConfig(caFile); err != nil {
			return nil, err
		}
	}
	p.lifetime, p.end = context.WithCancel(context.Background())
	return p, nil
}

// awaitSharedConnection lets one request connect while the others wait, so that
// a round makes one handshake. A request calls done once it has a connection or
// has failed.
func (p *pool) awaitSharedConnection(ctx context.Context) (done func()) {
	if p.lacksHTTP2.Load() {
		return func() {}
	}
	p.mu.Lock()
	attempt := p.firstAttempt
	if attempt == nil {
		attempt = make(chan struct{})
		p.firstAttempt = attempt
		p.mu.Unlock()
		return sync.OnceFunc(func() { close(attempt) })
	}
	p.mu.Unlock()
	select {
	case <-attempt:
	case <-ctx.Done():
	}
	return func() {}
}

// noteProtocol corrects the pool and the memo if an answer's protocol is not
// the expected one.
func (p *pool) noteProtocol(memo ProtocolMemo, answer *http.Response) {
	if lacksHTTP2 := answer.ProtoMajor < 2; p.lacksHTTP2.Swap(lacksHTTP2) != lacksHTTP2 && memo != nil {
		memo.Note(answer.Request.Context(), originOf(answer.Request.URL), lacksHTTP2)
	}
}

// dial keeps a list of its connections, because net/http can close only idle ones.
func (p *pool) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.lifetime, cancel)()
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	p.awaitRoots()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifetime.Err() != nil {
		_ = conn.Close()
		return nil, net.ErrClosed
	}
	tracked := &trackedConn{conn, p}
	p.open[tracked] = true
	return tracked, nil
}

func (p *pool) close() {
	p.end()
	p.http.CloseIdleConnections()
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.open {
		_ = conn.Conn.Close()
	}
}

// trackedConn leaves its pool's list when it is closed.
type trackedConn struct {
	net.Conn
	pool *pool
}

func (c *trackedConn) Close() error {
	p := c.pool
	p.mu.Lock()
	wasLast := p.open[c] && len(p.open) == 1
	if delete(p.open, c); wasLast {
		p.firstAttempt = nil
	}
	p.mu.Unlock()
	return c.Conn.Close()
}
