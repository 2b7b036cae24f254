package sandbox

import (
	"net/http"
	"time"

	"github.com/google/uuid"
)

// The states of an invocation.
const (
	stateExecuted   = "executed"
	stateRejected   = "business_rejected"
	stateAwaiting   = "awaiting_approval"
	stateDenied     = "denied"
	stateNotSent    = "rejected_before_dispatch"
	stateUnknown    = "reconciliation_required"
	stateInProgress = "in_progress"
)

// call is the request to invoke a tool. Two requests with one id must be equal in all of it.
type call struct {
	id, route, revision, runID, tool string
	argumentsDigest                  string
}

type invocation struct {
	call
	session    *session
	arguments  object
	contract   string // of the tool when the call was recorded
	result     result
	jobID      string
	locked     bool
	lockEnds   time.Time // set if the Hub died while it held the lock
	approval   *Approval
	dispatched bool
	journal    string // the receipt's journal_state
	reserved   bool   // has passed its task's reservation
}

type result struct {
	SchemaVersion  string `json:"schema_version"`
	InvocationID   string `json:"invocation_id"`
	Route          string `json:"route"`
	Tool           string `json:"tool"`
	State          string `json:"state"`
	OK             bool   `json:"ok"`
	AutoRetry      bool   `json:"auto_retry_allowed"`
	Text           string `json:"text"`
	BusinessStatus int    `json:"business_status,omitempty"`
	ApprovalID     int    `json:"approval_id,omitempty"`
	RetryAfterMS   int    `json:"retry_after_ms,omitempty"`
	RateLimit      object `json:"rate_limit,omitempty"`
}

func (c call) outcome(state, text string) result {
	return result{
		SchemaVersion: schema("agent-tool-invocation"), InvocationID: c.id, Route: c.route, Tool: c.tool,
		State: state, OK: state == stateExecuted, Text: text,
	}
}

func (c call) retryable(state, text string) result {
	r := c.outcome(state, text)
	r.AutoRetry = true
	return r
}

func (r result) final() bool {
	return r.State != stateAwaiting && r.State != stateInProgress && !r.AutoRetry
}

func (c call) busy() result {
	return c.retryable(stateInProgress, "Another request is working on this invocation.")
}

func (h *Hub) invoke(x *exchange) (any, error) {
	f := readFields(x.body, "invocation_id", "route", "capability_revision", "agent_run_id", "tool", "arguments")
	c := call{
		id: f.text("invocation_id", isHex64), route: f.text("route", isKey), revision: f.text("capability_revision", isHex64),
		runID: f.uuid("agent_run_id"), tool: f.text("tool", isToolName),
	}
	arguments := f.object("arguments")
	if f.failed() {
		return nil, f.err()
	}
	spelled, limit := canonical(arguments), mebibyte
	if h.oldCore() {
		limit = 4096
	}
	if len(spelled) > limit {
		return nil, h.tooLarge("arguments", "actual_bytes", len(spelled), limit)
	}
	c.argumentsDigest = sha256Hex(spelled)

	if r := h.runs.get(c.runID); r != nil && !r.belongsTo(x.session, c.route) {
		return nil, conflict("agent_run_conflict", "the run belongs to another session or route")
	}
	switch known := h.invocations.get(scoped{owner: x.session.id, name: c.id}); {
	case known == nil:
		return h.begin(x, c, arguments)
	case h.isLocked(known):
		return c.busy(), nil
	case known.call != c:
		return nil, conflict("invocation_conflict", "this invocation id was used for another call")
	default:
		return h.proceed(x, known)
	}
}

func (h *Hub) isLocked(inv *invocation) bool { return inv.locked || h.now().Before(inv.lockEnds) }

func (h *Hub) knownInvocation(x *exchange) (*invocation, error) {
	if inv := h.invocations.get(scoped{owner: x.session.id, name: x.id}); inv != nil {
		return inv, nil
	}
	return nil, refuse(http.StatusNotFound, "invocation_not_found", "this session has no such invocation")
}

func (h *Hub) resume(x *exchange) (any, error) {
	if err := readFields(x.body).err(); err != nil {
		return nil, err
	}
	inv, err := h.knownInvocation(x)
	if err != nil {
		return nil, err
	}
	if h.isLocked(inv) {
		return inv.busy(), nil
	}
	return h.proceed(x, inv)
}

