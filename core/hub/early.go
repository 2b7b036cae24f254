package hub

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"time"
)

// shelfLife is well below any server's patience with a silent client. Go would
// not repeat a request on a new connection that turns out to be closed.
const shelfLife = 2 * time.Second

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
	early := newStock(l.pool.TLSClientConfig, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443")), requests)
	l.pool.DialTLSContext = early.take
	time.AfterFunc(shelfLife, early.discard)
}

// stock stands in for a pool's dialer, and hands out its connections first.
type stock struct {
	address string
	dialer  tls.Dialer
	opening chan chan dialed
}

type dialed struct {
	conn net.Conn
	err  error
}

func newStock(config *tls.Config, address string, connections int) *stock {
	s := &stock{address, tls.Dialer{NetDialer: &net.Dialer{Timeout: connectTimeout}, Config: config.Clone()}, make(chan chan dialed, connections)}
	s.dialer.Config.NextProtos = []string{"h2", "http/1.1"}
	for range connections {
		done := make(chan dialed, 1)
		s.opening <- done
		go func() {
			conn, err := s.dialer.Dial("tcp", address)
			done <- dialed{conn, err}
		}()
	}
	return s
}

func (s *stock) take(ctx context.Context, network, address string) (net.Conn, error) {
	// Go spells an international host name otherwise than the URL does.
	if address == s.address {
		select {
		case done := <-s.opening:
			early := <-done
			return early.conn, early.err
		default:
		}
	}
	return s.dialer.DialContext(ctx, network, address)
}

func (s *stock) discard() {
	for {
		select {
		case done := <-s.opening:
			go func() {
				if unused := <-done; unused.err == nil {
					_ = unused.conn.Close()
				}
			}()
		default:
			return
		}
	}
}
