package connection

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/url"
	"strings"
	"time"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

// consent ties a person's answer, and then its code, to the login that asked.
type consent struct {
	// URI is where the browser goes after consent.
	URI      string `json:"redirect_uri"`
	State    string `json:"state"`
	Verifier string `json:"verifier"`
}

func newConsent(uri string) consent { return consent{uri, randomText(32), randomText(64)} }

func randomText(bytes int) string { return base64.RawURLEncoding.EncodeToString(random(bytes)) }

// answeredBy is false for a reply without this login's state: any page or local
// user can send one.
func (c consent) answeredBy(reply url.Values) bool {
	return subtle.ConstantTimeCompare([]byte(reply.Get("state")), []byte(c.State)) == 1
}

// parse reads the address that a browser on another machine could not load.
func (c consent) parse(address string) (url.Values, error) {
	u, err := url.Parse(strings.Trim(address, " \t\r\n\uFEFF\"'<>"))
	switch {
	case err != nil || !u.Query().Has("code") && !u.Query().Has("error"):
		return nil, fault.InvalidInput.New("that is not the address that the browser ended on").Next("Paste all of it; it starts with %s?", c.URI)
	case !c.answeredBy(u.Query()):
		return nil, fault.InvalidInput.New("that address is cut short, or belongs to another login").Next("Paste all of it; it starts with %s?", c.URI)
	}
	return u.Query(), nil
}

// authorize returns the consent page, and how long it lasts.
func (m *Manager) authorize(ctx context.Context, request LoginRequest, asked consent) (page string, lasts time.Duration, err error) {
	challenge := sha256.Sum256([]byte(asked.Verifier))
	authorization, err := m.client(request.system(), nil).Authorize(ctx, asked.URI, asked.State, base64.RawURLEncoding.EncodeToString(challenge[:]), request.Device)
	switch {
	case hub.RefusedWith(err, "invalid_client"):
		return "", 0, fault.HubRefused.New("the Hub has no enabled app %s with workspace %s", request.App, request.Workspace).
			Next(fault.CheckAppAndWorkspace)
	case hub.RefusedWith(err, "rate_limited"):
		return "", 0, fault.HubUnavailable.New("the Hub allows only ten logins a minute to one app from one address").Next("Wait a minute, then log in again.")
	case fault.Is(err, fault.HubBadResponse, fault.HubUnsupported, fault.HubUnreachable, fault.HubUnavailable, fault.Unauthorized):
		return "", 0, fault.From(err).Next("Check that %s is the Hub's address, and that it is running Core 0.7 or later.", request.HubURL)
	}
	return authorization.URL, time.Duration(min(authorization.Seconds, int(maxConsentWait.Seconds()))) * time.Second, err
}
