package hub

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"bailinghub/core/fault"
)

// laneWidth is how many streams Go puts on an HTTP/2 connection until the server
// has named its limit. Every request beyond them would make a handshake of its
// own, and only once the first had ended.
const laneWidth = 100

const connectTimeout = 15 * time.Second

// ProtocolMemo carries from one command to the next which origins have no
// HTTP/2. Requests to those need a connection each, so waiting for a scout
// would only add its two round trips.
type ProtocolMemo interface {
	LacksHTTP2(origin string) bool
	Note(ctx context.Context, origin string, lacksHTTP2 bool)
}

// lane is a connection pool for no more requests than one connection takes.
type lane struct {
	pool     *http.Transport
	requests atomic.Int32
	// unshared expects a connection for each request, and so takes them all.
	unshared bool
	// scout lets one request negotiate TLS while the rest wait. With HTTP/2
	// they then share its connection instead of each making a handshake.
	scout    sync.Once
	scouted  chan struct{}
	answered sync.Once
}

func originOf(u *url.URL) string { return u.Scheme + "://" + u.Host }

// enterLane counts a request into the first lane with room, or into a new one.
func (t *Transport) enterLane(u *url.URL) (*lane, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.lanes[originOf(u)] {
		if l.unshared || l.requests.Load() < laneWidth {
			l.requests.Add(1)
			return l, nil
		}
	}
	l, err := t.addLane(u)
	if err == nil {
		l.requests.Add(1)
	}
	return l, err
}

func (t *Transport) addLane(u *url.URL) (*lane, error) {
	pool, err := t.newPool(u)
	if err != nil {
		return nil, err
	}
	origin := originOf(u)
	l := &lane{pool: pool, scouted: make(chan struct{}), unshared: u.Scheme != "https" || t.Protocols != nil && t.Protocols.LacksHTTP2(origin)}
	if t.lanes == nil {
		t.lanes = map[string][]*lane{}
	}
	t.lanes[origin] = append(t.lanes[origin], l)
	return l, nil
}

func (l *lane) takeTurn(req *http.Request) (release func()) {
	if l.unshared {
		return func() {}
	}
	l.scout.Do(func() { release = sync.OnceFunc(func() { close(l.scouted) }) })
	if release != nil {
		return release
	}
	select {
	case <-l.scouted:
	case <-req.Context().Done():
	}
	return func() {}
}

// learn corrects the memo if the lane's first answer is not as expected.
func (l *lane) learn(memo ProtocolMemo, answer *http.Response) {
	l.answered.Do(func() {
		if lacksHTTP2 := answer.ProtoMajor < 2; memo != nil && lacksHTTP2 != l.unshared {
			memo.Note(answer.Request.Context(), originOf(answer.Request.URL), lacksHTTP2)
		}
	})
}

func (t *Transport) newPool(u *url.URL) (*http.Transport, error) {
	pool := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		// A long-lived process must notice when a connection has gone silent.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 10 * time.Second},
		// A second round has a request for each of 64 members, and one for the archive.
		MaxIdleConnsPerHost:    65,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
	var proxy *url.URL
	var err error
	if !isLoopback(u.Hostname()) {
		if proxy, err = http.ProxyFromEnvironment(&http.Request{URL: u}); err != nil {
			return nil, fault.InvalidInput.New("the proxy setting cannot be used").Next("Correct HTTPS_PROXY or HTTP_PROXY.")
		}
	}
	if proxy != nil {
		pool.Proxy = http.ProxyURL(proxy)
	}
	proxySpeaksTLS := proxy != nil && proxy.Scheme == "https"
	if u.Scheme == "https" || proxySpeaksTLS {
		if pool.TLSClientConfig, err = tlsConfig(u.Hostname(), t.CAFile, proxySpeaksTLS); err != nil {
			return nil, err
		}
	}
	return pool, nil
}
