package sandbox

import (
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"
	"golang.org/x/text/unicode/norm"
)

// The Client Token belongs to this app and may use this route.
const (
	jobApp    = "shop"
	jobRoute  = "orders"
	jobTarget = "sandbox-agent"
)

// Job is work submitted with the Client Token. It is queued when submitted, running at the first
// read and done at the second. A marker in its input changes that: with "[error]" it ends in error,
// with "[rejected]" it is rejected at once, and with "[stall]" it never ends.
type Job struct {
	JobID     string         `json:"job_id"`
	RequestID string         `json:"request_id"`
	Route     string         `json:"route"`
	Status    string         `json:"status"`
	Input     string         `json:"input"`
	Metadata  map[string]any `json:"metadata"`
	Polls     int            `json:"polls"`
}

type job struct {
	Job
	thread           int
	sessionID, claim string
	created, updated time.Time
}

// jobError is an error of the Client API, which has prose in place of a code.
func jobError(status int, text string) error { return refuse(status, text, "") }

func noSuchJob() error { return jobError(http.StatusNotFound, "not found") }

func (h *Hub) checkClientToken(x *exchange) error {
	if x.bearer != h.clientToken || h.switches.disabledApps[jobApp] {
		return unauthorized()
	}
	return nil
}

// foldRequestID ignores what the Hub's database does: case, accents, width, invisible characters,
// ligatures, and the difference between the two Japanese syllabaries.
func foldRequestID(id string) string {
	plain := strings.Map(func(r rune) rune {
		switch {
		case r >= '\u0300' && r <= '\u036F' || unicode.Is(unicode.Cf, r):
			return -1
		case r >= 'ァ' && r <= 'ヶ':
			return r - 'ァ' + 'ぁ'
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(id))
	return strings.NewReplacer("ß", "ss", "æ", "ae", "ø", "o", "ł", "l").Replace(plain)
}

func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && units(s) <= 2048 && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func readJob(x *exchange) (Job, error) {
	f := readFields(x.body, "request_id", "route", "input", "metadata", "callback_url", "project", "profile")
	filled := func(limit int) func(string) bool {
		return func(s string) bool { return trim(s) != "" && units(s) <= limit }
	}
	j := Job{RequestID: f.text("request_id", filled(128)), Input: f.text("input", filled(100000)), Route: f.text("route", isKey), Metadata: object{}}
	if f.has("metadata") {
		j.Metadata = f.object("metadata")
	}
	f.optionalText("callback_url", isWebURL)
	switch {
	case x.oversized():
		return j, &refusal{status: http.StatusRequestEntityTooLarge, code: "payload too large", extra: object{"max_bytes": mebibyte}}
	case x.malformed:
		return j, &refusal{status: http.StatusInternalServerError, code: "internal_error", extra: object{"request_id": uuid.NewString()}}
	case f.failed():
		return j, jobError(http.StatusBadRequest, *f.problem)
	case stringAt(f.values, "project") != "" || stringAt(f.values, "profile") != "":
		return j, jobError(http.StatusForbidden, "the route decides project and profile")
	case f.has("project") || f.has("profile"):
		return j, jobError(http.StatusBadRequest, "project and profile are not fields of this API")
	case j.Route == "auto":
		return j, &refusal{status: http.StatusBadRequest, code: "no route matches route=auto", extra: object{
			"decision": object{"mode": "auto", "ok": false, "candidates": []any{}, "error": "route_auto_no_match"},
		}}
	case j.Route != jobRoute:
		return j, jobError(http.StatusForbidden, "the client "+jobApp+" may not use the route "+j.Route)
	}
	return j, nil
}

func (h *Hub) submitJob(x *exchange) (any, error) {
	if err := h.checkClientToken(x); err != nil {
		return nil, err
	}
	if h.switches.paused {
		return nil, &refusal{status: http.StatusServiceUnavailable, extra: object{"status": "paused"}}
	}
	submitted, err := readJob(x)
	if err != nil {
		return nil, err
	}
	if h.switches.workspaces[jobRoute] == modeDisabled {
		return nil, jobError(http.StatusBadRequest, "unknown route: "+jobRoute)
	}
	if !h.admitClient(jobApp) {
		return nil, jobError(http.StatusTooManyRequests, "over the rate limit; retry later with the same request_id")
	}
	key := foldRequestID(submitted.RequestID)
	if j := h.jobKeys[key]; j != nil {
		return object{"job_id": j.JobID, "request_id": j.RequestID, "status": j.Status}, nil
	}
	j := &job{Job: submitted, thread: len(h.jobs.all) + 1, sessionID: uuid.NewString(), claim: uuid.NewString(), created: h.now(), updated: h.now()}
	j.JobID, j.Status = uuid.NewString(), "queued"
	if strings.Contains(j.Input, "[rejected]") {
		j.Status = "rejected"
	}
	h.jobs.add(j.JobID, j)
	h.jobKeys[key] = j
	return object{
		"job_id": j.JobID, "request_id": j.RequestID, "status": j.Status,
		"route": j.Route, "target": jobTarget, "session_id": j.sessionID, "continue": false,
	}, nil
}

func (h *Hub) getJob(x *exchange) (any, error) {
	if err := h.checkClientToken(x); err != nil {
		return nil, err
	}
	j := h.jobs.get(x.id)
	if j == nil {
		return nil, noSuchJob()
	}
	j.Polls++
	switch {
	case j.Status == "queued":
		j.Status, j.updated = "running", h.now()
	case j.Status != "running" || strings.Contains(j.Input, "[stall]"):
	case strings.Contains(j.Input, "[error]"):
		j.Status, j.updated = "error", h.now()
	default:
		j.Status, j.updated = "done", h.now()
	}
	return j.view(), nil
}

// view includes what the real Hub sends outside its contract, so that a client is seen to hold it back.
func (j *job) view() object {
	view := object{
		"job_id": j.JobID, "request_id": j.RequestID, "status": j.Status,
		"target": jobTarget, "profile": "default", "project": "", "source": jobApp, "client_app_id": jobApp,
		"thread_id": j.thread, "session_id": j.sessionID, "metadata": j.Metadata, "attempts": 0,
		"input_preview": cut(j.Input, 200),
		"input":         "[Assembled prompt] This task may read and write.\n\n" + j.Input,
		"dispatch":      object{"route_key": j.Route, "route_name": "Orders", "is_continue": false, "target_config": object{}},
		"created_at":    stampSeconds(j.created), "updated_at": stampSeconds(j.updated),
	}
	switch j.Status {
	case "running":
		view["claim_token"], view["executor_id"] = j.claim, "inhub:sandbox"
		view["claimed_at"], view["lease_until"] = stampSeconds(j.updated), stampSeconds(j.updated.Add(20*time.Minute))
	case "done":
		view["result"] = object{"demo": true, "text": "The sandbox agent has handled the request.", "tool_calls": 0}
		view["usage"] = object{"num_turns": 1, "duration_ms": j.updated.Sub(j.created).Milliseconds()}
	case "error":
		view["result"] = object{}
		fallthrough
	default:
		view["error"] = "The input asked for the status " + j.Status + "."
	}
	return view
}
