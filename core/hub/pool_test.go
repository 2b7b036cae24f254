package hub

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bailinghub/core/fault"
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

func TestAConnectionIsUsedAgain(t *testing.T) {
	server, caFile, connections := tlsServer(t, http.NotFound)
	transport := &Transport{CAFile: caFile}
	for range 2 * requestsPerConnection {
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

func (m *memo) LacksHTTP2(context.Context, string) bool { return m.lacksHTTP2 }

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

func TestWithoutHTTP2ManyConversationsKeepTheirConnections(t *testing.T) {
	// 16 conversations of 8 members start a turn.
	const requests = 16 * 8 * 3
	waits := map[string]func(context.Context){"/first": gate(requests), "/second": gate(requests)}
	server, caFile, connections := tlsServer(t, func(_ http.ResponseWriter, r *http.Request) { waits[r.URL.Path](r.Context()) },
		func(s *httptest.Server) { s.EnableHTTP2 = false })
	transport := &Transport{CAFile: caFile, Protocols: &memo{lacksHTTP2: true}}
	defer transport.Close()
	getAtOnce(t, transport, server.URL+"/first", requests)
	if getAtOnce(t, transport, server.URL+"/second", requests); connections.Load() != requests {
		t.Errorf("%d connections", connections.Load())
	}
}

// eventually waits for what another goroutine is about to do, and gives no signal of.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func TestALostConnectionIsForgottenAndTheNextIsShared(t *testing.T) {
	server, caFile, connections := tlsServer(t, http.NotFound)
	transport := &Transport{CAFile: caFile}
	defer transport.Close()
	getAtOnce(t, transport, server.URL, 1)
	server.CloseClientConnections()
	p := transport.pools[server.URL][0]
	eventually(t, "the pool forgets its connection", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.open) == 0
	})
	if getAtOnce(t, transport, server.URL, 32); connections.Load() != 2 {
		t.Errorf("%d connections", connections.Load())
	}
}

// labelled runs work so that every goroutine that it starts, however
// indirectly, can be told from the rest.
func labelled(t *testing.T, work func()) (anyRunning func() bool) {
	pprof.Do(t.Context(), pprof.Labels("test", t.Name()), func(context.Context) { work() })
	return func() bool {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
		return strings.Contains(stacks.String(), t.Name())
	}
}

func TestCloseEndsEveryConnectionAndGoroutine(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP2": true, "HTTP1": false} {
		t.Run(name, func(t *testing.T) {
			arrived, failed := make(chan struct{}), make(chan error)
			server, caFile, _ := tlsServer(t, func(_ http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					close(arrived)
					<-r.Context().Done()
				}
			}, func(s *httptest.Server) { s.EnableHTTP2 = http2 })
			transport := &Transport{CAFile: caFile}
			post := func() error {
				_, err := transport.Exchange(t.Context(), Request{Method: http.MethodPost, URL: server.URL, Timeout: time.Hour})
				return err
			}
			anyRunning := labelled(t, func() {
				getAtOnce(t, transport, server.URL, 8)
				go func() { failed <- post() }()
			})
			if <-arrived; !anyRunning() {
				t.Fatal("the transport's goroutines cannot be seen")
			}
			transport.Close()
			expectFault(t, <-failed, fault.HubUnreachable, fault.DispatchUnknown)
			expectFault(t, post(), fault.HubUnreachable, fault.NotDispatched)
			eventually(t, "every goroutine ends", func() bool { return !anyRunning() })
		})
	}
}

func TestCloseEndsAHandshakeThatIsNeverAnswered(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	transport, failed := &Transport{}, make(chan error)
	go func() {
		_, err := transport.Exchange(t.Context(), Request{Method: http.MethodPost, URL: "https://" + listener.Addr().String()})
		failed <- err
	}()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	transport.Close()
	err = <-failed
	if expectFault(t, err, fault.HubUnreachable, fault.NotDispatched); strings.Contains(fault.From(err).Error(), "timeout") {
		t.Error(err)
	}
}
