package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// advance takes an unfinished call as far as it can go now. A task's refusal leaves it unfinished.
func (h *Hub) advance(x *exchange, inv *invocation, t *tool) (any, error) {
	outcome, err := h.attempt(x, inv, t)
	if err != nil {
		outcome = inv.unattempted()
	}
	inv.result = outcome
	return outcome, err
}

func (h *Hub) attempt(x *exchange, inv *invocation, t *tool) (result, error) {
	var bound *task
	r := h.runs.get(inv.runID)
	if r != nil {
		bound = r.task
	}
	if a := inv.approval; a != nil && a.Status == approvalPending {
		return inv.awaiting(), nil
	} else if a != nil && a.Status == approvalDenied {
		if bound != nil {
			bound.releaseReservation(t)
		}
		return inv.outcome(stateDenied, "The approver refused this call."), nil
	}
	if !inv.lockEnds.IsZero() && (!h.oldCore() || inv.journal != "absent" || inv.approval != nil) {
		// An old Core runs again what it does not journal.
		return inv.uncertain(), nil
	}
	if problem := checkValue(t.InputSchema, inv.arguments, "", 0); problem != "" {
		return inv.outcome(stateNotSent, cut(printable("The arguments are invalid: "+problem), 8192)), nil
	}
	if limited, hit := h.limitTool(x, inv, t); hit {
		return limited, nil
	}
	if bound != nil && !inv.reserved {
		if err := h.reserve(r, t); err != nil {
			return result{}, err
		}
		inv.reserved = true
	}
	if t.ApprovalRequired && inv.approval == nil {
		h.openApproval(inv)
		return inv.awaiting(), nil
	}
	if bound == nil {
		return h.dispatch(x, inv, t, !t.Readonly && !t.Idempotent), nil
	}
	if err := h.takePermit(bound); err != nil {
		return result{}, err
	}
	outcome := h.dispatch(x, inv, t, true)
	bound.settle(t, outcome.BusinessStatus != 0)
	return outcome, nil
}

func (inv *invocation) awaiting() result {
	r := inv.outcome(stateAwaiting, fmt.Sprintf("This call waits for approval %d. Resume it after the decision.", inv.approval.ID))
	r.ApprovalID = inv.approval.ID
	return r
}

func (c call) uncertain() result {
	return c.outcome(stateUnknown, "The request was sent and its outcome is unknown. A person must check the business system.")
}

func (h *Hub) limitTool(x *exchange, inv *invocation, t *tool) (result, bool) {
	limit, source, waitMS := cmp.Or(t.spec.RateLimit, &RateLimit{Count: 1, WindowSec: 1}), "declaration", 0
	if f := h.takeFault(x, atRateLimit); f != nil {
		source, waitMS = "tool_override", cmp.Or(f.RetryAfterMS, 1000)
	} else if t.spec.RateLimit != nil {
		if wait, ok := h.admit("tool "+inv.route+" "+t.Name, limit.Count, time.Duration(limit.WindowSec)*time.Second); !ok {
			waitMS = max(1, int((wait + time.Millisecond - 1).Milliseconds()))
		}
	}
	r := inv.retryable(stateNotSent, "The tool is over its rate limit. Retry the same invocation later.")
	if !h.oldCore() {
		r.RetryAfterMS = waitMS
		r.RateLimit = object{"level": "tool", "count": limit.Count, "window_sec": limit.WindowSec, "scope": "tool_provider_shared", "source": source}
	}
	return r, waitMS > 0
}

// crashedLockLifetime is how long a Hub that died still holds a call.
const crashedLockLifetime = 15 * time.Minute

// dispatch calls the business system, once.
func (h *Hub) dispatch(x *exchange, inv *invocation, t *tool, journaled bool) result {
	inv.dispatched = true
	progress := func(state string) {
		if journaled {
			inv.journal = state
		}
	}
	kind := ""
	if f := h.takeFault(x, atDispatch); f != nil {
		kind = f.Kind
	}
	progress("dispatching")
	inv.result = inv.unattempted()
	if kind == "hold-dispatch" {
		inv.locked = true
		h.hold(x, nil)
		inv.locked = false
	}
	answer := businessAnswer{status: http.StatusInternalServerError, body: `{"error":"internal_error"}`}
	if kind != "business-500" {
		answer = h.callBusiness(inv, t)
	}
	if answer.succeeded() && !t.Readonly {
		h.effects = append(h.effects, Effect{Tool: t.Name, Account: inv.session.account, Arguments: inv.arguments, InvocationID: inv.id})
	}
	switch {
	case kind == "crash":
		x.crashed, inv.lockEnds = true, h.now().Add(crashedLockLifetime)
		return inv.unattempted()
	case kind == "reconcile" || answer.lost:
		progress("uncertain")
		return inv.uncertain()
	}
	progress("completed")
	r := inv.outcome(stateExecuted, businessText(h.cutResult(answer.body, 8192)))
	if !answer.succeeded() {
		r = inv.outcome(stateRejected, fmt.Sprintf("HTTP %d：%s", answer.status, trim(h.cutResult(errorText(answer.body), 2048))))
	}
	r.BusinessStatus = answer.status
	return r
}

// cutResult counts UTF-8 bytes, where an old Core counts UTF-16 units.
func (h *Hub) cutResult(body string, limit int) string {
	if h.oldCore() {
		return cut(body, limit)
	}
	return cutBytes(body, limit)
}

func businessText(body string) string {
	return cmp.Or(trim(printable(body)), "(The business system answered with an empty body.)")
}

func errorText(body string) string {
	if strings.HasPrefix(http.DetectContentType([]byte(body)), "text/html") {
		return "(The business system answered with an HTML page.)"
	}
	return businessText(body)
}

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if forbiddenInText(r) {
			return ' '
		}
		return r
	}, s)
}
