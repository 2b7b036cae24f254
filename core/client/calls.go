package client

import (
	"cmp"
	"context"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/mcpsession"
	"bailinghub/core/modeltools"
	"bailinghub/core/operator"
	"bailinghub/core/scope"
)

// Invoke runs a call in a turn, or continues or replays it.
func (c *Client) Invoke(ctx context.Context, id TurnID, request invocation.Request) (*invocation.Outcome, error) {
	return inTurn(ctx, c, id, func(g scope.Group) (*invocation.Outcome, error) {
		outcome, err := invocation.Invoke(ctx, g, id.Turn, request)
		return &outcome, err
	})
}

// ToolCallOptions is what the host, and never the model, decides about a tool call.
type ToolCallOptions struct {
	// CallID, if set, names the call in place of the provider's id.
	CallID         string
	Wait           invocation.Wait
	AllowDuplicate bool
}

// AnswerToolCall answers one of a model's tool calls, meta-tools included.
func (c *Client) AnswerToolCall(ctx context.Context, id TurnID, toolCall catalog.ToolCall, options ToolCallOptions) (any, error) {
	return c.routeToolCall(ctx, id, toolCall, options, false)
}

// ReplyToToolCall is AnswerToolCall with the answer, good or bad, as the message
// that a host appends for this provider.
func (c *Client) ReplyToToolCall(ctx context.Context, id TurnID, toolCall catalog.ToolCall, format catalog.Format, options ToolCallOptions) (any, error) {
	toolCall.Strict = format == catalog.OpenAIStrict
	answer, failure := c.routeToolCall(ctx, id, toolCall, options, true)
	result, err := modeltools.Compact(answer, failure, modeltools.HostIDs)
	if err != nil {
		return nil, cmp.Or(failure, err)
	}
	// A call that waits has not failed.
	return toolCall.Reply(format, result, failure != nil && fault.ClassOf(failure) != fault.Pending), failure
}

func (c *Client) routeToolCall(ctx context.Context, id TurnID, toolCall catalog.ToolCall, options ToolCallOptions, compact bool) (any, error) {
	return inTurn(ctx, c, id, func(g scope.Group) (any, error) {
		host := modeltools.HostTurn{Group: g, TurnID: id.Turn, CallID: options.CallID, AllowDuplicate: options.AllowDuplicate, Compact: compact}
		return modeltools.Route(ctx, host, toolCall, options.Wait)
	})
}

// OpenMCP opens the conversation of an MCP server that acts as the named connections.
func (c *Client) OpenMCP(ctx context.Context, options mcpsession.Options) (*mcpsession.Session, error) {
	logins, err := c.logins(ctx)
	if err != nil {
		return nil, err
	}
	return mcpsession.Open(ctx, logins, options)
}

// CallID names an earlier call. If Conversation is set, the call must be in it, so
// that a host can never reach another conversation's call.
type CallID struct {
	// Invocation is an invocation id, the id of a `call` or batch row, or a unique
	// prefix of an invocation id. They are tried in that order.
	Invocation   string
	Conversation *string
}

// callOperation is done to one call of a conversation.
type callOperation func(ctx context.Context, g scope.Group, invocationID string) (invocation.Outcome, error)

// onCall takes the id for an invocation id first, which needs no search.
func (c *Client) onCall(ctx context.Context, id CallID, run callOperation) (*invocation.Outcome, error) {
	return everywhere(ctx, c, func(operator.Home) (*invocation.Outcome, error) {
		outcome, err := c.onInvocation(ctx, id, run)
		if !fault.Is(err, fault.InvocationUnbound) {
			return outcome, err
		}
		meant, searchErr := invocation.Identify(ctx, ledger.Ledger{Store: c.connections.Store}, id.Invocation, id.Conversation)
		switch {
		case searchErr != nil:
			return nil, searchErr
		case meant == "":
			return outcome, err
		}
		return c.onInvocation(ctx, CallID{meant, id.Conversation}, run)
	})
}

