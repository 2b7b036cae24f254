package invocation

import (
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/hub"
)

// Listed is a call as the journal last knew it, under the host's own ids.
type Listed struct {
	ID           string    `json:"invocation_id"`
	Conversation string    `json:"conversation"`
	Turn         string    `json:"turn"`
	CallID       string    `json:"call_id"`
	Tool         string    `json:"tool"`
	Ref          string    `json:"authorization_ref"`
	State        hub.State `json:"state"`
	Open         bool      `json:"open"`
	Settled      string    `json:"settled,omitempty"`
	ApprovalID   int64     `json:"approval_id,omitzero"`
	RetryAt      time.Time `json:"retry_at,omitzero"`
	CreatedAt    time.Time `json:"created_at"`
}

// Filters are the states that List can select by; "open" spans several.
func Filters() []string {
	return []string{
		"open", string(conversation.Unknown), string(conversation.NotDispatched), string(hub.AwaitingApproval), string(hub.InProgress), string(hub.Executed),
		string(hub.BusinessRejected), string(hub.Denied), string(hub.RejectedBeforeDispatch), string(hub.ReconciliationRequired),
	}
}

// List reads the journal, oldest first. An empty filter takes every call.
func List(c *conversation.Conversation, filter string) (listed []Listed, err error) {
	state, err := c.Read()
	if err != nil || !state.Scope.Business() {
		if err == nil && state.Scope.State == conversation.Lost {
			err = state.Scope.RequireBusiness()
		}
		return nil, err
	}
	load := state.AllCalls
	if filter == "open" {
		load = state.OpenCalls
	}
	calls, err := load()
	for _, call := range calls {
		if filter == "" || filter == "open" || filter == string(call.State) {
			listed = append(listed, Listed{
				ID: call.ID, Conversation: c.ID, Turn: call.Turn, CallID: call.CallID, Tool: call.Tool, Ref: call.Ref,
				State: call.State, Open: call.Open(), Settled: call.Settled,
				ApprovalID: call.ApprovalID, RetryAt: call.RetryAt, CreatedAt: call.CreatedAt,
			})
		}
	}
	return listed, err
}
