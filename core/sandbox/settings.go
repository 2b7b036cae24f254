package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"
)

// Settings changes the Hub while it runs. What is left out stays; if any part is invalid, nothing changes.
type Settings struct {
	Paused         *bool `json:"paused,omitempty"`
	ExpireTokens   bool  `json:"expire_tokens,omitempty"`   // ends every access token now
	AdvanceSeconds int   `json:"advance_seconds,omitempty"` // moves the Hub's clock forward

	// Apps switches apps on or off, by id.
	Apps map[string]bool `json:"apps,omitempty"`
	// Workspaces sets routes to enabled, disabled, tools-off or runtime-off.
	Workspaces map[string]string `json:"workspaces,omitempty"`
	// Displays renames the Sessions of accounts, unchecked. Null removes the name, an object is
	// served as the whole subject_display, and any other value as its name.
	Displays map[string]json.RawMessage `json:"displays,omitempty"`
	// Systems replaces the descriptions of routes, unchecked. Null removes one.
	Systems map[string]json.RawMessage `json:"systems,omitempty"`

	Archive      *bool  `json:"archive,omitempty"`       // off: every archive call is 404
	CrossBinding *bool  `json:"cross_binding,omitempty"` // archives across systems
	Knowledge    string `json:"knowledge,omitempty"`     // enabled, disabled or unavailable
	Artifacts    *bool  `json:"artifacts,omitempty"`

	// Tools replaces the tools file, and with it any earlier Systems. {} brings back the plain demo or catalogs.
	Tools json.RawMessage `json:"tools,omitempty"`
	// BumpRevision moves every capability revision and changes no declaration.
	BumpRevision bool `json:"bump_revision,omitempty"`

	// ClientRateLimit is each app's invocations and job submissions per minute. 0, the default, is no limit.
	ClientRateLimit *int `json:"client_rate_limit,omitempty"`
	// LimitAuthorizations turns on the real Hub's limit of ten logins per app and minute.
	LimitAuthorizations *bool `json:"limit_authorizations,omitempty"`

	// Backup saves the Hub's runs, invocations, approvals and archives, and Restore goes back to the
	// last backup. Logins, tasks, jobs, uploads, business effects and the request log stay as they are.
	Backup  bool `json:"backup,omitempty"`
	Restore bool `json:"restore,omitempty"`

	ClearRequests bool `json:"clear_requests,omitempty"`
}

// Clock is the Hub's time.
type Clock struct {
	Now string `json:"now"`
}

type switches struct {
	paused, archive, crossBinding, artifacts bool
	limitAuthorizations                      bool
	knowledge                                string
	disabledApps                             map[string]bool
	workspaces                               map[string]string
	clockOffset                              time.Duration
	revisionBumps, clientRateLimit           int
}

func defaultSwitches() switches {
	return switches{
		archive: true, crossBinding: true, artifacts: true, knowledge: knowledgeEnabled,
		disabledApps: map[string]bool{}, workspaces: map[string]string{},
	}
}

func (h *Hub) checkSettings(s Settings, w *world) error {
	const decade = 10 * 365 * 24 * 3600
	switch {
	case s.AdvanceSeconds < 0 || s.AdvanceSeconds > decade:
		return errors.New("the clock only moves forward, and by at most ten years")
	case s.Restore && h.backup == nil:
		return errors.New("there is no backup to restore")
	case s.ClientRateLimit != nil && *s.ClientRateLimit < 0:
		return errors.New("client_rate_limit cannot be negative")
	case !oneOf("", knowledgeEnabled, knowledgeDisabled, knowledgeUnavailable)(s.Knowledge):
		return errors.New("knowledge must be enabled, disabled or unavailable")
	}
	for route, mode := range s.Workspaces {
		if !oneOf(modeEnabled, modeDisabled, modeToolsOff, modeRuntimeOff)(mode) {
			return fmt.Errorf("the workspace %q must be enabled, disabled, tools-off or runtime-off", route)
		}
	}
	for account := range s.Displays {
		if _, err := h.sessionsOf(account); err != nil {
			return err
		}
	}
	return cmp.Or(allKnown("app", s.Apps, w.apps), allKnown("workspace", s.Workspaces, w.workspaces), allKnown("workspace", s.Systems, w.workspaces))
}

func allKnown[V, W any](noun string, named map[string]V, known map[string]W) error {
	for name := range named {
		if _, ok := known[name]; !ok {
			return fmt.Errorf("there is no %s %q", noun, name)
		}
	}
	return nil
}

func setIfGiven[T any](target, value *T) {
	if value != nil {
		*target = *value
	}
}

func (h *Hub) apply(s Settings) (_ Clock, err error) {
	w := h.world
	if s.Tools != nil {
		if w, err = loadWorld(h.options.Catalogs, s.Tools); err != nil {
			return Clock{}, err
		}
	}
	if err := h.checkSettings(s, w); err != nil {
		return Clock{}, err
	}
	h.world = w
	h.switches.apply(s)
	for route, description := range s.Systems {
		w.workspaces[route].System = description
	}
	for _, session := range h.sessions.all {
		if s.ExpireTokens {
			session.accessEnds = h.now()
		}
		if value, renamed := s.Displays[session.account]; renamed {
			session.display = subjectDisplay(value)
		}
	}
	if s.Restore {
		h.backup.restore()
	}
	if s.Backup {
		h.backup = h.takeBackup()
	}
	if s.ClearRequests {
		h.log = requestLog{}
	}
	return Clock{stamp(h.now())}, nil
}

func (w *switches) apply(s Settings) {
	setIfGiven(&w.paused, s.Paused)
	setIfGiven(&w.archive, s.Archive)
	setIfGiven(&w.crossBinding, s.CrossBinding)
	setIfGiven(&w.artifacts, s.Artifacts)
	setIfGiven(&w.clientRateLimit, s.ClientRateLimit)
	setIfGiven(&w.limitAuthorizations, s.LimitAuthorizations)
	w.knowledge = cmp.Or(s.Knowledge, w.knowledge)
	w.clockOffset += time.Duration(s.AdvanceSeconds) * time.Second
	maps.Copy(w.workspaces, s.Workspaces)
	for id, enabled := range s.Apps {
		w.disabledApps[id] = !enabled
	}
	if s.BumpRevision {
		w.revisionBumps++
	}
}

func subjectDisplay(value json.RawMessage) any {
	switch {
	case isNull(value):
		return nil
	case bytes.HasPrefix(value, []byte("{")):
		return value
	}
	return object{"name": value}
}
