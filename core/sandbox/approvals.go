package sandbox

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

const (
	approvalPending  = "pending"
	approvalApproved = "approved"
	approvalDenied   = "denied"
)

func (h *Hub) openApproval(inv *invocation) {
	inv.approval = &Approval{
		ID: len(h.approvals) + 1, Status: approvalPending,
		Tool: inv.tool, Account: inv.session.account, Arguments: inv.arguments, InvocationID: inv.id,
	}
	h.approvals = append(h.approvals, inv.approval)
	h.pending[inv.approval.ID] = inv.approval
	h.notify()
}

// decide settles one approval, named by its id or its invocation's, or with an empty id all pending ones.
// It dispatches nothing: the agent must resume the call.
func (h *Hub) decide(id string, approve bool) ([]Approval, error) {
	verdict := approvalDenied
	if approve {
		verdict = approvalApproved
	}
	decided := []Approval{}
	for _, number := range slices.Sorted(maps.Keys(h.pending)) {
		if a := h.pending[number]; id == "" || a.named(id) {
			a.Status = verdict
			delete(h.pending, number)
			decided = append(decided, *a)
		}
	}
	if id == "" || len(decided) > 0 {
		return decided, nil
	}
	for _, a := range h.approvals {
		if a.named(id) {
			return nil, fmt.Errorf("approval %d was already %s", a.ID, a.Status)
		}
	}
	return nil, fmt.Errorf("no approval has the id or invocation id %q", id)
}

func (a *Approval) named(id string) bool { return id == a.InvocationID || id == strconv.Itoa(a.ID) }
