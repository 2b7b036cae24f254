package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
)

const (
	maxActiveTools = 12
	permission     = "readwrite"
)

// The modes of a workspace, for Settings.Workspaces.
const (
	modeEnabled    = "enabled"
	modeDisabled   = "disabled"
	modeToolsOff   = "tools-off"
	modeRuntimeOff = "runtime-off"
)

// need is the parts of a workspace that a call uses.
type need int

const (
	needTools need = 1 << iota
	needRuntime
)

type workspace struct {
	WorkspaceSpec
	documents []*document
	singled   map[string]bool     // accounts that some tool entry names
	catalogs  map[string]*catalog // by such an account; "" for everyone else
}

func newWorkspace(route string) *workspace {
	return &workspace{
		WorkspaceSpec: WorkspaceSpec{Route: route, Name: route, ActiveLimit: 8, MaxToolCalls: 5, PerMessageChars: 2000, UploadMaxBytes: maxArtifactBytes},
		singled:       map[string]bool{},
		catalogs:      map[string]*catalog{},
	}
}

func (w *workspace) overlay(top WorkspaceSpec) {
	w.Name = cmp.Or(top.Name, w.Name)
	w.Description = cmp.Or(top.Description, w.Description)
	w.Instructions = cmp.Or(top.Instructions, w.Instructions)
	w.ActiveLimit = cmp.Or(top.ActiveLimit, w.ActiveLimit)
	w.MaxToolCalls = cmp.Or(top.MaxToolCalls, w.MaxToolCalls)
	w.PerMessageChars = cmp.Or(top.PerMessageChars, w.PerMessageChars)
	w.UploadMaxBytes = cmp.Or(top.UploadMaxBytes, w.UploadMaxBytes)
	w.Forward = cmp.Or(top.Forward, w.Forward)
	if top.UploadTypes != nil {
		w.UploadTypes = top.UploadTypes
	}
	if top.System != nil {
		w.System = top.System
	}
	if top.Documents != nil {
		w.documents = mapped(top.Documents, newDocument)
	}
	w.Tools = append(w.Tools, top.Tools...)
	for _, t := range top.Tools {
		for _, account := range t.Accounts {
			w.singled[account] = true
		}
	}
}

// openWorkspace is the Hub's route check, in its order.
func (h *Hub) openWorkspace(s *session, route string, needs need) (*workspace, error) {
	w, client, mode := h.world.workspaces[route], h.world.apps[s.app], h.switches.workspaces[route]
	switch {
	case !isRoute(route):
		return nil, refuse(http.StatusBadRequest, "invalid_route", "a concrete route is required")
	case client == nil || !client.allows(route) || !slices.Contains(s.routes, route):
		return nil, refuse(http.StatusForbidden, "route_not_allowed", "this session may not use the route")
	case mode == modeDisabled:
		return nil, refuse(http.StatusNotFound, "route_unavailable", "the route is switched off")
	case mode == modeToolsOff && needs&needTools != 0:
		return nil, refuse(http.StatusForbidden, "agent_direct_disabled", "tools are switched off for the route")
	case mode == modeRuntimeOff && needs&needRuntime != 0:
		return nil, refuse(http.StatusForbidden, "agent_client_disabled", "the agent runtime is switched off for the route")
	}
	return w, nil
}

// validMember says whether a session may take part in an archive or a task with this app and route.
func (h *Hub) validMember(sessionID, appID, route string) bool {
	s := h.sessions.get(sessionID)
	if s == nil || s.app != appID || !h.alive(s) {
		return false
	}
	_, err := h.openWorkspace(s, route, needTools|needRuntime)
	return err == nil
}

func (w *workspace) profileRevision() string {
	return digest(w.Route, w.Instructions, w.ActiveLimit, w.MaxToolCalls, w.PerMessageChars)
}

func (w *workspace) governance() object {
	return object{
		"planner": "local_agent", "execution": "bailinghub_governed", "authorization": "server_revalidated",
		"knowledge_trust": "reference_only", "tool_results_trust": "untrusted_data", "hidden_reasoning_sync": false,
		"max_tool_calls": w.MaxToolCalls, "permission": permission,
	}
}

func (h *Hub) listWorkspaces(x *exchange) (any, error) {
	items := []object{}
	for _, route := range x.session.routes {
		w, err := h.openWorkspace(x.session, route, needRuntime)
		if err != nil {
			continue
		}
		c := h.catalogOf(w, x.session)
		items = append(items, object{
			"route": route, "name": w.Name, "description": w.Description, "profile": "default", "permission": permission,
			"profile_revision": w.profileRevision(), "capability_revision": h.revisionOf(c),
			"authorized_tool_count": len(c.all), "active_tool_limit": w.ActiveLimit,
		})
	}
	return object{"schema_version": schema("agent-workspaces"), "workspaces": items}, nil
}

func (h *Hub) bootstrap(x *exchange) (any, error) {
	w, err := h.openWorkspace(x.session, x.route, needRuntime)
	if err != nil {
		return nil, err
	}
	c := h.catalogOf(w, x.session)
	var reads, gated int
	for _, t := range c.all {
		if t.Readonly {
			reads++
		}
		if t.ApprovalRequired {
			gated++
		}
	}
	knowledge := object{"enabled": false, "sources": 0}
	if h.hasKnowledge(w) {
		knowledge = object{"enabled": true, "sources": 1, "mode": "chunk", "top_k": maxHints, "max_docs": maxHints, "page_boost": false}
	}
	return object{
		"schema_version": schema("agent-runtime-profile"),
		"workspace":      object{"route": w.Route, "name": w.Name, "description": w.Description},
		"profile": object{
			"revision": w.profileRevision(), "instructions": w.Instructions, "knowledge": knowledge, "governance": w.governance(),
			"memory": object{
				"recent_messages": memoryMessages, "recent_budget_chars": memoryBudget, "per_message_chars": w.PerMessageChars,
				"summary_enabled": false, "summary_max_chars": 1200,
			},
		},
		"capabilities": object{
			"revision": h.revisionOf(c), "authorized_total": len(c.all), "active_limit": w.ActiveLimit,
			"readonly": reads, "writes": len(c.all) - reads, "approval_required": gated,
		},
	}, nil
}

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

func (h *Hub) systemInfo(x *exchange) (any, error) {
	w, err := h.openWorkspace(x.session, x.route, 0)
	if err != nil {
		return nil, err
	}
	info := object{
		"schema_version":  schema("agent-system-info"),
		"binding":         object{"client_app_id": x.session.app, "session_id": x.session.id, "workspace": w.Route},
		"metadata_status": "missing", "revision": nil, "system": nil,
		"tool_status": "not_loaded", "availability": "unknown",
	}
	if !isNull(w.System) {
		info["metadata_status"], info["revision"], info["system"] = "configured", digest(w.System), w.System
	}
	switch h.switches.workspaces[w.Route] {
	case modeRuntimeOff:
		info["availability"], info["unavailable_reason"] = "unavailable", "agent_client_disabled"
	case modeToolsOff:
		info["availability"], info["unavailable_reason"] = "unavailable", "agent_direct_disabled"
	}
	return info, nil
}
