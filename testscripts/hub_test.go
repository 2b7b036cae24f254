package testscripts

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"bailinghub/core/sandbox"
)

// testHub is a sandbox in the test's own process, for what a scenario cannot express.
type testHub struct {
	*testing.T
	hub     *sandbox.Hub
	control sandbox.Control
	// dials counts the connections that the Hub has accepted.
	dials atomic.Int64
}

// newTestHub also makes the test parallel, since it shares nothing.
func newTestHub(t *testing.T) *testHub {
	t.Parallel()
	hub, err := sandbox.New(sandbox.Options{})
	s := &testHub{T: t, hub: hub}
	s.check(err)
	server := httptest.NewUnstartedServer(hub)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.dials.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(hub.Close)
	s.control.URL = server.URL
	return s
}

func (s *testHub) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}