func (c *Client) onInvocation(ctx context.Context, id CallID, run callOperation) (*invocation.Outcome, error) {
	g, err := c.conversationOf(ctx, id)
	if err != nil {
		return nil, err
	}
	outcome, err := run(ctx, g, id.Invocation)
	if fault.Is(err, fault.InvocationUnbound) {
		err = fault.From(err).Detailed("looked in %q", g.ID)
	}
	return &outcome, err
}

// thenFinish also ends the turn of a `call` whose invocation run has just closed.
func thenFinish(run callOperation) callOperation {
	return func(ctx context.Context, g scope.Group, invocationID string) (invocation.Outcome, error) {
		outcome, err := run(ctx, g, invocationID)
		if !fault.Is(err, fault.InvocationUnbound) {
			operator.FinishOwned(ctx, g)
		}
		return outcome, err
	}
}

func (c *Client) conversationOf(ctx context.Context, id CallID) (scope.Group, error) {
	if id.Conversation == nil {
		return invocation.Locate(ctx, c.connections, id.Invocation)
	}
	return scope.Open(c.connections, *id.Conversation)
}

// Inspect reads a call's receipt. It never runs the call.
func (c *Client) Inspect(ctx context.Context, id CallID) (*invocation.Outcome, error) {
	return c.onCall(ctx, id, invocation.Inspect)
}

// Resume continues a call, which runs it if it is approved. It needs no open turn.
func (c *Client) Resume(ctx context.Context, id CallID, wait invocation.Wait) (*invocation.Outcome, error) {
	return c.onCall(ctx, id, thenFinish(func(ctx context.Context, g scope.Group, invocationID string) (invocation.Outcome, error) {
		return invocation.Resume(ctx, g, invocationID, invocation.Resumption{Wait: wait})
	}))
}

// Settle records a person's verdict on an open call.
func (c *Client) Settle(ctx context.Context, id CallID, verdict string) (*invocation.Outcome, error) {
	if name, ok := ledger.NameIn(id.Invocation); ok {
		settled, err := everywhere(ctx, c, func(operator.Home) (*ledger.Call, error) {
			return ledger.Ledger{Store: c.connections.Store}.SettleDamaged(ctx, name, verdict)
		})
		if err != nil {
			return nil, err
		}
		if settled != nil {
			return &invocation.Outcome{State: settled.State, OK: settled.Applied(), Settled: verdict}, nil
		}
	}
	return c.onCall(ctx, id, thenFinish(func(ctx context.Context, g scope.Group, invocationID string) (invocation.Outcome, error) {
		return invocation.Settle(ctx, g, invocationID, verdict)
	}))
}

// Cancel withdraws a call that has provably not run.
func (c *Client) Cancel(ctx context.Context, id CallID) (*invocation.Outcome, error) {
	return c.onCall(ctx, id, thenFinish(invocation.Cancel))
}

// ResumeAll runs every call that a person has approved.
func (c *Client) ResumeAll(ctx context.Context, options operator.ResumeOptions) ([]operator.Row[operator.Resumed], error) {
	return everywhere(ctx, c, func(home operator.Home) ([]operator.Row[operator.Resumed], error) {
		return home.ResumeAll(ctx, options)
	})
}

// Calls lists one conversation's calls that pass the filter, without asking the Hub.
func (c *Client) Calls(ctx context.Context, conversationID, filter string) ([]invocation.Listed, error) {
	return inConversation(ctx, c, conversationID, func(g scope.Group) ([]invocation.Listed, error) { return invocation.List(ctx, g.Conversation, filter) })
}

// AllCalls is the calls of every conversation, and what could not be read.
type AllCalls struct {
	Calls      []invocation.Listed                `json:"invocations"`
	Unreadable []operator.Row[operator.CallCount] `json:"unreadable"`
}

// AllCalls is Calls for every conversation.
func (c *Client) AllCalls(ctx context.Context, filter string) (*AllCalls, error) {
	return everywhere(ctx, c, func(home operator.Home) (*AllCalls, error) {
		calls, unreadable, err := home.ListCalls(ctx, filter)
		return &AllCalls{calls, unreadable}, err
	})
}
