package sandbox

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/google/uuid"
)

type run struct {
	Run
	session     *session
	thread      *thread
	task        *task
	request     string // digest of the turn request
	reply       object
	completed   string // digest of the completion request
	completedAt string
	linked      bool // to an archive
}

func (r *run) open() bool { return r.completed == "" }

func (r *run) belongsTo(s *session, route string) bool { return r.session == s && r.Workspace == route }

type turnRequest struct {
	conversation, turn, message, input string
	page                               object
	renderers                          []string
	onDemand                           bool
	binding                            *taskBinding
	digest                             string
}

func (h *Hub) readTurn(body any) (turnRequest, error) {
	allowed := []string{"client_conversation_id", "client_turn_id", "user_message_id", "user_input", "page_context", "renderers"}
	if !h.oldCore() {
		allowed = append(allowed, "task_binding", "knowledge_delivery")
	}
	f := readFields(body, allowed...)
	q := turnRequest{
		conversation: f.trimmed("client_conversation_id", isID),
		turn:         f.trimmed("client_turn_id", isID),
		message:      f.trimmed("user_message_id", isID),
		input:        f.text("user_input", filledText(64000)),
		onDemand:     f.optionalText("knowledge_delivery", oneOf("on_demand")) != "",
		page:         object{},
		renderers:    []string{},
	}
	if f.has("page_context") {
		q.page = f.object("page_context")
	}
	if f.has("renderers") {
		q.renderers = f.set("renderers", 0, 20, trim, func(s string) bool { return isID(s) && len(s) <= 64 })
	}
	if f.failed() {
		return q, f.err()
	}
	page := canonical(q.page)
	if len(page) > 16384 {
		return q, refuse(http.StatusRequestEntityTooLarge, "page_context_too_large", "page_context is over 16384 bytes")
	}
	var err error
	if f.has("task_binding") {
		q.binding, err = readTaskBinding(f.values["task_binding"])
	}
	q.digest = digest(q.conversation, q.turn, q.message, q.input, page, q.renderers, q.onDemand, q.binding, f.has("page_context"), f.has("renderers"))
	return q, err
}

func (h *Hub) startTurn(x *exchange) (any, error) {
	s := x.session
	q, err := h.readTurn(x.body)
	if err != nil {
		return nil, err
	}
	bound, err := h.taskForTurn(s, x.route, q)
	if err != nil {
		return nil, err
	}
	w, err := h.openWorkspace(s, x.route, needRuntime)
	if err != nil {
		return nil, err
	}
	turnKey, messageKey := scoped{s.id, w.Route, q.conversation + " " + q.turn}, scoped{s.id, w.Route, "user " + q.message}
	switch earlier := h.turns[turnKey]; {
	case earlier == nil && h.messages[messageKey] == nil:
	case earlier == nil || earlier.request != q.digest:
		return nil, conflict("turn_conflict", "the turn or message id was used for another request")
	case earlier.task != nil && !earlier.open():
		return nil, runInactive()
	default:
		return earlier.reply, nil
	}

	threadKey := scoped{s.id, w.Route, q.conversation}
	if h.threads[threadKey] == nil {
		h.threads[threadKey] = &thread{id: len(h.threads) + 1}
	}
	if q.onDemand && trim(cut(q.input, 2000)) == "" {
		return nil, invalid("the start of user_input, which is the knowledge query, is blank")
	}
	recent, err := h.recall(h.threads[threadKey], w.PerMessageChars)
	if err != nil {
		return nil, err
	}
	r := &run{session: s, thread: h.threads[threadKey], task: bound, request: q.digest, Run: Run{
		RunID: uuid.NewString(), Account: s.account, App: s.app, Workspace: w.Route,
		ClientConversationID: q.conversation, ClientTurnID: q.turn, UserInput: q.input, Status: "running",
	}}
	r.reply = h.turnContext(w, r, q, recent)
	if bound != nil {
		r.TaskID, r.reply["task_binding"] = bound.TaskID, q.binding
	}
	h.remember(r.thread, "user", q.input)
	h.runs.add(r.RunID, r)
	h.turns[turnKey], h.messages[messageKey] = r, r
	return r.reply, nil
}

