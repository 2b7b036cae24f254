package sandbox

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

const (
	accessPrefix  = "bha_"
	refreshPrefix = "bhr_"
)

type session struct {
	id, app, account, device  string
	routes                    []string
	display                   any // the subject_display as served; nil if missing
	created, ends             time.Time
	accessToken, refreshToken string
	accessEnds                time.Time
	refreshes                 int
	revoked                   bool
	enrolled                  bool // in a task, for good
}

func (h *Hub) sessionState(s *session) string {
	switch {
	case s.revoked:
		return "revoked"
	case !h.now().Before(s.ends):
		return "expired"
	}
	return "active"
}

func (h *Hub) alive(s *session) bool {
	return h.sessionState(s) == "active" && h.usableApp(s.app) != nil
}

func (h *Hub) authenticate(bearer string) (*session, error) {
	s := h.tokens[bearer]
	if s == nil || bearer != s.accessToken || !h.now().Before(s.accessEnds) || !h.alive(s) {
		return nil, unauthorized()
	}
	return s, nil
}

// accountOf attributes a request for the log and for faults. It grants nothing.
func (h *Hub) accountOf(x *exchange) string {
	body, _ := x.body.(object)
	if s := cmp.Or(h.tokens[x.bearer], h.tokens[stringAt(body, "refresh_token")]); s != nil {
		return s.account
	}
	if a := h.codes[stringAt(body, "code")]; a != nil {
		return a.account
	}
	return ""
}

func (h *Hub) issueTokens(s *session) object {
	now := h.now()
	s.accessToken, s.refreshToken, s.accessEnds = newSecret(accessPrefix), newSecret(refreshPrefix), now.Add(h.options.AccessTTL)
	h.tokens[s.accessToken], h.tokens[s.refreshToken] = s, s
	return s.identified(object{
		"token_type":         "Bearer",
		"access_token":       s.accessToken,
		"expires_in":         int(h.options.AccessTTL.Seconds()),
		"refresh_token":      s.refreshToken,
		"refresh_expires_in": int(s.ends.Sub(now).Seconds()),
	})
}

func (s *session) identified(answer object) object {
	answer["session_id"], answer["client_app_id"] = s.id, s.app
	answer["subject_display"], answer["subject_display_status"] = s.display, "provided"
	if s.display == nil {
		answer["subject_display_status"] = "missing"
	}
	return answer
}

func (h *Hub) describeSession(x *exchange) (any, error) {
	s, err := h.authenticate(x.bearer)
	if err != nil {
		return nil, err
	}
	return s.identified(object{
		"device_label":       s.device,
		"principal":          object{"id": s.account, "tenant": "sandbox", "roles": []string{"clerk"}},
		"on_behalf_of":       "sandbox:" + s.account,
		"allowed_routes":     s.routes,
		"created_at":         stampSeconds(s.created),
		"expires_at":         stampSeconds(s.accessEnds),
		"refresh_expires_at": stampSeconds(s.ends),
	}), nil
}

func (h *Hub) revoke(x *exchange) (any, error) {
	if x.bearer != "" {
		if !strings.HasPrefix(x.bearer, accessPrefix) {
			return nil, unauthorized()
		}
		if s := h.tokens[x.bearer]; s != nil && s.accessToken == x.bearer {
			s.revoked = true
		}
		return object{"revoked": true}, nil
	}
	f := readFields(x.body, "client_app_id", "refresh_token")
	appID := f.trimmed("client_app_id", isKey)
	token := f.text("refresh_token", func(s string) bool { return strings.HasPrefix(s, refreshPrefix) })
	if f.failed() {
		return nil, f.err()
	}
	if s := h.tokens[token]; s != nil && s.app == appID {
		s.revoked = true
	}
	return object{"revoked": true}, nil
}

func (h *Hub) sessionsOf(account string) ([]*session, error) {
	var found []*session
	for _, s := range h.sessions.all {
		if s.account == account {
			found = append(found, s)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("the account %q has never logged in", account)
	}
	return found, nil
}

func (h *Hub) revokeAccount(account string) ([]Session, error) {
	sessions, err := h.sessionsOf(account)
	for _, s := range sessions {
		s.revoked = true
	}
	return mapped(sessions, h.sessionView), err
}
