package hub

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"bailinghub/core/fault"
)

type fixedToken string

func (f fixedToken) Token(context.Context) (string, error)               { return string(f), nil }
func (f fixedToken) Renew(context.Context, string) (string, bool, error) { return "renewed", true, nil }

func clientOf(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &Client{Transport: &Transport{}, URL: server.URL, App: "shop", Workspace: "orders", Tokens: fixedToken("first")}
}

var anInvocation = Invocation{ID: strings.Repeat("a", 64), Tool: "order_refund", Arguments: []byte("{}")}

var resultPrefix = `{"schema_version":"bailing.agent-tool-invocation.v1","invocation_id":"` + anInvocation.ID + `","route":"orders","tool":"order_refund",`

func expectFault(t *testing.T, err error, code *fault.Code, dispatch fault.Dispatch) {
	t.Helper()
	if got := fault.From(err); got == nil || got.Code != code || got.Dispatch != dispatch {
		t.Errorf("got %+v, want %s and %s", fault.ForOperator(err), code.Name, dispatch)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	var requests atomic.Int32
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	_, err := c.Invoke(t.Context(), anInvocation)
	if expectFault(t, err, fault.HubBadResponse, fault.DispatchUnknown); requests.Load() != 1 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestAPostIsNotResentWhenAReusedConnectionDrops(t *testing.T) {
	var posts atomic.Int32
	c := clientOf(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	if _, err := c.Transport.Exchange(t.Context(), Request{Method: http.MethodGet, URL: c.URL}); err != nil {
		t.Fatal(err)
	}
	_, err := c.Resume(t.Context(), anInvocation)
	if expectFault(t, err, fault.HubUnreachable, fault.DispatchUnknown); posts.Load() != 1 {
		t.Errorf("%d posts", posts.Load())
	}
}

func TestARefusedConnectionProvesThatNothingWasSent(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	_, err := (&Client{Transport: &Transport{}, URL: server.URL, Tokens: fixedToken("x")}).Invoke(t.Context(), anInvocation)
	expectFault(t, err, fault.HubUnreachable, fault.NotDispatched)
}

func TestAnEndlessCompressedAnswerIsCutOff(t *testing.T) {
	c := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipped, zeros := gzip.NewWriter(w), make([]byte, 1<<20)
		for range 1 << 10 {
			if _, err := zipped.Write(zeros); err != nil || zipped.Flush() != nil {
				return
			}
		}
	})
	_, err := c.Invoke(t.Context(), anInvocation)
	if expectFault(t, err, fault.HubBadResponse, fault.DispatchUnknown); !strings.Contains(err.Error(), "larger than 8 MiB") {
		t.Error(err)
	}
}

func TestFailuresAreClassifiedByWhatMayHaveBeenDispatched(t *testing.T) {
	const no, maybe = fault.NotDispatched, fault.DispatchUnknown
	for _, test := range []struct {
		status   int
		body     string
		code     *fault.Code
		dispatch fault.Dispatch
	}{
		{400, `{"error":"invalid_request"}`, fault.HubRefused, no},
		{401, `{"error":"unauthorized"}`, fault.Unauthorized, no},
		{403, `{"error":"route_not_allowed"}`, fault.AccessWithdrawn, no},
		{403, `<html>blocked by a firewall</html>`, fault.HubBadResponse, maybe},
		{404, `{"error":"tool_not_found"}`, fault.ToolNotFound, no},
		{409, `{"error":"capability_changed"}`, fault.CapabilityChanged, no},
		{409, `{"error":"invocation_conflict"}`, fault.InvocationConflict, maybe},
		{409, `{"error":"TASK_PAUSED"}`, fault.TaskPaused, no},
		{409, `{"error":"TASK_DISPATCH_UNCERTAIN"}`, fault.TaskUncertain, maybe},
		{409, `{"error":"TASK_RECORD_INVALID"}`, fault.TaskRecordInvalid, maybe},
		{409, `{"error":"TASK_OF_A_LATER_CORE"}`, fault.HubRefused, maybe},
		{413, `{"error":"arguments_too_large"}`, fault.InputTooLarge, no},
		{429, `slow down`, fault.HubUnavailable, maybe},
		{500, `{"error":"agent_tool_internal_error"}`, fault.HubUnavailable, maybe},
		{502, `<html>bad gateway</html>`, fault.HubUnavailable, maybe},
		{503, `{"error":"hub_paused","status":"paused"}`, fault.HubPaused, no},
		{503, `{"error":"invocation_storage_unavailable"}`, fault.HubUnavailable, maybe},
		{503, `{"error":"TASK_UNAVAILABLE"}`, fault.TaskUnavailable, maybe},
		{200, resultPrefix + `"state":"executed","ok":true`, fault.HubBadResponse, maybe},
		{200, resultPrefix + `"state":"denied","ok":true}`, fault.HubBadResponse, maybe},
		{200, resultPrefix + `"state":"denied","state":"executed","ok":true}`, fault.HubBadResponse, maybe},
		{200, strings.Replace(resultPrefix, "aaaa", "bbbb", 1) + `"state":"executed","ok":true}`, fault.HubBadResponse, maybe},
		{200, `null`, fault.HubBadResponse, maybe},
	} {
		t.Run(test.body[:min(len(test.body), 40)], func(t *testing.T) {
			c := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, test.body)
			})
			_, err := c.Invoke(t.Context(), anInvocation)
			if expectFault(t, err, test.code, test.dispatch); strings.Contains(err.Error(), "html") {
				t.Errorf("a proxy's page is shown: %v", err)
			}
		})
	}
}

