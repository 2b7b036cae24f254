package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// TaskRequest is what an administrator freezes into a task.
type TaskRequest struct {
	RequestID string       `json:"request_id,omitempty"` // if given, a repeat returns the same task
	Members   []TaskMember `json:"members"`
	Policy    TaskPolicy   `json:"policy"`
}

// TaskMember is one Session's part in a task.
type TaskMember struct {
	SessionID            string   `json:"session_id"`
	ClientAppID          string   `json:"client_app_id"`
	Workspace            string   `json:"workspace"`
	ClientConversationID string   `json:"client_conversation_id"`
	AllowedTools         []string `json:"allowed_tools"`
}

// DefaultMaxConcurrent is for a TaskPolicy that sets no MaxConcurrent.
const DefaultMaxConcurrent = 4

// TaskPolicy is a task's budget.
type TaskPolicy struct {
	MaxWriteCalls *int    `json:"max_write_calls"` // nil: no cap
	MaxConcurrent int     `json:"max_concurrent"`  // default 4
	ExpiresAt     *string `json:"expires_at"`      // nil, or UTC such as 2031-03-04T09:00:00Z
}

// TaskCounters is how much of its budget a task has used.
type TaskCounters struct {
	WriteReserved int `json:"write_reserved"`
	WriteConsumed int `json:"write_consumed"`
	ActivePermits int `json:"active_permits"`
}

// TaskStatus is the part of a task that every member sees.
type TaskStatus struct {
	SchemaVersion        string       `json:"schema_version"`
	TaskID               string       `json:"task_id"`
	State                string       `json:"state"`
	Revision             int          `json:"revision"`
	LedgerSequence       int          `json:"ledger_sequence"`
	ScopeHash            string       `json:"scope_hash"`
	MemberCount          int          `json:"member_count"`
	Policy               TaskPolicy   `json:"policy"`
	Counters             TaskCounters `json:"counters"`
	Metering             string       `json:"metering"`
	IsDispatchPermission bool         `json:"snapshot_is_dispatch_permission"`
}

// Task is the administrator's view of a task.
type Task struct {
	TaskStatus
	Members   []TaskMember `json:"members"`
	CreatedAt string       `json:"created_at"`
	UpdatedAt string       `json:"updated_at"`
}

var isInstant = pattern(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,3})?Z$`)

func normaliseMembers(members []TaskMember) error {
	if len(members) < 1 || len(members) > 64 {
		return invalidTask("a task has 1 to 64 members")
	}
	seen := map[scoped]bool{}
	for i := range members {
		m := &members[i]
		m.SessionID = strings.ToLower(m.SessionID)
		slices.Sort(m.AllowedTools)
		key, tools := scoped{m.SessionID, m.Workspace, m.ClientConversationID}, len(m.AllowedTools)
		switch {
		case !isUUID(m.SessionID) || !isKey(m.ClientAppID) || !isRoute(m.Workspace) || !isID(m.ClientConversationID):
			return invalidTask(fmt.Sprintf("member %d needs a valid session_id, client_app_id, workspace and client_conversation_id", i+1))
		case tools < 1 || tools > 256 || len(slices.Compact(m.AllowedTools)) != tools ||
			slices.ContainsFunc(m.AllowedTools, func(name string) bool { return !isToolName(name) }):
			return invalidTask(fmt.Sprintf("member %d needs 1 to 256 distinct tool names, without wildcards", i+1))
		case seen[key]:
			return invalidTask(fmt.Sprintf("member %d is listed twice", i+1))
		}
		seen[key] = true
	}
	return nil
}

func (p *TaskPolicy) normalise() (expires time.Time, err error) {
	p.MaxConcurrent = cmp.Or(p.MaxConcurrent, DefaultMaxConcurrent)
	switch {
	case p.MaxConcurrent < 1 || p.MaxConcurrent > 10_000:
		return expires, invalidTask("max_concurrent must be between 1 and 10000")
	case p.MaxWriteCalls != nil && (*p.MaxWriteCalls < 0 || *p.MaxWriteCalls > 1_000_000_000):
		return expires, invalidTask("max_write_calls must be between 0 and 1000000000")
	case p.ExpiresAt == nil:
		return expires, nil
	}
	if expires, err = time.Parse(time.RFC3339, *p.ExpiresAt); err != nil || !isInstant(*p.ExpiresAt) {
		return expires, invalidTask("expires_at must be a UTC time such as 2031-03-04T09:00:00Z")
	}
	p.ExpiresAt = new(stamp(expires))
	return expires, nil
}

func (h *Hub) createTask(request TaskRequest) (Task, error) {
	if h.oldCore() {
		return Task{}, refuse(http.StatusNotImplemented, "TASK_UNSUPPORTED", "Core "+CoreOld+" has no tasks")
	}
	if err := normaliseMembers(request.Members); err != nil {
		return Task{}, err
	}
	expires, err := request.Policy.normalise()
	if err != nil {
		return Task{}, err
	}
	id := uuid.NewSHA1(uuid.NameSpaceOID, []byte(cmp.Or(request.RequestID, uuid.NewString()))).String()
	t := &task{request: digest(request), expires: expires, Task: Task{
		Members: request.Members, CreatedAt: stamp(h.now()), UpdatedAt: stamp(h.now()),
		TaskStatus: TaskStatus{
			SchemaVersion: schema("agent-task"), TaskID: id, State: taskActive, Revision: 1, LedgerSequence: 1,
			ScopeHash: digest(request.Members), MemberCount: len(request.Members), Policy: request.Policy, Metering: "write_invocation",
		},
	}}
	switch earlier := h.tasks.get(id); {
	case earlier != nil && earlier.request == t.request:
		return earlier.Task, nil
	case earlier != nil:
		return Task{}, conflict("TASK_CONFLICT", "this request id made another task")
	case !h.validTaskMembers(t.Members):
		return Task{}, scopeBlocked()
	case h.expired(t):
		return Task{}, taskExpired()
	}
	for _, m := range t.Members {
		h.sessions.get(m.SessionID).enrolled = true
	}
	h.tasks.add(id, t)
	return t.Task, nil
}

func (h *Hub) controlTask(id, action string) (Task, error) {
	t := h.tasks.get(strings.ToLower(id))
	next := map[string]string{"pause": taskPaused, "resume": taskActive, "cancel": taskCancelled}[action]
	switch {
	case next == "":
		return Task{}, invalidTask("the action must be pause, resume or cancel")
	case t == nil:
		return Task{}, refuse(http.StatusNotFound, "TASK_NOT_FOUND", fmt.Sprintf("no task has the id %q", id))
	case t.State == taskCancelled:
		return Task{}, cancelledTask()
	case next != taskActive:
	case h.revalidate(t) != nil:
		return Task{}, scopeBlocked()
	case t.State != taskPaused:
		return Task{}, conflict("TASK_CONTROL_CONFLICT", "only a paused task can be resumed; this one is "+t.State)
	case h.expired(t):
		return Task{}, taskExpired()
	}
	h.moveTask(t, next)
	return t.Task, nil
}
