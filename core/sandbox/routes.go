package sandbox

import (
	"net/http"
	"strings"
)

// family decides how a request is authenticated and how its errors look.
type family int

const (
	clientAPI family = iota
	authAPI
	runtimeAPI
	extensionAPI
	archiveAPI
)

// internalError is the code of an unexpected fault.
func internalError(f family) string {
	switch f {
	case clientAPI, authAPI:
		return "internal_error"
	case archiveAPI:
		return "conversation_audit_internal_error"
	default:
		return "agent_tool_internal_error"
	}
}

const (
	authRoot    = "/agent-auth/v1"
	agentRoot   = "/agent-api/v1"
	mebibyte    = 1 << 20
	uploadName  = "artifact-upload"
	unknownName = "unknown"
)

type endpoint struct {
	name     string
	method   string
	path     string // may hold one {route} and one other placeholder
	family   family
	handle   func(*exchange) (any, error)
	bodyCap  int
	success  int  // default 200
	pausable bool // refused while the Hub is paused
	recent   bool // unknown to the old Core
}

func (h *Hub) routes() []endpoint {
	const (
		get, post   = http.MethodGet, http.MethodPost
		workspace   = agentRoot + "/workspaces/{route}"
		invocations = agentRoot + "/tool-invocations"
		audits      = agentRoot + "/conversation-audits"
	)
	invokeCap := 2 * mebibyte
	if h.oldCore() {
		invokeCap = 16384
	}
	return []endpoint{
		{name: "authorize", method: post, path: authRoot + "/authorizations", family: authAPI, handle: h.authorize, bodyCap: mebibyte, success: http.StatusCreated},
		{name: "token", method: post, path: authRoot + "/token", family: authAPI, handle: h.token, bodyCap: mebibyte},
		{name: "session", method: get, path: authRoot + "/session", family: authAPI, handle: h.describeSession},
		{name: "revoke", method: post, path: authRoot + "/revoke", family: authAPI, handle: h.revoke, bodyCap: mebibyte},

		{name: "workspaces", method: get, path: agentRoot + "/workspaces", family: runtimeAPI, handle: h.listWorkspaces},
		{name: "bootstrap", method: get, path: workspace + "/bootstrap", family: runtimeAPI, handle: h.bootstrap},
		{name: "system-info", method: get, path: workspace + "/system-info", family: runtimeAPI, handle: h.systemInfo},
		{name: "turn", method: post, path: workspace + "/turns", family: runtimeAPI, handle: h.startTurn, bodyCap: 524288, pausable: true},
		{name: "search", method: post, path: workspace + "/capabilities/search", family: runtimeAPI, handle: h.searchTools, bodyCap: 8192},
		{name: "catalog", method: get, path: agentRoot + "/tools", family: runtimeAPI, handle: h.listTools},
		{name: "detail", method: get, path: agentRoot + "/tools/{tool}", family: runtimeAPI, handle: h.describeTool, recent: true},
		{name: "invoke", method: post, path: invocations, family: runtimeAPI, handle: h.invoke, bodyCap: invokeCap, pausable: true},
		{name: "resume", method: post, path: invocations + "/{hex}/resume", family: runtimeAPI, handle: h.resume, bodyCap: 1024, pausable: true},
		{name: "receipt", method: get, path: invocations + "/{hex}/receipt", family: runtimeAPI, handle: h.receipt, recent: true},
		{name: "receipt-capabilities", method: get, path: invocations + "/inspection-capabilities", family: runtimeAPI, handle: receiptCapabilities, recent: true},
		{name: "complete", method: post, path: agentRoot + "/runs/{uuid}/complete", family: runtimeAPI, handle: h.completeRun, bodyCap: 524288},

		{name: "archive-capabilities", method: get, path: audits + "/capabilities", family: archiveAPI, handle: h.archiveCapabilities},
		{name: "archive-create", method: post, path: audits, family: archiveAPI, handle: h.createArchive, bodyCap: 2 * mebibyte},
		{name: "archive-confirm", method: post, path: audits + "/{uuid}/confirm", family: archiveAPI, handle: h.confirmArchive, bodyCap: 2 * mebibyte},
		{name: "archive-append", method: post, path: audits + "/{uuid}/events", family: archiveAPI, handle: h.appendEvents, bodyCap: 2 * mebibyte},

		{name: "task-capabilities", method: get, path: agentRoot + "/task-control/capabilities", family: runtimeAPI, handle: taskCapabilities, recent: true},
		{name: "task", method: get, path: agentRoot + "/tasks/{uuid}", family: runtimeAPI, handle: h.taskSnapshot, recent: true},

		{name: "knowledge-capabilities", method: get, path: workspace + "/knowledge/capabilities", family: extensionAPI, handle: h.knowledgeCapabilities, recent: true},
		{name: "knowledge-search", method: post, path: workspace + "/knowledge/search", family: extensionAPI, handle: h.searchKnowledge, bodyCap: 16384, recent: true},
		{name: "knowledge-read", method: post, path: workspace + "/knowledge/read", family: extensionAPI, handle: h.readKnowledge, bodyCap: 16384, recent: true},
		{name: uploadName, method: post, path: workspace + "/artifacts/{hex}", family: extensionAPI, handle: h.uploadArtifact, bodyCap: maxArtifactBytes, pausable: true, recent: true},
		{name: "artifact-lookup", method: get, path: workspace + "/artifacts/{hex}", family: extensionAPI, handle: h.lookupArtifact, recent: true},

		{name: "job-submit", method: post, path: "/run", handle: h.submitJob, bodyCap: mebibyte, success: http.StatusAccepted},
		{name: "job-get", method: get, path: "/jobs/{uuid}", handle: h.getJob},
		{name: "health", method: get, path: "/health", handle: h.health},
		{name: "health", method: get, path: "/health/ready", handle: ready},
		{name: "health", method: get, path: "/version", handle: h.version},
	}
}

