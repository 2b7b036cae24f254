package invocation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/ledger"
)

// Listed is a call as the ledger last knew it, under the host's own ids.
type Listed struct {
	ID           string       `json:"invocation_id"`
	Conversation string       `json:"conversation"`
	Turn         string       `json:"turn"`
	CallID       string       `json:"call_id"`
	Tool         string       `json:"tool"`
	Ref          string       `json:"authorization_ref"`
	State        ledger.State `json:"state"`
	Open         bool         `json:"open"`
	Settled      string       `json:"settled,omitempty"`
	ApprovalID   int64        `json:"approval_id,omitzero"`
	RetryAt      time.Time    `json:"retry_at,omitzero"`
	CreatedAt    time.Time    `json:"created_at"`
}

// Filters are the states that List can select by; "open" spans several.
func Filters() []string {
	return []string{
		"open", string(ledger.Unknown), string(ledger.NotDispatched), string(ledger.AwaitingApproval), string(ledger.InProgress), string(ledger.Executed),
		string(ledger.BusinessRejected), string(ledger.Denied), string(ledger.RejectedBeforeDispatch), string(ledger.ReconciliationRequired),
	}
}

// List reads a conversation's calls, oldest first. An empty filter takes every call.
func List(ctx context.Context, c *conversation.Conversation, filter string) (listed []Listed, err error) {
	state, err := c.Read(ctx)
	if err != nil {
		return nil, err
	}
	if state.Scope.State == conversation.Lost {
		return nil, state.Scope.RequireBusiness()
	}
	load := state.AllCalls
	if filter == "open" {
		load = state.OpenCalls
	}
	calls, err := load()
	for _, call := range calls {
		listed = appendIfWanted(listed, call, filter)
	}
	return listed, err
}

// ListAll reads the whole ledger, by conversation and then oldest first. A record
// that cannot be read never stops the rest.
func ListAll(ctx context.Context, calls ledger.Ledger, filter string) (listed []Listed, unreadable []error) {
	for call, err := range calls.All(ctx) {
		if err != nil {
			unreadable = append(unreadable, err)
		} else {
			listed = appendIfWanted(listed, call, filter)
		}
	}
	slices.SortFunc(listed, func(a, b Listed) int {
		return cmp.Or(cmp.Compare(a.Conversation, b.Conversation), a.CreatedAt.Compare(b.CreatedAt))
	})
	return listed, unreadable
}

func appendIfWanted(listed []Listed, call *ledger.Call, filter string) []Listed {
	if filter != "" && filter != "open" && filter != string(call.State) {
		return listed
	}
	return append(listed, Listed{
		ID: call.ID, Conversation: call.Conversation, Turn: call.Turn, CallID: call.CallID, Tool: call.Tool, Ref: call.Actor.Ref,
		State: call.State, Open: call.Open(), Settled: call.Settled,
		ApprovalID: call.ApprovalID, RetryAt: call.RetryAt, CreatedAt: call.CreatedAt,
	})
}
