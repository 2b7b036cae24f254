package operator

import (
	"context"
	"time"

	"bailinghub/core/archive"
	"bailinghub/core/conversation"
	"bailinghub/core/scope"
)

// Summary is one conversation in a listing.
type Summary struct {
	// State is chat, draft, open, idle, blocked, abandoned, pruned or damaged.
	State     string    `json:"state"`
	Members   int       `json:"members"`
	Turns     int       `json:"turns"`
	OpenCalls int       `json:"open_calls"`
	Pending   int       `json:"pending_events"`
	Archive   string    `json:"archive"`
	UpdatedAt time.Time `json:"updated_at,omitzero"`
}

// Summarize describes a conversation from its scope and head.
func Summarize(ctx context.Context, g scope.Group) (Summary, error) {
	state, err := g.Read(ctx)
	if err != nil {
		return Summary{State: "damaged"}, err
	}
	head := &state.Head
	s := Summary{
		State: "idle", Members: len(state.Scope.Members), Turns: head.Turns, OpenCalls: len(head.OpenCalls),
		Pending: head.Outbox.Pending(), Archive: archive.StatusOf(ctx, g, state, nil).State, UpdatedAt: head.UpdatedAt,
	}
	if s.UpdatedAt.IsZero() {
		s.UpdatedAt = state.Scope.SavedAt
	}
	switch {
	case head.Pruned:
		s.State = "pruned"
	case head.Abandoned:
		s.State = "abandoned"
	case state.Scope.State != conversation.Ready || g.Blocked(ctx, state) != nil:
		s.State = "blocked"
	case !state.Scope.Locked:
		s.State = "draft"
	case state.Scope.Chat():
		s.State = "chat"
	case head.Turn != nil:
		s.State = "open"
	}
	return s, nil
}
