package sandbox

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

const (
	authorizationLifetime = 600 * time.Second
	codeLifetime          = 120 * time.Second
	sessionLifetime       = 30 * 24 * time.Hour
)

// authorization is a login on its way from the agent through the consent page to a Session.
type authorization struct {
	id, app, device    string
	redirectURI, state string
	challenge          string
	routes             []string
	expires            time.Time

	decided, spent   bool
	account, display string
	codeExpires      time.Time
}

// Core's URL parser takes any case in the scheme, an empty fragment and a malformed escape.
var callbackForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:http)://(?:127\.0\.0\.1|\[::1\]):([0-9]{1,5})(?:[/?][^#]*)?#?$`)
})

func isCallback(s string) bool {
	match := callbackForm().FindStringSubmatch(s)
	if match == nil || units(s) > 2048 {
		return false
	}
	port, _ := strconv.Atoi(match[1])
	return port >= 1 && port <= 65535
}

func (h *Hub) usableApp(id string) *app {
	if h.switches.disabledApps[id] {
		return nil
	}
	return h.world.apps[id]
}

func (h *Hub) authorize(x *exchange) (any, error) {
	f := readFields(x.body, "client_app_id", "redirect_uri", "state", "requested_routes", "device_label", "code_challenge", "code_challenge_method")
	a := &authorization{
		id:          uuid.NewString(),
		app:         f.trimmed("client_app_id", isKey),
		redirectURI: f.text("redirect_uri", isCallback),
		state:       f.text("state", sized(8, 512)),
		routes:      f.set("requested_routes", 1, 64, trim, isRoute),
		device:      f.trimmed("device_label", sized(1, 128)),
		challenge:   f.text("code_challenge", isChallenge),
		expires:     h.now().Add(authorizationLifetime),
	}
	f.text("code_challenge_method", oneOf("S256"))
	if f.failed() {
		return nil, f.err()
	}
	client := h.usableApp(a.app)
	if client == nil || slices.ContainsFunc(a.routes, func(route string) bool { return !client.allows(route) }) {
		return nil, refuse(http.StatusBadRequest, "invalid_client", "")
	}
	if h.switches.limitAuthorizations {
		if _, ok := h.admit("authorize "+a.app, 10, time.Minute); !ok {
			return nil, refuse(http.StatusTooManyRequests, "rate_limited", "")
		}
	}
	h.authorizations[a.id] = a
	return object{
		"authorization_id":  a.id,
		"authorization_url": x.origin() + consentPath + "?authorization_id=" + a.id,
		"expires_in":        int(authorizationLifetime.Seconds()),
	}, nil
}

func (h *Hub) openAuthorization(id string) (*authorization, error) {
	a := h.authorizations[strings.ToLower(id)]
	switch {
	case a == nil || h.usableApp(a.app) == nil:
		return nil, refuse(http.StatusNotFound, "not_found", "this login request is unknown, or its app is switched off")
	case !h.now().Before(a.expires):
		return nil, refuse(http.StatusGone, "expired", "this login request has expired")
	case a.decided:
		return nil, conflict("invalid_state", "this login request has already been answered")
	}
	return a, nil
}

func isDisplayName(s string) bool {
	return sized(1, 120)(trim(s)) && !strings.ContainsFunc(s, func(r rune) bool {
		return isControl(r) || r >= 0x80 && r <= 0x9F || r == 0x2028 || r == 0x2029
	})
}

// consent approves a login as account and returns where the browser goes next.
func (h *Hub) consent(a *authorization, account, display string) (string, error) {
	if display == "" {
		display = account
	}
	if !isDisplayName(account) || !isDisplayName(display) {
		return "", errors.New("an account and a display name are each one line of 1 to 120 characters")
	}
	code := newSecret("bhc_")
	h.codes[code] = a
	a.account, a.display, a.codeExpires = trim(account), trim(display), h.now().Add(codeLifetime)
	return a.finish("code", code), nil
}

func (a *authorization) finish(key, value string) string {
	a.decided = true
	base, rawQuery, _ := strings.Cut(strings.TrimSuffix(a.redirectURI, "#"), "?")
	query, _ := url.ParseQuery(rawQuery) // the readable pairs are kept
	query.Del("code")
	query.Del("error")
	query.Set(key, value)
	query.Set("state", a.state)
	return base + "?" + query.Encode()
}

func invalidGrant() error { return refuse(http.StatusBadRequest, "invalid_grant", "") }

func (h *Hub) token(x *exchange) (any, error) {
	body, _ := x.body.(object)
	grant, ok := body["grant_type"].(string)
	appID := trim(stringAt(body, "client_app_id"))
	if !ok || !isKey(appID) {
		return nil, invalid("")
	}
	if h.usableApp(appID) == nil {
		return nil, invalidGrant()
	}
	switch grant {
	case "authorization_code":
		return h.exchangeCode(appID, body)
	case "refresh_token":
		return h.refresh(appID, body)
	}
	return nil, refuse(http.StatusBadRequest, "unsupported_grant_type", "")
}

func stringAt(values object, key string) string {
	s, _ := values[key].(string)
	return s
}

func (h *Hub) exchangeCode(appID string, body object) (any, error) {
	if err := readFields(body, "grant_type", "client_app_id", "code", "redirect_uri", "code_verifier").err(); err != nil {
		return nil, err
	}
	a, verifier, now := h.codes[stringAt(body, "code")], stringAt(body, "code_verifier"), h.now()
	proof := sha256.Sum256([]byte(verifier))
	if a == nil || a.spent || a.app != appID || !now.Before(a.codeExpires) || a.redirectURI != stringAt(body, "redirect_uri") ||
		!isVerifier(verifier) || base64.RawURLEncoding.EncodeToString(proof[:]) != a.challenge {
		return nil, invalidGrant()
	}
	a.spent = true
	s := &session{
		id: uuid.NewString(), app: appID, account: a.account, device: a.device, routes: a.routes,
		display: object{"name": a.display}, created: now, ends: now.Add(sessionLifetime),
	}
	h.sessions.add(s.id, s)
	return h.issueTokens(s), nil
}

func (h *Hub) refresh(appID string, body object) (any, error) {
	if err := readFields(body, "grant_type", "client_app_id", "refresh_token").err(); err != nil {
		return nil, err
	}
	token := stringAt(body, "refresh_token")
	s := h.tokens[token]
	if s == nil || !strings.HasPrefix(token, refreshPrefix) || s.app != appID || !h.alive(s) {
		return nil, invalidGrant()
	}
	if token != s.refreshToken {
		s.revoked = true // a spent token is taken as stolen
		return nil, invalidGrant()
	}
	s.refreshes++
	return h.issueTokens(s), nil
}
