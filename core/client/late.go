package client

import (
	"context"

	"bailinghub/core/operator"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
	"bailinghub/core/watch"
)

// Watch hands over each outcome that a user has not been told.
func (c *Client) Watch(ctx context.Context, request watch.Request) error {
	_, err := everywhere(ctx, c, func(home operator.Home) (any, error) { return nil, watch.Run(ctx, home.Connections, request) })
	return err
}

// Notify archives what the host told the user about a call, and marks it reported. The
// text goes to the call's own conversation, unless id names one that continues it.
func (c *Client) Notify(ctx context.Context, id CallID, message string) (*turn.Notified, error) {
	return everywhere(ctx, c, func(operator.Home) (*turn.Notified, error) {
		g, err := c.conversationOf(ctx, id)
		if err != nil {
			return nil, err
		}
		return turn.Notify(ctx, g, id.Invocation, message)
	})
}

// Continue starts a conversation with the current logins of an earlier one's people.
func (c *Client) Continue(ctx context.Context, oldID, newID string) (*scope.Continued, error) {
	return inConversation(ctx, c, newID, func(g scope.Group) (*scope.Continued, error) {
		old, err := scope.Open(g.Connections, oldID)
		if err != nil {
			return nil, err
		}
		return g.Continue(ctx, old)
	})
}
