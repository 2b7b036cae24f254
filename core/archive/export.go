package archive

import (
	"context"
	"iter"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
)

// Entry is one event of an exported transcript.
type Entry struct {
	// Sequence is 0 while late text waits for the running turn to end.
	Sequence int       `json:"sequence"`
	Turn     string    `json:"turn"`
	Kind     string    `json:"kind"`
	At       time.Time `json:"at"`
	Content  string    `json:"content,omitempty"`
	// Continues marks a further part of the message before it.
	Continues bool   `json:"continues,omitzero"`
	Ref       string `json:"authorization_ref,omitempty"`
	RunID     string `json:"run_id,omitempty"`
	Status    string `json:"status,omitempty"`
	Delivered bool   `json:"delivered"`
	// Late marks the events of text that came after its turn had ended.
	Late bool `json:"late,omitzero"`
	// RunLost marks a link that is never delivered, since the Hub has lost its run.
	RunLost bool `json:"run_lost,omitzero"`
}

// Export reads the local transcript, without holding it all in memory.
func Export(ctx context.Context, c *conversation.Conversation) (iter.Seq2[Entry, error], error) {
	state, err := c.Existing(ctx)
	switch {
	case err != nil:
		return nil, err
	case state.Scope.State == conversation.Lost:
		return nil, state.Scope.RequireBusiness()
	case state.Head.Pruned:
		return nil, fault.ConversationClosed.New("this conversation's text was pruned").Next("Read it in the Hub's audit.")
	}
	return func(yield func(Entry, error) bool) {
		for e, err := range state.Transcript(conversation.Cursor{}) {
			entry := Entry{
				Sequence: e.Sequence, Turn: e.Turn, Kind: e.Kind, At: e.At, Ref: e.Ref, RunID: e.RunID, Status: e.Status,
				Content: e.Text(), Continues: e.Content != "" && e.Digest == "",
				Late: e.Aside != "", RunLost: state.Head.Outbox.LostRun(e.RunID),
			}
			entry.Delivered = e.Sequence > 0 && e.Sequence <= state.Head.Outbox.Cursor.Sequence && !entry.RunLost
			if !yield(entry, err) {
				return
			}
		}
	}, nil
}
