package sandbox_test

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"bailinghub/core/sandbox"
)

type object = map[string]any

// absent, as a value in with, removes the key.
type absent struct{}

const (
	verifier = "0123456789012345678901234567890123456789012"
	callback = "http://127.0.0.1:50211/callback"
	someUUID = "5b0c7e1a-93d2-4f6b-8a41-0c2d9e7f3a15"
	uuidV7   = "5b0c7e1a-93d2-7f6b-8a41-0c2d9e7f3a15"
)

// harness is a running sandbox, reached over plain HTTP requests.
type harness struct {
	testing.TB
	sandbox.Control
	hub *sandbox.Hub
}

func newHarness(t testing.TB, options sandbox.Options) *harness { return listen(t, options, false) }

func listen(t testing.TB, options sandbox.Options, useTLS bool) *harness {
	hub := must(sandbox.New(options))
	server := must(sandbox.Listen(hub, 0, useTLS))
	t.Cleanup(func() { _ = server.Close() })
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(server.CertPEM)
	// Without keep-alive the transport never repeats a request whose connection was dropped.
	transport := &http.Transport{DisableKeepAlives: true, ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots}}
	return &harness{t, sandbox.Control{URL: server.URL, HTTP: &http.Client{Transport: transport}}, hub}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func with(base object, pairs ...any) object {
	out := maps.Clone(base)
	for i := 0; i < len(pairs); i += 2 {
		key := pairs[i].(string)
		out[key] = pairs[i+1]
		if pairs[i+1] == (absent{}) {
			delete(out, key)
		}
	}
	return out
}

func hexID(n int) string { return fmt.Sprintf("%064x", n) }

func repeat(s string, n int) string { return strings.Repeat(s, n) }

func (l *harness) set(settings sandbox.Settings) { must(l.Set(l.Context(), settings)) }

func (l *harness) fault(fault sandbox.Fault) { must(l.AddFault(l.Context(), fault)) }

func (l *harness) wantEffects(n int) {
	l.Helper()
	if effects := l.hub.State().Effects; len(effects) != n {
		l.Fatalf("got %d effects, want %d: %v", len(effects), n, effects)
	}
}

// answer is a response; its status is 0 if the connection was dropped.
type answer struct {
	t      testing.TB
	status int
	header http.Header
	proto  string
	raw    string
}

// send makes a request. A string body is sent as it is; headers are name and value pairs.
func (l *harness) send(method, path, token string, body any, headers ...string) answer {
	text, isText := body.(string)
	if !isText && body != nil {
		text = string(must(json.Marshal(body)))
	}
	request := must(http.NewRequestWithContext(l.Context(), method, l.URL+path, strings.NewReader(text)))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := l.HTTP.Do(request)
	if err != nil {
		return answer{t: l}
	}
	defer response.Body.Close()
	return answer{l, response.StatusCode, response.Header, response.Proto, string(must(io.ReadAll(response.Body)))}
}

// get follows a dotted path, in which # is an array's length, and prints what it finds.
func (a answer) get(path string) string {
	var value any
	_ = json.Unmarshal([]byte(a.raw), &value)
	for key := range strings.SplitSeq(path, ".") {
		switch node := value.(type) {
		case object:
			value = node[key]
		case []any:
			value = len(node)
			if i, err := strconv.Atoi(key); err == nil && i < len(node) {
				value = node[i]
			}
		default:
			value = nil
		}
	}
	if n, ok := value.(float64); ok {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// want checks the status and any number of path=value facts.
func (a answer) want(status int, facts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("got status %d, want %d: %.400s", a.status, status, a.raw)
	}
	for _, fact := range facts {
		if path, value, _ := strings.Cut(fact, "="); a.get(path) != value {
			a.t.Fatalf("%s is %.200s, want %.200s: %.400s", path, a.get(path), value, a.raw)
		}
	}
	return a
}

// rule is a row of a table: a request body and how the Hub must answer it.
type rule struct {
	name   string
	body   any
	status int
	fact   string
}

func checkRules(t *testing.T, rules []rule, send func(l *harness, body any) answer) {
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) { send(newHarness(t, sandbox.Options{}), r.body).want(r.status, r.fact) })
	}
}

