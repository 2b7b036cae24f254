package archive

import (
	"context"
	"strings"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
	"bailinghub/core/text"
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
func StatusOf(ctx context.Context, g scope.Group, state *conversation.State, failure error) Status {
	if failure != nil {
		return Status{State: "storage_error", SyncState: "blocked", Coverage: "unverified"}
	}
	head := &state.Head
	outbox := head.Outbox
	status := Status{SyncState: "pending", Events: outbox.Cursor.Sequence + outbox.Pending(), Pending: outbox.Pending(), Coverage: "unverified", Missing: outbox.Gap()}
	switch blocked := g.Blocked(ctx, state); {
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
	status.State = status.SyncState
	if status.Missing > 0 {
		status.State, status.Coverage = "recovery_gap", "incomplete"
	}
	return status
}

// Check reads the status and, unless history is nil, compares the transcript
// with it. A gap is remembered until the next comparison, and never backfilled.
func Check(ctx context.Context, g scope.Group, history []Message) (Status, error) {
	state, err := g.Read(ctx)
	if err != nil || !state.Scope.Business() || state.Head.Pruned {
		return StatusOf(ctx, g, state, err), err
	}
	if len(history) == 0 {
		err = Readable(state)
	} else {
		err = g.Update(ctx, func(tx *conversation.Tx) error {
			missing, err := countMissing(tx.State, history)
			state = tx.State
			if err == nil && !state.Head.Pruned {
				tx.RecordMissing(missing)
			}
			return err
		})
	}
	// The head was read, so its counts and a known gap show beside any failure.
	status := StatusOf(ctx, g, state, nil)
	switch {
	case fault.ClassOf(err) == fault.Storage:
		status.State = "storage_error"
	case err == nil && len(history) > 0 && status.Missing == 0 && !state.Head.Pruned:
		status.Coverage = "available_host_history_checked"
	}
	return status, err
}

// Readable checks the events that are still to be sent.
func Readable(state *conversation.State) error {
	for _, err := range state.Transcript(state.Head.Outbox.Cursor) {
		if err != nil {
			return err
		}
	}
	return nil
}

// countMissing compares messages as multisets of role and text.
func countMissing(state *conversation.State, history []Message) (missing int, err error) {
	saved := map[string]int{}
	for event, err := range state.Transcript(conversation.Cursor{}) {
		if err != nil {
			return 0, err
		}
		saved[event.Digest]++
	}
	take := func(kind, content string) bool {
		digest := state.Head.MessageDigest(kind, content)
		found := saved[digest] > 0
		if found {
			saved[digest]--
		}
		return found
	}
	for _, message := range history {
		if !takeMessage(message, take) {
			missing++
		}
	}
	return missing, nil
}

// takeMessage allows for the ways in which hosts archive a message of several
// blocks: joined, or one by one.
func takeMessage(message Message, take func(kind, content string) bool) bool {
	for _, separator := range []string{"", "\n", "\n\n", " "} {
		if take(message.Kind, strings.Join(message.Blocks, separator)) {
			return true
		}
	}
	whole := true
	for _, block := range message.Blocks {
		whole = (text.Blank(block) || take(message.Kind, block)) && whole
	}
	return whole
}
