package archive

import (
	"context"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
)

// Status is where a conversation's transcript stands.
type Status struct {
	// State is recovery_gap or storage_error if either holds, else SyncState.
	State string `json:"state"`
	// SyncState is inactive, synced, pending, blocked, unsupported,
	// undeliverable or abandoned.
	SyncState string `json:"sync_state"`
	Events    int    `json:"events"`
	Pending   int    `json:"pending_events"`
	// Coverage is unverified, available_host_history_checked or incomplete.
	Coverage string `json:"coverage"`
	Missing  int    `json:"missing_messages,omitzero"`
	Cause    string `json:"cause,omitempty"`
}

// StatusOf reads the status from the head alone. With a failure to read that,
// it is storage_error.
func StatusOf(g scope.Group, state *conversation.State, failure error) Status {
	if failure != nil {
		return Status{State: "storage_error", SyncState: "blocked", Coverage: "unverified"}
	}
	head := &state.Head
	outbox := head.Outbox
	status := Status{SyncState: "pending", Events: outbox.Events, Pending: outbox.Pending(), Coverage: "unverified", Missing: max(outbox.LateTexts, outbox.Missing)}
	switch blocked := g.Blocked(state); {
	case state.Scope.State == conversation.Lost:
		status.SyncState, status.Cause = "blocked", fault.From(state.Scope.RequireBusiness()).Message
	case !state.Scope.Business():
		status.SyncState = "inactive"
	case status.Pending == 0:
		status.SyncState = "synced"
	case head.Abandoned:
		status.SyncState = "abandoned"
	case blocked != nil:
		status.SyncState, status.Cause = "blocked", fault.From(blocked).Message
	case outbox.Refusal != nil && outbox.Refusal.Unsupported:
		status.SyncState, status.Cause = "unsupported", outbox.Refusal.Cause
	case outbox.Refusal != nil:
		status.SyncState, status.Cause = "undeliverable", outbox.Refusal.Cause
	}
	if status.State = status.SyncState; status.Missing > 0 {
		status.State, status.Coverage = "recovery_gap", "incomplete"
	}
	return status
}

// Check reads the status and, unless history is nil, compares the transcript
// with it. A gap is remembered, and never backfilled.
func Check(ctx context.Context, g scope.Group, history []Message) (Status, error) {
	state, err := g.Read()
	if err != nil || !state.Scope.Business() || state.Head.Pruned {
		return StatusOf(g, state, err), err
	}
	if len(history) == 0 {
		// What is still to be sent must at least be readable.
		for _, err = range state.Events(state.Head.Outbox.Cursor) {
			if err != nil {
				break
			}
		}
		return StatusOf(g, state, err), err
	}
	missing, err := countMissing(state, history)
	if err == nil {
		err = g.Update(ctx, func(tx *conversation.Tx) error {
			tx.RecordMissing(missing)
			state = tx.State
			return nil
		})
	}
	status := StatusOf(g, state, err)
	if err == nil && status.Missing == 0 {
		status.Coverage = "available_host_history_checked"
	}
	return status, err
}

// countMissing compares messages as multisets of role and text.
func countMissing(state *conversation.State, history []Message) (missing int, err error) {
	saved := map[string]int{}
	for event, err := range state.Events(conversation.Cursor{}) {
		if err != nil {
			return 0, err
		}
		saved[event.Digest]++
	}
	for _, message := range history {
		digest := state.Head.MessageDigest(message.Kind, message.Content)
		if saved[digest]--; saved[digest] < 0 {
			missing++
		}
	}
	return missing, nil
}
