package modeltools

import (
	"context"

	"bailinghub/core/catalog"
	"bailinghub/core/invocation"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// HostTurn is the Session of a host that runs its own turns.
type HostTurn struct {
	Group          scope.Group
	TurnID         string
	AllowDuplicate bool
}

// Turn implements Session.
func (h HostTurn) Turn(context.Context) (scope.Group, string, error) { return h.Group, h.TurnID, nil }

// Search implements Session.
func (h HostTurn) Search(ctx context.Context, request turn.SearchRequest) (any, error) {
	return turn.Search(ctx, h.Group, h.TurnID, request)
}

// Reach implements Session. A host's model reaches only its own conversation.
func (h HostTurn) Reach(ctx context.Context, _ string, _ bool) (scope.Group, string, error) {
	return h.Turn(ctx)
}

// Invoke implements Session. The call names a business tool.
func (h HostTurn) Invoke(ctx context.Context, call catalog.ToolCall, wait invocation.Wait) (any, error) {
	state, err := h.Group.Read(ctx)
	if err != nil {
		return nil, err
	}
	request := invocation.Request{CallID: call.ID, Tool: call.Name, Wait: wait, AllowDuplicate: h.AllowDuplicate}
	if request.Ref, request.Arguments, err = call.Unwrap(len(state.Scope.Members) > 1); err != nil {
		return nil, err
	}
	return invocation.Invoke(ctx, h.Group, h.TurnID, request)
}
