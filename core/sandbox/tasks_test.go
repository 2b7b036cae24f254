package sandbox_test

import (
	"testing"
	"time"

	"bailinghub/core/sandbox"
)

// enroll creates a task for the agents and returns it with a turn that is bound to it.
func (l *harness) enroll(policy sandbox.TaskPolicy, agents ...*agent) (string, object) {
	request := sandbox.TaskRequest{Policy: policy}
	for _, a := range agents {
		request.Members = append(request.Members, sandbox.TaskMember{
			SessionID: a.session, ClientAppID: a.app, Workspace: a.route, ClientConversationID: "c1",
			AllowedTools: []string{"order_refund", "order_note_add", "search"},
		})
	}
	task := must(l.CreateTask(l.Context(), request))
	binding := object{"schema_version": "bailing.agent-task-binding.v1", "task_id": task.TaskID, "scope_hash": task.ScopeHash}
	return task.TaskID, with(turn("bound"), "task_binding", binding)
}

func (a *agent) snapshot(id string) answer {
	return a.get("/tasks/" + id + "?workspace=orders&client_conversation_id=c1")
}

func TestEnrollmentAndBinding(t *testing.T) {
	a, required := newHarness(t, sandbox.Options{}).shopper(), "error=TASK_REQUIRED"
	a.note(1).want(200, executed)
	a.get("/task-control/capabilities").want(200, "mode=optional")
	id, bound := a.enroll(sandbox.TaskPolicy{}, a)
	a.get("/task-control/capabilities").want(200, "mode=required")
	a.startTurn(turn("t1")).want(409, required)
	a.receipt(1).want(409, required)
	a.post("~/capabilities/search", object{"query": "x"}).want(409, required)
	a.snapshot(id).want(200, "member.allowed_tools.0=order_note_add", "members=<nil>", "policy.max_write_calls=<nil>")
	a.snapshot(someUUID).want(409, "error=TASK_MEMBER_MISMATCH")
	a.get("/tasks/"+id).want(400, "error=TASK_INVALID_INPUT")

	binding := bound["task_binding"].(object)
	a.startTurn(with(bound, "task_binding", with(binding, "schema_version", "v2"))).want(501, "error=TASK_UNSUPPORTED")
	a.startTurn(with(bound, "task_binding", with(binding, "scope_hash", hexID(0)))).want(409, "error=TASK_BINDING_CONFLICT")
	a.startTurn(with(bound, "client_conversation_id", "c2")).want(409, "error=TASK_MEMBER_MISMATCH")
	a.startTurn(bound).want(200, "task_binding.task_id="+id)
	a.refund(2).want(200, "state=awaiting_approval")
	a.invoke(3, "order_get", object{"order_id": "A-1001"}).want(409, "error=TASK_TOOL_NOT_ALLOWED")
	a.complete(completion()).want(200)
	for _, got := range []answer{a.startTurn(bound), a.note(4), a.resume(3)} {
		got.want(409, "error=TASK_RUN_INACTIVE")
	}
	must(a.Decide(t.Context(), "", true))
	a.resume(2).want(200, executed)
}

func TestBudget(t *testing.T) {
	a := newHarness(t, sandbox.Options{}).login("alice")
	id, bound := a.enroll(sandbox.TaskPolicy{MaxWriteCalls: new(2), MaxConcurrent: 1}, a)
	a.startTurn(bound).want(200)
	a.note(1).want(200, executed)
	a.note(1).want(200, executed)
	a.refund(2).want(200)
	a.snapshot(id).want(200, "counters=map[active_permits:0 write_consumed:1 write_reserved:1]")
	a.note(3).want(409, "error=TASK_WRITE_BUDGET_EXHAUSTED")
	a.receipt(3).want(200, "result.state=in_progress", "result.auto_retry_allowed=false", "dispatch_state=not_dispatched", "journal_state=absent")
	must(a.Decide(t.Context(), "", false))
	a.resume(2).want(200, "state=denied")
	a.resume(2).want(200, "state=denied")

	a.fault(sandbox.Fault{Kind: "reconcile"})
	a.resume(3).want(200, "state=reconciliation_required")
	a.snapshot(id).want(200, "counters=map[active_permits:1 write_consumed:1 write_reserved:1]")
	a.invoke(4, "search", object{"query": "mug"}).want(409, "error=TASK_CONCURRENCY_EXHAUSTED")
}

func TestGate(t *testing.T) {
	l := newHarness(t, sandbox.Options{Now: func() time.Time { return time.Date(2031, 3, 4, 9, 0, 0, 0, time.UTC) }})
	a, bob := l.login("alice"), l.loginTo("warehouse", "stock", "bob")
	id, bound := l.enroll(sandbox.TaskPolicy{ExpiresAt: new("2031-03-04T09:01:00Z")}, a, bob)
	control := func(action string) error {
		_, err := l.ControlTask(t.Context(), id, action)
		return err
	}
	a.startTurn(bound).want(200)
	wantError(t, control("resume"), "TASK_CONTROL_CONFLICT")

	l.set(sandbox.Settings{Apps: map[string]bool{"warehouse": false}})
	a.snapshot(id).want(409, "error=TASK_SCOPE_BLOCKED")
	l.set(sandbox.Settings{Apps: map[string]bool{"warehouse": true}})
	a.snapshot(id).want(200, "state=blocked", "revision=2", "policy.expires_at=2031-03-04T09:01:00.000Z")
	must(0, control("pause"))
	a.note(1).want(409, "error=TASK_PAUSED")
	must(0, control("resume"))
	a.resume(1).want(200, executed)

	l.set(sandbox.Settings{AdvanceSeconds: 60})
	a.note(2).want(409, "error=TASK_EXPIRED")
	must(0, control("cancel"))
	a.startTurn(bound).want(409, "error=TASK_CANCELLED")
	a.receipt(1).want(200, "result.state=executed")
	wantError(t, control("pause"), "TASK_CANCELLED")
}
