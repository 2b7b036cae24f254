package sandbox

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	taskActive    = "active"
	taskPaused    = "paused"
	taskBlocked   = "blocked"
	taskCancelled = "cancelled"
)

type task struct {
	Task
	request string    // digest of the create request
	expires time.Time // zero if never
}

type taskBinding struct {
	SchemaVersion string `json:"schema_version"`
	TaskID        string `json:"task_id"`
	ScopeHash     string `json:"scope_hash"`
}

func invalidTask(message string) error {
	return refuse(http.StatusBadRequest, "TASK_INVALID_INPUT", message)
}

func taskRequired() error {
	return conflict("TASK_REQUIRED", "this session is under task control and needs a task-bound run")
}

func runInactive() error { return conflict("TASK_RUN_INACTIVE", "the task's run is completed") }

func scopeBlocked() error { return conflict("TASK_SCOPE_BLOCKED", "a member of the task is not valid") }

func taskExpired() error { return conflict("TASK_EXPIRED", "the task has expired") }

func cancelledTask() error { return conflict("TASK_CANCELLED", "the task is cancelled") }

func readTaskBinding(value any) (*taskBinding, error) {
	f := readFields(value, "schema_version", "task_id", "scope_hash")
	b := &taskBinding{f.text("schema_version", sized(1, 128)), f.uuid("task_id"), f.text("scope_hash", isHex64)}
	if f.failed() {
		return nil, invalidTask("task_binding needs exactly schema_version, task_id and scope_hash")
	}
	if b.SchemaVersion != schema("agent-task-binding") {
		return nil, refuse(http.StatusNotImplemented, "TASK_UNSUPPORTED", "unknown schema of task_binding")
	}
	return b, nil
}

func taskCapabilities(x *exchange) (any, error) {
	mode := "optional"
	if x.session.enrolled {
		mode = "required"
	}
	return object{
		"schema_version": schema("agent-task-control-capabilities"), "supported": true, "mode": mode,
		"task_schema": schema("agent-task"), "metering": "write_invocation", "same_hub_only": true,
		"controls": []string{"pause", "resume", "cancel"}, "inspect_invocation": true,
	}, nil
}

func (h *Hub) taskSnapshot(x *exchange) (any, error) {
	route, conversation, ok := x.exactQuery("workspace", "client_conversation_id")
	if !ok || !isUUID(x.id) || !isRoute(route) || !isID(conversation) {
		return nil, invalidTask("a task is read by its UUID, with exactly workspace and client_conversation_id")
	}
	t, err := h.checkTaskMembers(x.id, x.session, route, conversation)
	if err != nil {
		return nil, err
	}
	return struct {
		TaskStatus
		Member *TaskMember `json:"member"`
	}{t.TaskStatus, t.member(x.session, route, conversation)}, nil
}

func (t *task) member(s *session, route, conversation string) *TaskMember {
	for i, m := range t.Members {
		if m.SessionID == s.id && m.Workspace == route && m.ClientConversationID == conversation {
			return &t.Members[i]
		}
	}
	return nil
}

// checkTaskMembers finds the caller's task and revalidates everyone in it.
func (h *Hub) checkTaskMembers(id string, s *session, route, conversation string) (*task, error) {
	t := h.tasks.get(strings.ToLower(id))
	if t == nil || t.member(s, route, conversation) == nil {
		return nil, conflict("TASK_MEMBER_MISMATCH", "this session, workspace and conversation are no member of the task")
	}
	if err := h.revalidate(t); err != nil {
		return nil, err
	}
	return t, nil
}

func (h *Hub) validTaskMembers(members []TaskMember) bool {
	return !slices.ContainsFunc(members, func(m TaskMember) bool { return !h.validMember(m.SessionID, m.ClientAppID, m.Workspace) })
}

func (h *Hub) revalidate(t *task) error {
	if h.validTaskMembers(t.Members) {
		return nil
	}
	if t.State != taskCancelled && t.State != taskBlocked {
		h.moveTask(t, taskBlocked)
	}
	return scopeBlocked()
}

func (h *Hub) moveTask(t *task, state string) {
	t.State, t.UpdatedAt = state, stamp(h.now())
	t.Revision++
	t.LedgerSequence++
}

func (h *Hub) expired(t *task) bool { return !t.expires.IsZero() && !h.now().Before(t.expires) }

func (h *Hub) gate(t *task) error {
	switch {
	case t.State == taskCancelled:
		return cancelledTask()
	case t.State == taskBlocked:
		return scopeBlocked()
	case t.State == taskPaused:
		return conflict("TASK_PAUSED", "the task is paused")
	case h.expired(t):
		return taskExpired()
	}
	return nil
}

func (s *session) mayWorkUnbound() error {
	if s.enrolled {
		return taskRequired()
	}
	return nil
}

// taskForTurn returns the task that a turn binds to, or nil for an unbound turn.
func (h *Hub) taskForTurn(s *session, route string, q turnRequest) (*task, error) {
	if q.binding == nil {
		return nil, s.mayWorkUnbound()
	}
	t, err := h.checkTaskMembers(q.binding.TaskID, s, route, q.conversation)
	if err != nil {
		return nil, err
	}
	if t.ScopeHash != q.binding.ScopeHash {
		return nil, conflict("TASK_BINDING_CONFLICT", "scope_hash is not the task's")
	}
	return t, h.gate(t)
}

// taskOfRun checks a call made on a run, which may be nil, and returns the run's task if it has one.
func (h *Hub) taskOfRun(s *session, r *run, mustBeOpen bool) (*task, error) {
	if r == nil || r.task == nil {
		return nil, s.mayWorkUnbound()
	}
	if mustBeOpen && !r.open() {
		return nil, runInactive()
	}
	return h.checkTaskMembers(r.TaskID, s, r.Workspace, r.ClientConversationID)
}

func (h *Hub) reserve(r *run, called *tool) error {
	t := r.task
	if err := h.gate(t); err != nil {
		return err
	}
	limit := t.Policy.MaxWriteCalls
	switch {
	case !r.open():
		return runInactive()
	case !slices.Contains(t.member(r.session, r.Workspace, r.ClientConversationID).AllowedTools, called.Name):
		return conflict("TASK_TOOL_NOT_ALLOWED", "the task does not list this tool")
	case called.Readonly:
	case limit != nil && t.Counters.WriteReserved+t.Counters.WriteConsumed >= *limit:
		return conflict("TASK_WRITE_BUDGET_EXHAUSTED", "the task has no writes left")
	default:
		t.Counters.WriteReserved++
	}
	t.LedgerSequence++
	return nil
}

func (t *task) releaseReservation(called *tool) {
	if !called.Readonly {
		t.Counters.WriteReserved--
	}
	t.LedgerSequence++
}

func (h *Hub) takePermit(t *task) error {
	if err := h.gate(t); err != nil {
		return err
	}
	if t.Counters.ActivePermits >= t.Policy.MaxConcurrent {
		return conflict("TASK_CONCURRENCY_EXHAUSTED", "the task has too many calls in flight")
	}
	t.Counters.ActivePermits++
	t.LedgerSequence++
	return nil
}

// settle books a dispatch. One without an answer keeps its permit and its reservation for good.
func (t *task) settle(called *tool, answered bool) {
	t.LedgerSequence++
	if !answered {
		return
	}
	t.Counters.ActivePermits--
	if !called.Readonly {
		t.Counters.WriteReserved--
		t.Counters.WriteConsumed++
	}
}
