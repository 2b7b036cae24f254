package client

import (
	"context"

	"bailinghub/core/batch"
	"bailinghub/core/call"
	"bailinghub/core/connection"
)

// These operations name a connection, and need no conversation of the host's.

func withLogins[T any](ctx context.Context, c *Client, run func(*connection.Manager) (*T, error)) (*T, error) {
	logins, err := c.logins(ctx)
	if err != nil {
		return nil, err
	}
	return run(logins)
}

// Call runs one action in a conversation of its own.
func (c *Client) Call(ctx context.Context, request call.Request) (*call.Result, error) {
	return withLogins(ctx, c, func(logins *connection.Manager) (*call.Result, error) {
		result, err := call.Run(ctx, logins, request)
		return &result, err
	})
}

// TryCall says what Call would do.
func (c *Client) TryCall(ctx context.Context, request call.Request) (*call.Trial, error) {
	return withLogins(ctx, c, func(logins *connection.Manager) (*call.Trial, error) { return call.DryRun(ctx, logins, request) })
}

// Batch runs an action for each row of a file.
func (c *Client) Batch(ctx context.Context, request batch.Request) (*batch.Result, error) {
	return withLogins(ctx, c, func(logins *connection.Manager) (*batch.Result, error) { return batch.Run(ctx, logins, request) })
}

// TryBatch says what Batch would do.
func (c *Client) TryBatch(ctx context.Context, request batch.Request) (*batch.Trial, error) {
	return withLogins(ctx, c, func(logins *connection.Manager) (*batch.Trial, error) { return batch.DryRun(ctx, logins, request) })
}

// ConnectionTools lists every tool that a connection may call.
func (c *Client) ConnectionTools(ctx context.Context, name string) (*call.Tools, error) {
	return withLogins(ctx, c, func(logins *connection.Manager) (*call.Tools, error) {
		return call.Login{Connections: logins, Name: name}.Tools(ctx)
	})
}

// SearchConnectionTools lists a connection's tools that fit a query best.
func (c *Client) SearchConnectionTools(ctx context.Context, name, query string, limit int) (*call.Tools, error) {
	return withLogins(ctx, c, func(logins *connection.Manager) (*call.Tools, error) {
		return call.Login{Connections: logins, Name: name}.Search(ctx, query, limit)
	})
}

// ConnectionTool reads one of a connection's tools, with its usage guidance.
func (c *Client) ConnectionTool(ctx context.Context, name, tool string) (*call.Tool, error) {
	return withLogins(ctx, c, func(logins *connection.Manager) (*call.Tool, error) {
		return call.Login{Connections: logins, Name: name}.Tool(ctx, tool)
	})
}
