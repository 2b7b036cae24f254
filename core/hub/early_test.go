package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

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
		transport := &Transport{CAFile: caFile, Protocols: &memo{lacksHTTP2: want > 1}}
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

func TestAnUnusedEarlyConnectionIsClosedAndNeverHandedOut(t *testing.T) {
	server, caFile, _ := tlsServer(t, http.NotFound)
	config, err := tlsConfig("127.0.0.1", caFile, false)
	if err != nil {
		t.Fatal(err)
	}
	s := newStock(config, server.Listener.Addr().String(), 1)
	done := <-s.opening
	unused := <-done
	if unused.err != nil {
		t.Fatal(unused.err)
	}
	done <- unused
	s.opening <- done
	s.discard()
	_, _ = io.Copy(io.Discard, unused.conn)
	if _, err := unused.conn.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("writing to it gave %v", err)
	}
	fresh, err := s.take(t.Context(), "tcp", s.address)
	if err != nil || fresh == unused.conn {
		t.Fatalf("took %v, %v", fresh, err)
	}
	_ = fresh.Close()
}