func (h *Hub) turnContext(w *workspace, r *run, q turnRequest, recent []object) object {
	context := object{
		"instructions": w.Instructions, "page_context": q.page, "renderers": q.renderers, "governance": w.governance(),
		"memory":      object{"summary": nil, "recent": recent},
		"memory_refs": []object{{"thread_id": r.thread.id, "summary_upto_id": 0, "prior_messages": r.thread.count}},
	}
	h.addKnowledge(context, w, r, q.onDemand)
	c := h.catalogOf(w, r.session)
	return object{
		"schema_version": schema("agent-turn-context"), "run_id": r.RunID, "context": context,
		"profile_revision": w.profileRevision(), "capability_revision": h.revisionOf(c),
		"active_tools": c.rank(q.input, w.ActiveLimit),
	}
}

func runNotFound() error {
	return refuse(http.StatusNotFound, "run_not_found", "this session has no such run on the route")
}

// runForSearch checks the optional run of a tool or knowledge search. Without an id the run is nil.
func (h *Hub) runForSearch(x *exchange, id string) (*run, error) {
	r := h.runs.get(id)
	if id != "" && (r == nil || !r.belongsTo(x.session, x.route)) {
		return nil, runNotFound()
	}
	t, err := h.taskOfRun(x.session, r, true)
	if t != nil {
		err = h.gate(t)
	}
	return r, err
}

func (h *Hub) completeRun(x *exchange) (any, error) {
	if !isUUID(x.id) {
		return nil, notFound()
	}
	f := readFields(x.body, "assistant_message_id", "status", "content", "model", "runtime", "usage")
	messageID, status, content := f.trimmed("assistant_message_id", isID), f.text("status", isEndStatus), f.text("content", filledText(64000))
	model, runtime := f.optionalText("model", textUpTo(191)), f.optionalText("runtime", textUpTo(191))
	var usage object
	if f.has("usage") {
		usage = f.object("usage")
	}
	for key, value := range usage {
		n, ok := asNumber(value)
		usage[key] = n
		f.check("usage."+cut(key, 64), ok && n >= 0 &&
			slices.Contains([]string{"input_tokens", "cached_input_tokens", "output_tokens", "total_tokens", "tool_calls", "cost_usd"}, key))
	}
	if f.failed() {
		return nil, f.err()
	}
	r, request := h.runs.get(x.id), digest(messageID, status, content, model, runtime, usage)
	if r == nil || r.session != x.session || !r.open() && r.completed != request {
		return nil, conflict("run_completion_conflict", "the run is unknown or was completed differently")
	}
	replay := !r.open()
	if !replay {
		messageKey := scoped{r.session.id, r.Workspace, "assistant " + messageID}
		if h.messages[messageKey] != nil {
			return nil, conflict("assistant_message_conflict", "another run has used this message id")
		}
		h.messages[messageKey] = r
		r.completed, r.completedAt = request, stampSeconds(h.now())
		r.Status, r.Content, r.Model, r.Runtime, r.Usage = status, content, model, runtime, usage
		h.remember(r.thread, "assistant", content)
	}
	return object{
		"schema_version": schema("agent-run-completion"), "run_id": r.RunID, "assistant_message_id": messageID,
		"status": status, "idempotent_replay": replay, "completed_at": r.completedAt,
	}, nil
}

// asNumber converts the JSON values that JavaScript's Number takes for a finite number, arrays aside.
func asNumber(value any) (float64, bool) {
	switch value := value.(type) {
	case float64:
		return value, true
	case string:
		n, err := strconv.ParseFloat(cmp.Or(trim(value), "0"), 64)
		return n, err == nil && !math.IsInf(n, 0)
	case bool:
		if value {
			return 1, true
		}
		return 0, true
	}
	return 0, value == nil
}
