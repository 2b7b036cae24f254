package conversation

import (
	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

// Task is the write-once task binding. Binding is nil until it is verified.
type Task struct {
	ID      string       `json:"id"`
	Binding *TaskBinding `json:"binding,omitzero"`
	Policy  TaskPolicy   `json:"policy"`
}

// TaskBinding is what every run of the task is started with.
type TaskBinding struct {
	Schema    string `json:"schema_version"`
	TaskID    string `json:"task_id"`
	ScopeHash string `json:"scope_hash"`
}

// TaskPolicy is the task's limits as they were when it was bound.
type TaskPolicy struct {
	MaxWrites     *int64  `json:"max_write_calls"`
	MaxConcurrent int64   `json:"max_concurrent"`
	ExpiresAt     *string `json:"expires_at"`
}

// TaskOf keeps what must never change in a task.
func TaskOf(snapshot hub.Task) *Task {
	return &Task{ID: snapshot.ID, Binding: (*TaskBinding)(snapshot.Binding()), Policy: TaskPolicy(snapshot.Policy)}
}

// BindTask records a task: first unverified, which blocks, and then verified.
func (tx *Tx) BindTask(task Task) error {
	switch bound := tx.Head.Task; {
	case bound != nil && bound.Binding != nil:
		if bound.ID != task.ID {
			return fault.TaskBinding.New("this conversation is bound to another task")
		}
		return nil
	case tx.Head.RanUnbound:
		return fault.TaskBinding.New("this conversation has already run without a task")
	}
	tx.Head.Task, tx.changed = &task, true
	return nil
}

// NoteTaskRequired keeps the need for a task from ending with the login that has it.
func (tx *Tx) NoteTaskRequired() error {
	tx.Head.TaskRequired, tx.changed = true, tx.changed || !tx.Head.TaskRequired
	return nil
}