const invalid = "error=invalid_request"

// agent is a logged-in Session, and its latest turn.
type agent struct {
	*harness
	app, route, session, access, refresh string
	run, revision                        string
}

func authorization(app, route string) object {
	proof := sha256.Sum256([]byte(verifier))
	return object{
		"client_app_id": app, "redirect_uri": callback, "state": "12345678", "requested_routes": []string{route}, "device_label": "test",
		"code_challenge": base64.RawURLEncoding.EncodeToString(proof[:]), "code_challenge_method": "S256",
	}
}

func (l *harness) auth(path string, body any) answer {
	return l.send(http.MethodPost, "/agent-auth/v1"+path, "", body)
}

func (l *harness) codeGrant(app, route, account string) object {
	page := l.auth("/authorizations", authorization(app, route)).want(201).get("authorization_url")
	redirect := must(url.Parse(must(l.Consent(l.Context(), page, sandbox.ConsentOptions{Account: account, NoFollow: true}))))
	return object{"grant_type": "authorization_code", "client_app_id": app, "code": redirect.Query().Get("code"), "redirect_uri": callback, "code_verifier": verifier}
}

func (l *harness) loginTo(app, route, account string) *agent {
	tokens := l.auth("/token", l.codeGrant(app, route, account)).want(200)
	return &agent{harness: l, app: app, route: route, session: tokens.get("session_id"), access: tokens.get("access_token"), refresh: tokens.get("refresh_token")}
}

func (l *harness) login(account string) *agent { return l.loginTo("shop", "orders", account) }

// shopper is an agent of the shop with an open turn.
func (l *harness) shopper() *agent {
	a := l.login("alice")
	a.startTurn(turn("t1")).want(200)
	return a
}

func (a *agent) path(path string) string {
	return "/agent-api/v1" + strings.Replace(path, "~", "/workspaces/"+a.route, 1)
}

// get and post call the agent API, where ~ stands for the agent's workspace.
func (a *agent) get(path string) answer { return a.send(http.MethodGet, a.path(path), a.access, nil) }

func (a *agent) post(path string, body any) answer {
	return a.send(http.MethodPost, a.path(path), a.access, body)
}

func turn(id string) object {
	return object{"client_conversation_id": "c1", "client_turn_id": id, "user_message_id": "m-" + id, "user_input": "Refund order A-1001"}
}

func (a *agent) startTurn(body any) answer {
	got := a.post("~/turns", body)
	if got.status == http.StatusOK {
		a.run, a.revision = got.get("run_id"), got.get("capability_revision")
	}
	return got
}

func completion() object {
	return object{"assistant_message_id": "a1", "status": "completed", "content": "Done."}
}

func (a *agent) complete(body any) answer { return a.post("/runs/"+a.run+"/complete", body) }

func (a *agent) call(n int, tool string, arguments any) object {
	return object{"invocation_id": hexID(n), "route": a.route, "capability_revision": a.revision, "agent_run_id": a.run, "tool": tool, "arguments": arguments}
}

func (a *agent) invoke(n int, tool string, arguments any) answer {
	return a.post("/tool-invocations", a.call(n, tool, arguments))
}

func (a *agent) note(n int) answer {
	return a.invoke(n, "order_note_add", object{"order_id": "A-1001", "note": "hello"})
}

func (a *agent) refund(n int) answer {
	return a.invoke(n, "order_refund", object{"order_id": "A-1001", "amount": 12.5})
}

func (a *agent) resume(n int) answer { return a.post("/tool-invocations/"+hexID(n)+"/resume", nil) }

func (a *agent) receipt(n int) answer { return a.get("/tool-invocations/" + hexID(n) + "/receipt") }

// inBackground sends a request while the test goes on.
func inBackground(send func() answer) <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- send() }()
	return done
}
