package hub

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

// gate holds every caller until n have come, which shows that they are one round.
func gate(n int) func(context.Context) {
	var arrived atomic.Int32
	all := make(chan struct{})
	return func(ctx context.Context) {
		if int(arrived.Add(1)) == n {
			close(all)
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
	}
}

func getAtOnce(t *testing.T, transport *Transport, url string, requests int) {
	t.Helper()
	var round sync.WaitGroup
	for range requests {
		round.Go(func() {
			if _, err := transport.Exchange(t.Context(), Request{Method: http.MethodGet, URL: url}); err != nil {
				t.Error(err)
			}
		})
	}
	round.Wait()
}

func TestARoundSharesHTTP2Connections(t *testing.T) {
	// 64 members start a turn with 192 requests.
	for requests, want := range map[int]int32{32: 1, 100: 1, 101: 2, 192: 2} {
		wait := gate(requests)
		server, caFile, connections := tlsServer(t, func(_ http.ResponseWriter, r *http.Request) { wait(r.Context()) })
		if getAtOnce(t, &Transport{CAFile: caFile}, server.URL, requests); connections.Load() != want {
			t.Errorf("%d requests made %d connections", requests, connections.Load())
		}
	}
}

func TestALaneIsUsedAgain(t *testing.T) {
	server, caFile, connections := tlsServer(t, http.NotFound)
	transport := &Transport{CAFile: caFile}
	for range 2 * laneWidth {
		getAtOnce(t, transport, server.URL, 1)
	}
	if connections.Load() != 1 {
		t.Errorf("%d connections", connections.Load())
	}
}

type memo struct {
	lacksHTTP2 bool
	notes      int
}

func (m *memo) LacksHTTP2(string) bool { return m.lacksHTTP2 }

func (m *memo) Note(_ context.Context, _ string, lacksHTTP2 bool) {
	m.lacksHTTP2, m.notes = lacksHTTP2, m.notes+1
}

func TestTheMemoIsWrittenOnlyWhenItIsWrong(t *testing.T) {
	known := &memo{}
	for i, step := range []struct {
		http2 bool
		notes int
	}{{true, 0}, {false, 1}, {false, 1}, {true, 2}} {
		server, caFile, _ := tlsServer(t, http.NotFound, func(s *httptest.Server) { s.EnableHTTP2 = step.http2 })
		if getAtOnce(t, &Transport{CAFile: caFile, Protocols: known}, server.URL, 4); *known != (memo{!step.http2, step.notes}) {
			t.Fatalf("step %d left %+v", i, *known)
		}
	}
}

func TestWithoutHTTP2ARoundMakesItsHandshakesAtOnce(t *testing.T) {
	const requests = 8
	wait := gate(requests)
	server, caFile, _ := tlsServer(t, http.NotFound, func(s *httptest.Server) {
		s.EnableHTTP2, s.TLS = false, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			wait(t.Context())
			return nil, nil
		}}
	})
	getAtOnce(t, &Transport{CAFile: caFile, Protocols: &memo{lacksHTTP2: true}}, server.URL, requests)
}