// resolve sets the exchange's endpoint and path parameters. An unknown path gets an endpoint that refuses.
func (h *Hub) resolve(x *exchange) {
	path, wrongMethod := x.request.URL.EscapedPath(), false
	for _, e := range h.endpoints {
		route, id, ok := matchPath(e.path, path)
		if ok && e.method == x.request.Method {
			x.endpoint, x.route, x.id = e, route, id
			return
		}
		wrongMethod = wrongMethod || ok && e.family == extensionAPI && !h.oldCore()
	}
	answer := notFound()
	x.endpoint = endpoint{name: unknownName, handle: func(*exchange) (any, error) { return nil, answer }}
	switch {
	case wrongMethod:
		x.endpoint.family, answer = extensionAPI, refuse(http.StatusMethodNotAllowed, "method_not_allowed", "")
	case strings.HasPrefix(path, "/agent-api/"):
		x.endpoint.family = runtimeAPI
	case strings.HasPrefix(path, "/agent-auth/"):
		x.endpoint.family = authAPI
	case x.bearer != h.clientToken:
		answer = unauthorized()
	default:
		answer = noSuchJob()
	}
}

func matchPath(template, path string) (route, id string, ok bool) {
	for more := true; more; {
		var want, got string
		var pathHasMore bool
		want, template, more = strings.Cut(template, "/")
		got, path, pathHasMore = strings.Cut(path, "/")
		switch want {
		case "{route}":
			route, ok = got, isKey(got)
		case "{hex}":
			id, ok = got, isHex64(got)
		case "{tool}":
			id, ok = got, isToolName(got)
		case "{uuid}":
			id, ok = strings.ToLower(got), isUUIDLike(got)
		default:
			ok = want == got
		}
		if !ok || more != pathHasMore {
			return "", "", false
		}
	}
	return route, id, true
}