func invokeAnswered(t *testing.T, fields string) (Result, error) {
	t.Helper()
	return clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, resultPrefix+fields+"}")
	}).Invoke(t.Context(), anInvocation)
}

func TestAResultCutInsideAnEmojiIsStillAResult(t *testing.T) {
	if result, err := invokeAnswered(t, `"state":"executed","ok":true,"text":"done \ud83d"`); err != nil || result.Text != "done \uFFFD" {
		t.Errorf("got %q, %v", result.Text, err)
	}
}

func TestATimeoutThatAnOldCoreCallsARejectionMayHaveBeenApplied(t *testing.T) {
	for text, want := range map[string]State{"调用结果不确定：timeout": ReconciliationRequired, "missing_required:sku": RejectedBeforeDispatch} {
		if result, err := invokeAnswered(t, `"state":"rejected_before_dispatch","ok":false,"text":"`+text+`"`); err != nil || result.State != want {
			t.Errorf("%s: got %s, %v", text, result.State, err)
		}
	}
}

// tlsServer has a certificate for 127.0.0.1, but not for localhost.
func tlsServer(t *testing.T, handler http.HandlerFunc, changes ...func(*httptest.Server)) (server *httptest.Server, caFile string, connections *atomic.Int32) {
	t.Helper()
	server, connections = httptest.NewUnstartedServer(handler), &atomic.Int32{}
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 100}
	for _, change := range changes {
		change(server)
	}
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return server, caFile, connections
}

func TestCertificatesAreVerified(t *testing.T) {
	server, caFile, _ := tlsServer(t, http.NotFound)
	get := func(transport *Transport, url string) error {
		_, err := transport.Exchange(t.Context(), Request{Method: http.MethodGet, URL: url})
		return err
	}
	expectFault(t, get(&Transport{}, server.URL), fault.HubUntrusted, fault.NotDispatched)
	expectFault(t, get(&Transport{CAFile: caFile}, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)), fault.HubUntrusted, fault.NotDispatched)
	if err := get(&Transport{CAFile: caFile}, server.URL); err != nil {
		t.Errorf("with the extra root: %v", err)
	}
}

func TestNormalizeURL(t *testing.T) {
	for raw, want := range map[string]string{
		"HTTPS://Hub.Example.com:443/a/../hub//": "https://hub.example.com/hub",
		"http://LOCALHOST:8787/":                 "http://localhost:8787",
		"http://[::1]:80":                        "http://[::1]",
		"http://hub.example.com":                 "",
		"http://localhost.example.com":           "",
		"hub.example.com":                        "",
		"https://user:pass@hub.example.com":      "",
		"https://hub.example.com/?":              "",
		"ftp://hub.example.com":                  "",
	} {
		if got, err := NormalizeURL(" "+raw+"\n", false); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", raw, got, err)
		}
	}
}
