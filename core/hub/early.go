package hub

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"time"
)

// shelfLife covers a few flushes or a round trip. It is short because nothing
// watches a waiting connection, and Go repeats no request on a new one that
// turns out to be closed.
const shelfLife = 250 * time.Millisecond

// Connect makes the TLS handshakes for a first round of that many requests in
// the background, so that they overlap with the disk and the keyring. It sends
// no request, and leaves every failure for the requests to find.
func (t *Transport) Connect(hubURL string, requests int) {
	u, err := url.Parse(hubURL)
	if err != nil || u.Scheme != "https" || t.RoundTripper != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lanes[originOf(u)] != nil {
		return
	}
	l, err := t.addLane(u)
	if err != nil || l.pool.Proxy != nil {
		return
	}
	if !l.unshared {
		requests = 1
	}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
	l.pool.DialTLSContext = newStock(l.pool.TLSClientConfig, address, requests, cmp.Or(t.shelfLife, shelfLife)).take
}

// stock stands in for a pool's dialer, and hands out its connections first.
type stock struct {
	address string
	dialer  tls.Dialer
	// opening has a channel for each connection, which is closed if that came to nothing.
	opening chan chan dialed
}

type dialed struct {
	conn net.Conn
	err  error
}

func newStock(config *tls.Config, address string, connections int, keep time.Duration) *stock {
	s := &stock{address, tls.Dialer{NetDialer: &net.Dialer{Timeout: connectTimeout}, Config: config.Clone()}, make(chan chan dialed, connections)}
	s.dialer.Config.NextProtos = []string{"h2", "http/1.1"}
	for range connections {
		taker := make(chan dialed)
		s.opening <- taker
		go s.open(taker, keep)
	}
	return s
}

func (s *stock) open(taker chan<- dialed, keep time.Duration) {
	defer close(taker)
	conn, err := s.dial(context.Background(), "tcp", s.address)
	if err != nil {
		// A failure is news only to a request that is already waiting.
		select {
		case taker <- dialed{err: err}:
		default:
		}
		return
	}
	select {
	case taker <- dialed{conn: conn}:
	case <-time.After(keep):
		_ = conn.Close()
	}
}

func (s *stock) take(ctx context.Context, network, address string) (net.Conn, error) {
	// Go spells an international host name otherwise than the URL does.
	if address == s.address {
		select {
		case next := <-s.opening:
			if early, ok := <-next; ok {
				return early.conn, early.err
			}
		default:
		}
	}
	return s.dial(ctx, network, address)
}

func (s *stock) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := s.dialer.DialContext(ctx, network, address)
	if _, named := errors.AsType[*net.OpError](err); !named && errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("TLS handshake timeout")
	}
	return conn, err
}
