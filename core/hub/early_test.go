package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bailinghub/core/fault"
)

func TestEarlyConnectionsPrecedeTheRequestsAndCarryThem(t *testing.T) {
	const requests = 8
	for protocol, want := range map[string]int{"HTTP/2.0": 1, "HTTP/1.1": requests} {
		greeted, round := gate(want+1), gate(requests)
		var heard atomic.Int32
		server, caFile, connections := tlsServer(t, func(_ http.ResponseWriter, r *http.Request) {
			if heard.Add(1); r.Proto != protocol {
				t.Errorf("a request came by %s, not %s", r.Proto, protocol)
			}
			round(r.Context())
		}, func(s *httptest.Server) {
			s.EnableHTTP2, s.TLS = want == 1, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
				greeted(t.Context())
				return nil, nil
			}}
		})
		transport := &Transport{CAFile: caFile, Protocols: &memo{lacksHTTP2: want > 1}, shelfLife: time.Hour}
		transport.Connect(server.URL+"/hub", requests)
		transport.Connect(server.URL+"/hub", requests)
		limited, cancel := context.WithTimeout(t.Context(), connectTimeout)
		greeted(limited)
		if limited.Err() != nil || heard.Load() != 0 {
			t.Fatalf("%s: %d connections and %d requests came early", protocol, connections.Load(), heard.Load())
		}
		cancel()
		if getAtOnce(t, transport, server.URL, requests); int(connections.Load()) != want {
			t.Errorf("%s: %d connections", protocol, connections.Load())
		}
	}
}

func TestAnEarlyConnectionIsVerified(t *testing.T) {
	server, caFile, _ := tlsServer(t, http.NotFound)
	for url, transport := range map[string]*Transport{server.URL: {}, strings.Replace(server.URL, "127.0.0.1", "localhost", 1): {CAFile: caFile}} {
		transport.Connect(url, 1)
		// The second request finds the stock empty.
		for range 2 {
			_, err := transport.Exchange(t.Context(), Request{Method: http.MethodGet, URL: url})
			expectFault(t, err, fault.HubUntrusted, fault.NotDispatched)
		}
	}
}

func TestAnEarlyConnectionThatCameToNothingIsNotHandedOut(t *testing.T) {
	for name, firstHandshake := range map[string]error{"left too long": nil, "failed": errors.New("not up yet")} {
		var handshakes atomic.Int32
		server, caFile, _ := tlsServer(t, http.NotFound, func(s *httptest.Server) {
			s.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
				if handshakes.Add(1) == 1 {
					return nil, firstHandshake
				}
				return nil, nil
			}}
		})
		config, err := tlsConfig("127.0.0.1", caFile, false)
		if err != nil {
			t.Fatal(err)
		}
		s, taker := newStock(config, server.Listener.Addr().String(), 0, 0), make(chan dialed)
		s.open(taker, time.Nanosecond)
		s.opening = make(chan chan dialed, 1)
		s.opening <- taker
		conn, err := s.take(t.Context(), "tcp", s.address)
		if err != nil || handshakes.Load() != 2 {
			t.Fatalf("%s: %v after %d handshakes", name, err, handshakes.Load())
		}
		_ = conn.Close()
	}
}
