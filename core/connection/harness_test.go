package connection

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/sandbox"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

const hubURL = "http://127.0.0.1:1"

// harness is a home and a sandbox Hub in memory. Its keyring is a second store.
type harness struct {
	*testing.T
	hub           *sandbox.Hub
	home, keyring *stores.Memory

	mu sync.Mutex
	// before, if set, sees every store operation and request, and may fail it.
	before func(operation string) error
	// rewrite, if set, may change the body of an answer.
	rewrite func(path, body string) string
	log     []string
}

func newHarness(t *testing.T, options sandbox.Options) *harness {
	h, err := sandbox.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return &harness{T: t, hub: h, home: stores.NewMemory(), keyring: stores.NewMemory()}
}

// process is a Manager that remembers nothing, like a new command.
func (r *harness) process() *Manager {
	keyring := credentials.Files{Backend: watched{r.keyring, r, "keyring "}}
	return NewManager(watched{r.home, r, ""}, &hub.Transport{RoundTripper: roundTripper(r.roundTrip)}, keyring)
}

func (r *harness) do(operation string) error {
	r.mu.Lock()
	r.log = append(r.log, operation)
	r.mu.Unlock()
	if r.before == nil {
		return nil
	}
	return r.before(operation)
}

// count says how many logged operations start with prefix.
func (r *harness) count(prefix string) (n int) {
	for _, operation := range r.log {
		if strings.HasPrefix(operation, prefix) {
			n++
		}
	}
	return n
}

var errInjected = &stores.Error{Kind: stores.ErrIO, Where: "test", Cause: errors.New("injected")}

func failing(prefix string) func(string) error {
	return func(operation string) error {
		if strings.HasPrefix(operation, prefix) {
			return errInjected
		}
		return nil
	}
}

type watched struct {
	stores.Backend
	harness *harness
	name    string
}

func (w watched) Read(ctx context.Context, key string, limit int) ([]byte, error) {
	if err := w.harness.do(w.name + "read " + key); err != nil {
		return nil, err
	}
	return w.Backend.Read(ctx, key, limit)
}

func (w watched) Peek(ctx context.Context, key string, n int) ([]byte, error) {
	if err := w.harness.do(w.name + "read " + key); err != nil {
		return nil, err
	}
	return w.Backend.Peek(ctx, key, n)
}

// Write can fail before it takes effect, or after.
func (w watched) Write(ctx context.Context, key string, data []byte) error {
	if err := w.harness.do(w.name + "write " + key); err != nil {
		return err
	}
	return errors.Join(w.Backend.Write(ctx, key, data), w.harness.do(w.name+"wrote "+key))
}

func (w watched) Swap(ctx context.Context, key string, old, data []byte) error {
	if err := stores.Expect(ctx, w.Backend, key, old); err != nil {
		return err
	}
	return w.Write(ctx, key, data)
}

func (w watched) Remove(ctx context.Context, key string) error {
	if err := w.harness.do(w.name + "remove " + key); err != nil {
		return err
	}
	return w.Backend.Remove(ctx, key)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (r *harness) serve(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	r.hub.ServeHTTP(recorder, request)
	return recorder.Result(), nil
}

func (r *harness) roundTrip(request *http.Request) (*http.Response, error) {
	path := strings.TrimPrefix(request.URL.Path, "/agent-auth/v1")
	if err := r.do("send " + path); err != nil {
		return nil, err
	}
	response, _ := r.serve(request)
	if err := errors.Join(r.do("answer "+path), request.Context().Err()); err != nil {
		return nil, err
	}
	if r.rewrite != nil {
		body, _ := io.ReadAll(response.Body)
		response.Body = io.NopCloser(strings.NewReader(r.rewrite(path, string(body))))
	}
	return response, nil
}

func (r *harness) control() sandbox.Control {
	return sandbox.Control{URL: hubURL, HTTP: &http.Client{Transport: roundTripper(r.serve)}}
}

func (r *harness) set(settings sandbox.Settings) {
	r.Helper()
	_, err := r.control().Set(r.Context(), settings)
	r.want(err, nil)
}

func (r *harness) request(name, account string) LoginRequest {
	return LoginRequest{
		Name: name, HubURL: hubURL, App: "shop", Workspace: "orders", Device: "test",
		Ask: func(ctx context.Context, url string, paste func(string) error) error {
			callback, err := r.control().Consent(ctx, url, sandbox.ConsentOptions{Account: account, NoFollow: true})
			if err != nil {
				return err
			}
			return paste(callback)
		},
	}
}

func nothingOpen(context.Context, string) ([]fault.Advice, error) { return nil, nil }

func (r *harness) login(name, account string) Connection {
	r.Helper()
	result, err := r.process().Login(r.Context(), r.request(name, account), nothingOpen)
	r.want(err, nil)
	r.log = nil
	return result.Connection
}

// prove expects a new process's proof to end with code, nil for success.
func (r *harness) prove(c Connection, code *fault.Code) {
	r.Helper()
	_, err := r.process().Prove(r.Context(), c.Binding)
	r.want(err, code)
}

func (r *harness) want(err error, code *fault.Code) {
	r.Helper()
	if code == nil && err != nil || code != nil && !fault.Is(err, code) {
		r.Fatalf("got %v, want %v", fault.ForOperator(err), code)
	}
}

func (r *harness) equal(what string, got, want any) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (r *harness) registry() Registry {
	r.Helper()
	registry, err := r.process().Registry(context.Background())
	r.want(err, nil)
	return registry
}

func (r *harness) activeSessions() (n int) {
	for _, session := range r.hub.State().Sessions {
		if session.State == "active" {
			n++
		}
	}
	return n
}

// tokensIn counts the values below dir that hold a token.
func tokensIn(store stores.Backend, dir string) (n int) {
	names, _ := store.List(context.Background(), dir)
	for _, name := range names {
		key := strings.TrimPrefix(dir+"/"+name, "./")
		if data, _ := store.Read(context.Background(), key, 1<<20); bytes.Contains(data, []byte("bhr_")) || bytes.Contains(data, []byte("bha_")) {
			n++
		}
		n += tokensIn(store, key)
	}
	return n
}
