package sandbox_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"bailinghub/core/sandbox"
)

func (a *agent) whoami() answer {
	return a.send(http.MethodGet, "/agent-auth/v1/session", a.access, nil)
}

func (a *agent) renew() answer {
	return a.auth("/token", object{"grant_type": "refresh_token", "client_app_id": a.app, "refresh_token": a.refresh})
}

func TestAuthorizationRules(t *testing.T) {
	ok, created := authorization("shop", "orders"), "expires_in=600"
	checkRules(t, []rule{
		{"unknown field", with(ok, "scope", "x"), 400, invalid},
		{"key in another case", with(ok, "state", absent{}, "State", "12345678"), 400, invalid},
		{"no message", "{", 400, "message=<nil>"},
		{"localhost", with(ok, "redirect_uri", "http://localhost:1/cb"), 400, invalid},
		{"no port", with(ok, "redirect_uri", "http://127.0.0.1/cb"), 400, invalid},
		{"port too high", with(ok, "redirect_uri", "http://127.0.0.1:65536/cb"), 400, invalid},
		{"empty fragment", with(ok, "redirect_uri", callback+"#"), 201, "expires_in=600"},
		{"capitals and a bad escape", with(ok, "redirect_uri", "HTTP://127.0.0.1:50211/%zz"), 201, "expires_in=600"},
		{"fragment", with(ok, "redirect_uri", callback+"#x"), 400, invalid},
		{"IPv6 with a query", with(ok, "redirect_uri", "http://[::1]:9/cb?a=b"), 201, created},
		{"short state", with(ok, "state", "1234567"), 400, invalid},
		{"state counts UTF-16", with(ok, "state", repeat("😀", 4)), 201, created},
		{"U+FEFF is blank", with(ok, "device_label", "\uFEFF"), 400, invalid},
		{"U+0085 is not blank", with(ok, "device_label", "\u0085"), 201, created},
		{"route auto", with(ok, "requested_routes", []string{"auto"}), 400, invalid},
		{"route twice", with(ok, "requested_routes", []string{"orders", " orders"}), 400, invalid},
		{"plain challenge", with(ok, "code_challenge_method", "plain"), 400, invalid},
		{"unknown app", with(ok, "client_app_id", "bank"), 400, "error=invalid_client"},
		{"another app's route", with(ok, "requested_routes", []string{"stock"}), 400, "error=invalid_client"},
	}, func(l *harness, body any) answer { return l.auth("/authorizations", body) })
}

func TestCodeExchange(t *testing.T) {
	l := newHarness(t, sandbox.Options{})
	grant, refused := l.codeGrant("shop", "orders", "alice"), "error=invalid_grant"
	l.auth("/token", with(grant, "code_verifier", repeat("x", 43))).want(400, refused)
	l.auth("/token", with(grant, "redirect_uri", callback+"/")).want(400, refused)
	l.auth("/token", with(grant, "client_app_id", "warehouse")).want(400, refused)
	l.auth("/token", with(grant, "grant_type", "password", "extra", 1)).want(400, "error=unsupported_grant_type")
	l.auth("/token", with(grant, "extra", 1)).want(400, invalid)
	a := &agent{harness: l, access: l.auth("/token", grant).want(200, "expires_in=900", "subject_display.name=alice").get("access_token")}
	l.auth("/token", grant).want(400, refused)
	a.whoami().want(200, "on_behalf_of=sandbox:alice", "allowed_routes.0=orders")

	late := l.codeGrant("shop", "orders", "bob")
	l.set(sandbox.Settings{AdvanceSeconds: 120})
	l.auth("/token", late).want(400, refused)
}

func TestRefreshRotation(t *testing.T) {
	old := newHarness(t, sandbox.Options{}).login("alice")
	old.set(sandbox.Settings{Apps: map[string]bool{"shop": false}})
	old.whoami().want(401)
	old.renew().want(400, "error=invalid_grant")
	old.set(sandbox.Settings{Apps: map[string]bool{"shop": true}})

	pair, fresh := old.renew().want(200, "session_id="+old.session), *old
	fresh.access, fresh.refresh = pair.get("access_token"), pair.get("refresh_token")
	old.whoami().want(401, "error=unauthorized")
	fresh.whoami().want(200)
	old.renew().want(400, "error=invalid_grant")
	fresh.whoami().want(401)
	fresh.renew().want(400)
}

func TestLifetimes(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).login("alice")
	a.set(sandbox.Settings{ExpireTokens: true})
	a.get("/nothing").want(401)
	a.refresh = a.renew().want(200).get("refresh_token")
	a.set(sandbox.Settings{AdvanceSeconds: 30 * 24 * 3600})
	a.renew().want(400, "error=invalid_grant")
}

func TestRevoke(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).login("alice")
	body := object{"client_app_id": "shop", "refresh_token": a.refresh}
	a.send(http.MethodPost, "/agent-auth/v1/revoke", a.refresh, body).want(401)
	a.send(http.MethodPost, "/agent-auth/v1/revoke", "bha_unknown", body).want(200, "revoked=true")
	a.auth("/revoke", with(body, "client_app_id", "warehouse")).want(200)
	a.access = a.renew().want(200).get("access_token")
	a.auth("/revoke", body).want(200)
	a.whoami().want(401)
}

func TestSubjectDisplayAndLoginLimit(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).login("alice")
	for value, fact := range map[string]string{`null`: "subject_display_status=missing", `7`: "subject_display.name=7", `{"x":1}`: "subject_display.x=1"} {
		a.set(sandbox.Settings{Displays: map[string]json.RawMessage{"alice": json.RawMessage(value)}})
		a.whoami().want(200, fact)
	}
	a.set(sandbox.Settings{LimitAuthorizations: new(true)})
	for range 10 {
		a.auth("/authorizations", authorization("shop", "orders")).want(201)
	}
	a.auth("/authorizations", authorization("shop", "orders")).want(429, "error=rate_limited")
}

func TestConsentPage(t *testing.T) {
	l, visits := newHarness(t, sandbox.Options{}), make(chan string, 1)
	listener := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { visits <- r.URL.RawQuery }))
	defer listener.Close()
	request := with(authorization("shop", "orders"), "redirect_uri", listener.URL+"/cb?keep=1&code=old", "device_label", "<b>box</b>")
	page := l.auth("/authorizations", request).want(201).get("authorization_url")

	if html := l.send(http.MethodGet, strings.TrimPrefix(page, l.URL), "", nil).want(200).raw; !strings.Contains(html, "&lt;b&gt;box") {
		t.Errorf("the device label is not shown as text:\n%s", html)
	}
	_, err := l.Consent(t.Context(), page, sandbox.ConsentOptions{Account: " "})
	wantError(t, err, "1 to 120")
	must(l.Consent(t.Context(), page, sandbox.ConsentOptions{Deny: true}))
	if query := <-visits; query != "error=access_denied&keep=1&state=12345678" {
		t.Errorf("the callback got %s", query)
	}
	_, err = l.Consent(t.Context(), page, sandbox.ConsentOptions{Account: "alice"})
	wantError(t, err, "already been answered")
}
