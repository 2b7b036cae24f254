package scope

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

// taskCheck asks about the task in the same round as a proof.
type taskCheck struct {
	Group
	members   []conversation.Member
	task      *conversation.Task
	purpose   Purpose
	snapshots []hub.Task
	failures  []error
}

func (g Group) newTaskCheck(state *conversation.State, purpose Purpose) *taskCheck {
	n := len(state.Scope.Members)
	return &taskCheck{
		Group: g, members: state.Scope.Members, task: state.Head.Task, purpose: purpose,
		snapshots: make([]hub.Task, n), failures: make([]error, n),
	}
}

func (c *taskCheck) round(ctx context.Context) []func() {
	switch {
	case c.purpose != ToDeliver && c.task != nil && c.task.Binding != nil:
		return c.readSnapshots(ctx)
	case c.purpose == ToStartRuns && c.task == nil:
		// Otherwise the members that are not enrolled would run unrestricted.
		return ForEach(c.members, func(i int, member conversation.Member) {
			control, err := taskControl(ctx, c.Connections, member.Binding)
			c.failures[i] = err
			if control.Enrolled() {
				c.failures[i] = fault.TaskRequired.New("the authorization %s may only work under a task", member.Ref)
			}
		})
	}
	return nil
}

func (c *taskCheck) readSnapshots(ctx context.Context) []func() {
	return ForEach(c.members, func(i int, member conversation.Member) {
		c.snapshots[i], c.failures[i] = c.Client(member).Task(ctx, c.task.ID, c.HubID())
	})
}

// gate says why the task admits no new work, if it does not. Budget and expiry
// are the Hub's to decide.
func (c *taskCheck) gate() error {
	switch {
	case c.purpose == ToDeliver || c.task == nil:
		return fault.Worst(c.failures...)
	case c.task.Binding == nil:
		return UnverifiedTask()
	}
	task, err := c.agreed()
	if err != nil {
		return err
	}
	switch task.State {
	case "active":
		return nil
	case "paused":
		return fault.TaskPaused.New("the task is paused")
	case "cancelled":
		return fault.TaskCancelled.New("the task is cancelled")
	}
	return fault.TaskScopeBlocked.New("the task is blocked")
}

// UnverifiedTask is the refusal of all business after a bind that did not succeed.
func UnverifiedTask() error {
	return fault.TaskUnverified.New("binding this conversation to a task has not succeeded")
}

// agreed returns the freshest snapshot, if all describe one task of exactly
// this group, and the one that was bound.
func (c *taskCheck) agreed() (*hub.Task, error) {
	if err := fault.Worst(c.failures...); err != nil {
		return nil, err
	}
	freshest := slices.MaxFunc(c.snapshots, func(a, b hub.Task) int { return cmp.Compare(a.Ledger, b.Ledger) })
	want := c.task
	if want.Binding == nil {
		want = conversation.TaskOf(freshest)
	}
	for _, snapshot := range c.snapshots {
		if snapshot.MemberCount != len(c.members) {
			return nil, fault.TaskMismatch.New("the task has %d members, and this conversation %d", snapshot.MemberCount, len(c.members))
		}
		if !sameTask(want, conversation.TaskOf(snapshot)) {
			return nil, fault.TaskBinding.New("the task's members or policy are not the ones that were bound")
		}
	}
	return &freshest, nil
}

func sameTask(a, b *conversation.Task) bool { return reflect.DeepEqual(a, b) }

// TaskView is a conversation's task as a host sees it.
type TaskView struct {
	// State is the task's own, or inactive, unverified or unknown.
	State    string            `json:"state"`
	TaskID   string            `json:"task_id,omitempty"`
	Revision int64             `json:"revision,omitzero"`
	Policy   *hub.TaskPolicy   `json:"policy,omitzero"`
	Counters *hub.TaskCounters `json:"counters,omitzero"`
	// AllowedTools is by authorization ref.
	AllowedTools map[string][]string `json:"allowed_tools,omitempty"`
}

// TaskMembers lists what an administrator needs to create a task for this
// conversation. A draft will do, since binding comes after.
func (g Group) TaskMembers(ctx context.Context) (members []hub.TaskMember, err error) {
	state, err := g.Read(ctx)
	if err == nil {
		err = RequireMembers(state.Scope)
	}
	if err != nil {
		return nil, err
	}
	for _, m := range state.Scope.Members {
		members = append(members, hub.TaskMember{SessionID: m.SessionID, App: m.App, Workspace: m.Workspace, ConversationID: g.HubID()})
	}
	return members, nil
}

// BindTask binds the conversation to a task, once. The attempt is stored
// first, so a failure blocks business rather than leaving it unrestricted.
func (g Group) BindTask(ctx context.Context, id string, confirmed *int64) (TaskView, error) {
	var invalid error
	id = strings.ToLower(id)
	if !hub.IsUUID(id) {
		// An empty id is what a script passes when creating the task failed.
		id, invalid = "", fault.InvalidInput.New("a task id is a UUID").Next(fault.RebindTask)
	}
	var state *conversation.State
	err := g.Update(ctx, func(tx *conversation.Tx) error {
		if err := RequireMembers(tx.Scope); err != nil {
			return err
		}
		if err := Confirm(tx, confirmed); err != nil {
			return err
		}
		state = tx.State
		return tx.BindTask(conversation.Task{ID: id})
	})
	if invalid != nil && fault.ClassOf(err) != fault.Storage {
		err = invalid
	}
	if err != nil {
		return TaskView{}, err
	}
	return g.readTask(ctx, state, true)
}

// ShowTask reads the bound task with every member.
func (g Group) ShowTask(ctx context.Context) (TaskView, error) {
	state, err := g.Read(ctx)
	switch {
	case err != nil:
		return TaskView{}, err
	case state.Scope.State == conversation.Lost:
		return TaskView{}, state.Scope.RequireBusiness()
	case state.Head.Task == nil:
		return TaskView{State: "inactive"}, nil
	}
	return g.readTask(ctx, state, false)
}

func (g Group) readTask(ctx context.Context, state *conversation.State, bind bool) (TaskView, error) {
	view := TaskView{State: "unknown", TaskID: state.Head.Task.ID}
	if state.Head.Task.Binding == nil {
		view.State = "unverified"
		if !bind {
			return view, UnverifiedTask()
		}
	}
	check := g.newTaskCheck(state, ToAct)
	proof, err := g.Prove(ctx, state, ToDeliver, check.readSnapshots(ctx)...)
	if err == nil {
		err = g.ObserveAll(ctx, check.members, check.failures)
	}
	if err != nil {
		return view, err
	}
	task, err := check.agreed()
	if fault.Is(err, fault.TaskScopeBlocked) && state.Head.Task.Binding != nil {
		view.State = "blocked"
	}
	if err == nil && bind {
		err = proof.Admit(ctx, func(tx *conversation.Tx) error {
			return tx.BindTask(*conversation.TaskOf(*task))
		})
	}
	if err != nil {
		return view, err
	}
	view = TaskView{
		State: task.State, TaskID: task.ID, Revision: task.Revision,
		Policy: &task.Policy, Counters: &task.Counters, AllowedTools: map[string][]string{},
	}
	for i, member := range state.Scope.Members {
		view.AllowedTools[member.Ref] = check.snapshots[i].Member.AllowedTools
	}
	return view, nil
}