// begin records a new call and makes its first attempt.
func (h *Hub) begin(x *exchange, c call, arguments object) (any, error) {
	if _, err := h.taskOfRun(x.session, h.runs.get(c.runID), true); err != nil {
		return nil, err
	}
	w, err := h.openWorkspace(x.session, c.route, needTools)
	if err != nil {
		return nil, err
	}
	t, err := h.lookup(h.catalogOf(w, x.session), c.revision, c.tool)
	if err != nil {
		return nil, err
	}
	inv := &invocation{
		call: c, session: x.session, arguments: arguments, contract: t.contract,
		result: c.unattempted(), journal: "absent", jobID: uuid.NewString(),
	}
	admitted := h.admitClient(x.session.app)
	if !admitted && h.oldCore() {
		return c.clientLimited(), nil
	}
	h.invocations.add(scoped{owner: x.session.id, name: c.id}, inv)
	if !admitted {
		inv.result = c.clientLimited()
		inv.result.RetryAfterMS = 60000
		return inv.result, nil
	}
	return h.advance(x, inv, t)
}

func (c call) unattempted() result {
	return c.outcome(stateInProgress, "The invocation is recorded and has no result yet.")
}

func (c call) clientLimited() result {
	return c.retryable(stateNotSent, "The app is over its rate limit. Retry the same invocation later.")
}

func (h *Hub) admitClient(appID string) bool {
	if h.switches.clientRateLimit == 0 {
		return true
	}
	_, ok := h.admit("app "+appID, h.switches.clientRateLimit, time.Minute)
	return ok
}

// stillAuthorized repeats, for a recorded call, the checks that let it in.
func (h *Hub) stillAuthorized(inv *invocation) (*tool, error) {
	if _, err := h.taskOfRun(inv.session, h.runs.get(inv.runID), false); err != nil {
		return nil, err
	}
	w, err := h.openWorkspace(inv.session, inv.route, needTools)
	if err != nil {
		return nil, err
	}
	if t := h.catalogOf(w, inv.session).get(inv.tool); t != nil {
		return t, nil
	}
	return nil, capabilityChanged()
}

// proceed answers a resume or a repeated request.
func (h *Hub) proceed(x *exchange, inv *invocation) (any, error) {
	t, err := h.stillAuthorized(inv)
	switch {
	case err != nil:
		return nil, err
	case inv.result.final():
		return inv.result, nil
	case t.contract != inv.contract:
		return nil, capabilityChanged()
	case !h.admitClient(inv.session.app):
		return inv.clientLimited(), nil
	case h.oldCore() && x.endpoint.name == "resume" && inv.approval == nil:
		inv.result = inv.outcome(stateNotSent, "The arguments of this invocation were not kept, so it cannot be resumed.")
		return inv.result, nil
	}
	return h.advance(x, inv, t)
}

func receiptCapabilities(x *exchange) (any, error) {
	return object{
		"schema_version": schema("agent-invocation-inspection-capabilities"),
		"receipt_schema": schema("agent-invocation-receipt"), "read_only": true,
	}, x.refuseQuery()
}

func (h *Hub) receipt(x *exchange) (any, error) {
	if err := x.refuseQuery(); err != nil {
		return nil, err
	}
	inv, err := h.knownInvocation(x)
	if err != nil {
		return nil, err
	}
	if _, err := h.stillAuthorized(inv); err != nil {
		return nil, err
	}
	outcome, source, decision := inv.result, "job", object{"status": "none"}
	if inv.journal != "absent" {
		source = "journal"
	}
	if inv.journal == "dispatching" {
		outcome = inv.uncertain()
	}
	dispatch := "not_dispatched"
	if inv.dispatched {
		dispatch = "attempted"
	}
	if inv.approval != nil {
		decision = object{"status": inv.approval.Status, "approval_id": inv.approval.ID}
	}
	return object{
		"schema_version": schema("agent-invocation-receipt"), "read_only": true, "business_operation_performed": false,
		"invocation_id": inv.id, "agent_run_id": inv.runID, "route": inv.route, "tool": inv.tool,
		"observed_at": stamp(h.now()), "result": outcome, "result_source": source,
		"dispatch_state": dispatch, "approval": decision, "journal_state": inv.journal,
	}, nil
}
