package client

import (
	"cmp"
	"context"
	"slices"

	"bailinghub/core/archive"
	"bailinghub/core/conversation"
	"bailinghub/core/hub"
	"bailinghub/core/operator"
	"bailinghub/core/scope"
)

// SetScope selects who a conversation may act as.
func (c *Client) SetScope(ctx context.Context, conversationID string, selection scope.Selection) (*scope.View, error) {
	return inConversation(ctx, c, conversationID, func(g scope.Group) (*scope.View, error) { return g.Select(ctx, selection) })
}

// Scope describes a conversation's scope, without asking the Hub.
func (c *Client) Scope(ctx context.Context, conversationID string) (*scope.View, error) {
	return inConversation(ctx, c, conversationID, func(g scope.Group) (*scope.View, error) { return g.Show(ctx) })
}

// RestoreScope asks the Hub again about a frozen scope's members. The scope comes
// back as it now stands, also beside a failure.
func (c *Client) RestoreScope(ctx context.Context, conversationID string, history []archive.Message) (*scope.View, error) {
	return inConversation(ctx, c, conversationID, func(g scope.Group) (*scope.View, error) { return restore(ctx, g, archive.HasUserMessage(history)) })
}

func restore(ctx context.Context, g scope.Group, started bool) (*scope.View, error) {
	failure := g.Restore(ctx, started)
	view, err := g.Show(ctx)
	return view, cmp.Or(failure, err)
}

// RestoreAllScopes is RestoreScope for every blocked conversation.
func (c *Client) RestoreAllScopes(ctx context.Context) ([]operator.Row[*scope.View], error) {
	rows, err := sweep(ctx, c, operator.OnlyPending, func(g scope.Group) (*scope.View, error) {
		state, err := g.Read(ctx)
		if err != nil || state.Head.Block == nil && state.Scope.State != conversation.Lost {
			return nil, err
		}
		return restore(ctx, g, false)
	})
	return slices.DeleteFunc(rows, func(row operator.Row[*scope.View]) bool { return row.Result == nil && row.Err == nil }), err
}

func sweep[T any](ctx context.Context, c *Client, reach operator.Reach, work func(scope.Group) (T, error)) ([]operator.Row[T], error) {
	return everywhere(ctx, c, func(home operator.Home) ([]operator.Row[T], error) { return operator.Sweep(ctx, home, reach, work) })
}

// TaskMembers is what an administrator needs to create a task for a conversation.
type TaskMembers struct {
	ConversationID string           `json:"client_conversation_id"`
	Members        []hub.TaskMember `json:"members"`
}

// TaskMembers makes no request.
func (c *Client) TaskMembers(ctx context.Context, conversationID string) (*TaskMembers, error) {
	return inConversation(ctx, c, conversationID, func(g scope.Group) (*TaskMembers, error) {
		members, err := g.TaskMembers(ctx)
		if err != nil {
			return nil, err
		}
		return &TaskMembers{g.HubID(), members}, nil
	})
}

// BindTask binds a conversation to a task, for good. scopeRevision confirms a draft.
func (c *Client) BindTask(ctx context.Context, conversationID, taskID string, scopeRevision *int64) (scope.TaskView, error) {
	return inConversation(ctx, c, conversationID, func(g scope.Group) (scope.TaskView, error) { return g.BindTask(ctx, taskID, scopeRevision) })
}

// Task reads the bound task's state and budget.
func (c *Client) Task(ctx context.Context, conversationID string) (scope.TaskView, error) {
	return inConversation(ctx, c, conversationID, func(g scope.Group) (scope.TaskView, error) { return g.ShowTask(ctx) })
}
