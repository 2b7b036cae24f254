package hub

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/text"
)

const agentAuth = "/agent-auth/v1"

// Authorization is a login that waits for a person's consent at URL.
type Authorization struct {
	URL     string `json:"authorization_url"`
	Seconds int    `json:"expires_in"`
}

// The URL goes to a browser and a terminal, so it must be a web address and
// nothing else.
func (a Authorization) valid() bool {
	u, err := url.Parse(a.URL)
	return err == nil && a.Seconds > 0 && isPrintable(a.URL, 4096) && u.User == nil && u.Hostname() != "" &&
		(u.Scheme == "https" || u.Scheme == "http" && isLoopback(u.Hostname()))
}

// Authorize begins a login to the client's workspace. challenge is PKCE's S256.
func (c *Client) Authorize(ctx context.Context, redirectURI, state, challenge, device string) (Authorization, error) {
	return fetch[Authorization](ctx, c, "authorization", call{
		path: agentAuth + "/authorizations", status: http.StatusCreated, anonymous: true,
		body: map[string]any{
			"client_app_id": c.App, "redirect_uri": redirectURI, "state": state, "requested_routes": []string{c.Workspace},
			"device_label": device, "code_challenge": challenge, "code_challenge_method": "S256",
		},
	})
}

// Grant is a pair of tokens. Its lifetimes count from the request, so they
// hold whatever the local clock says.
type Grant struct {
	Access         string `json:"access_token"`
	Refresh        string `json:"refresh_token"`
	AccessSeconds  int32  `json:"expires_in"`
	SessionSeconds int32  `json:"refresh_expires_in"`
	SessionID      string `json:"session_id"`
	App            string `json:"client_app_id"`
}

// A grant cannot be asked for again, so no lifetime is a reason to refuse it:
// a Session's last ones outlive the Session.
func (g Grant) valid() bool {
	return isPrintable(g.Access, 8192) && isPrintable(g.Refresh, 8192) && IsUUID(g.SessionID)
}

// Exchange trades the code from a consent for a new Session.
func (c *Client) Exchange(ctx context.Context, code, redirectURI, verifier string) (Grant, error) {
	return fetch[Grant](ctx, c, "token grant", call{path: agentAuth + "/token", anonymous: true, body: map[string]string{
		"grant_type": "authorization_code", "client_app_id": c.App, "code": code, "redirect_uri": redirectURI, "code_verifier": verifier,
	}})
}

// Refresh spends a refresh token. The old access token dies at once, and
// spending the same refresh token again revokes the Session.
func (c *Client) Refresh(ctx context.Context, token string) (Grant, error) {
	return fetch[Grant](ctx, c, "token grant", call{path: agentAuth + "/token", anonymous: true, spends: true, body: map[string]string{
		"grant_type": "refresh_token", "client_app_id": c.App, "refresh_token": token,
	}})
}

type revocation struct {
	Revoked bool `json:"revoked"`
}

func (r revocation) valid() bool { return r.Revoked }

// Revoke ends the Session that ever had this refresh token, spent or not. The
// bearer form would report success for an outdated token and revoke nothing.
func (c *Client) Revoke(ctx context.Context, refreshToken string) error {
	_, err := fetch[revocation](ctx, c, "revocation", call{path: agentAuth + "/revoke", anonymous: true, body: map[string]string{
		"client_app_id": c.App, "refresh_token": refreshToken,
	}})
	return err
}

// Session is who the Hub takes a token for.
type Session struct {
	ID         string    `json:"session_id"`
	App        string    `json:"client_app_id"`
	Device     string    `json:"device_label"`
	OnBehalfOf string    `json:"on_behalf_of"`
	Workspaces []string  `json:"allowed_routes"`
	EndsAt     time.Time `json:"refresh_expires_at"`
	// These two stay raw, so that a bad name cannot fail the whole answer.
	Display       jsontext.Value `json:"subject_display"`
	DisplayStatus jsontext.Value `json:"subject_display_status"`
}

func (s Session) valid() bool {
	return IsUUID(s.ID) && IsKey(s.App) && s.OnBehalfOf != "" && s.Workspaces != nil && !s.EndsAt.IsZero()
}

// Session asks who the client's token belongs to. The caller compares.
func (c *Client) Session(ctx context.Context) (Session, error) {
	return fetch[Session](ctx, c, "session", call{path: agentAuth + "/session"})
}

// Subject is what a business system calls the person behind a Session. It is
// for display, and never says who someone is.
type Subject struct {
	Name   string `json:"name,omitempty"`
	Status string `json:"status"`
}

// The statuses of a Subject. Only SubjectProvided comes with a name.
const (
	SubjectProvided    = "provided"
	SubjectMissing     = "missing"
	SubjectUnsupported = "unsupported"
	SubjectUnavailable = "unavailable"
)

// Subject returns the display name, if it is fit to show.
func (s Session) Subject() Subject {
	if s.Display == nil && s.DisplayStatus == nil {
		return Subject{Status: SubjectUnsupported}
	}
	var status string
	var display *struct {
		Name string `json:"name"`
	}
	if json.Unmarshal(s.DisplayStatus, &status) == nil && json.Unmarshal(s.Display, &display, json.RejectUnknownMembers(true)) == nil {
		if status == SubjectMissing && display == nil {
			return Subject{Status: SubjectMissing}
		}
		// Controls count before trimming, and the length after it.
		if status == SubjectProvided && display != nil && text.IsLine(display.Name, maxResponseBytes) && text.IsLine(text.Trim(display.Name), 120) {
			return Subject{text.Trim(display.Name), SubjectProvided}
		}
	}
	return Subject{Status: SubjectUnavailable}
}

// isPrintable reports whether s is 1 to limit visible ASCII characters.
func isPrintable(s string, limit int) bool {
	for _, b := range []byte(s) {
		if b <= ' ' || b > '~' {
			return false
		}
	}
	return s != "" && len(s) <= limit
}
