package hub

import (
	"context"
	"net/url"

	"bailinghub/core/fault"
)

// TaskBinding ties a run to an administrator's task.
type TaskBinding struct {
	Schema    string `json:"schema_version"`
	TaskID    string `json:"task_id"`
	ScopeHash string `json:"scope_hash"`
}

// Equal compares two bindings, either of which may be absent.
func (b *TaskBinding) Equal(other *TaskBinding) bool {
	return b == other || b != nil && other != nil && *b == *other
}

// TaskControl says whether the Hub has tasks, and whether this Session is
// enrolled, which is for good.
type TaskControl struct {
	Schema    string `json:"schema_version"`
	Supported bool   `json:"supported"`
	Mode      string `json:"mode"`
}

func (t TaskControl) valid() bool {
	return t.Schema == "bailing.agent-task-control-capabilities.v1" && (t.Mode == "optional" || t.Enrolled())
}

// Enrolled reports that the Session may only work under a task.
func (t TaskControl) Enrolled() bool { return t.Mode == "required" }

// TaskControl negotiates. An older Hub gives the zero value.
func (c *Client) TaskControl(ctx context.Context) (TaskControl, error) {
	control, err := fetch[TaskControl](ctx, c, "capability list", call{path: agentAPI + "/task-control/capabilities"})
	return control, unlessUnsupported(err)
}

// TaskPolicy is a task's fixed limits. Nil means no limit.
type TaskPolicy struct {
	MaxWrites     *int64  `json:"max_write_calls"`
	MaxConcurrent int64   `json:"max_concurrent"`
	ExpiresAt     *string `json:"expires_at"`
}

// TaskCounters is how much of the policy is in use.
type TaskCounters struct {
	Reserved int64 `json:"write_reserved"`
	Consumed int64 `json:"write_consumed"`
	Permits  int64 `json:"active_permits"`
}

// TaskMember is one Session's part in a task.
type TaskMember struct {
	SessionID      string   `json:"session_id"`
	App            string   `json:"client_app_id"`
	Workspace      string   `json:"workspace"`
	ConversationID string   `json:"client_conversation_id"`
	AllowedTools   []string `json:"allowed_tools,omitempty"`
}

// Task is one member's snapshot of a task. It is no permission to dispatch.
type Task struct {
	Schema      string       `json:"schema_version"`
	ID          string       `json:"task_id"`
	State       string       `json:"state"`
	Revision    int64        `json:"revision"`
	Ledger      int64        `json:"ledger_sequence"`
	ScopeHash   string       `json:"scope_hash"`
	MemberCount int          `json:"member_count"`
	Policy      TaskPolicy   `json:"policy"`
	Counters    TaskCounters `json:"counters"`
	Member      TaskMember   `json:"member"`
}

func (t Task) valid() bool { return t.Schema == "bailing.agent-task.v1" && IsDigest(t.ScopeHash) }

// Binding is what a run of this task sends.
func (t Task) Binding() *TaskBinding {
	return &TaskBinding{"bailing.agent-task-binding.v1", t.ID, t.ScopeHash}
}

// Task reads this Session's snapshot of a task.
func (c *Client) Task(ctx context.Context, id, conversationID string) (Task, error) {
	query := url.Values{"workspace": {c.Workspace}, "client_conversation_id": {conversationID}}
	t, err := fetch[Task](ctx, c, "task snapshot", call{path: agentAPI + "/tasks/" + id + "?" + query.Encode()})
	switch m, used := t.Member, t.Counters; {
	case fault.Is(err, fault.HubUnsupported):
		return Task{}, fault.TaskUnsupported.New("this Hub has no task control")
	case err != nil:
		return Task{}, err
	case t.ID != id || m.SessionID != c.SessionID || m.App != c.App || m.Workspace != c.Workspace || m.ConversationID != conversationID:
		return Task{}, fault.TaskMismatch.New("the Hub described another task or member than the one asked for")
	case t.Policy.MaxWrites != nil && used.Reserved+used.Consumed > *t.Policy.MaxWrites,
		used.Permits > t.Policy.MaxConcurrent, t.Ledger < t.Revision:
		return Task{}, fault.TaskRecordInvalid.New("the task's counters contradict its policy")
	}
	return t, nil
}
