package operator

import (
	"context"

	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// CallCount is the result in a Row of ListCalls.
type CallCount struct {
	Count int `json:"invocations"`

	calls []invocation.Listed
}

// ListCalls lists the calls of every conversation that pass the filter, and what
// could not be read. For open calls it visits only conversations with unfinished work.
func (h Home) ListCalls(ctx context.Context, filter string) (calls []invocation.Listed, unreadable []Row[CallCount], err error) {
	rows, err := Sweep(ctx, h, OnlyPending, func(g scope.Group) (CallCount, error) {
		open, err := invocation.List(ctx, g.Conversation, "open")
		return CallCount{len(open), open}, err
	})
	for _, row := range rows {
		calls = append(calls, row.Result.calls...)
		if row.Err != nil {
			unreadable = append(unreadable, row)
		}
	}
	if filter == "open" {
		return calls, unreadable, err
	}
	calls, failures := invocation.ListAll(ctx, ledger.Ledger{Store: h.Connections.Store}, filter)
	for _, failure := range failures {
		unreadable = append(unreadable, Row[CallCount]{Folder: "ledger", Err: failure, Error: fault.ForOperator(failure)})
	}
	return calls, unreadable, fault.Worst(append(failures, err)...)
}
