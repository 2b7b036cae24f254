// Package modeltools routes a model's tool call to what answers it. A host's turn
// and an MCP server share it, and differ only in the Session that they give it.
package modeltools

import (
	"context"

	"bailinghub/core/catalog"
	"bailinghub/core/invocation"
	"bailinghub/core/knowledge"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// Session is where a model's tool calls run. Nothing in a call can choose it.
type Session interface {
	// Turn returns the turn that the model works in.
	Turn(ctx context.Context) (g scope.Group, turnID string, err error)
	// Search finds business tools.
	Search(ctx context.Context, request turn.SearchRequest) (any, error)
	// Reach returns the conversation in which an earlier call may be looked for. If
	// turnID is set, that call can be resumed only while this turn is open.
	Reach(ctx context.Context, invocationID string, toResume bool) (g scope.Group, turnID string, err error)
	// Invoke answers a call that names none of the meta-tools.
	Invoke(ctx context.Context, call catalog.ToolCall, wait invocation.Wait) (any, error)
}

// earlierCall is the input of the meta-tools that inspect and resume.
type earlierCall struct {
	ID string `json:"invocation_id"`
}

// Route answers one of a model's tool calls.
func Route(ctx context.Context, s Session, call catalog.ToolCall, wait invocation.Wait) (any, error) {
	if call.Fault != nil {
		return nil, call.Fault
	}
	switch call.Name {
	case catalog.SearchTool:
		return catalog.Answer(call, func(r turn.SearchRequest) (any, error) { return s.Search(ctx, r) })
	case catalog.KnowledgeSearchTool:
		return inTurn(ctx, s, call, knowledge.Search)
	case catalog.KnowledgeReadTool:
		return inTurn(ctx, s, call, knowledge.Read)
	case catalog.InspectTool, catalog.ResumeTool:
		return catalog.Answer(call, func(earlier earlierCall) (any, error) {
			g, turnID, err := s.Reach(ctx, earlier.ID, call.Name == catalog.ResumeTool)
			if err != nil {
				return nil, err
			}
			var outcome invocation.Outcome
			if call.Name == catalog.InspectTool {
				outcome, err = invocation.Inspect(ctx, g, earlier.ID)
			} else {
				outcome, err = invocation.Resume(ctx, g, earlier.ID, invocation.Resumption{Wait: wait, Turn: turnID})
			}
			invocation.NoteHeard(ctx, g, turnID, outcome)
			return outcome, err
		})
	}
	return s.Invoke(ctx, call, wait)
}

func inTurn[Input, Output any](ctx context.Context, s Session, call catalog.ToolCall, run func(context.Context, scope.Group, string, Input) (Output, error)) (any, error) {
	return catalog.Answer(call, func(input Input) (any, error) {
		g, turnID, err := s.Turn(ctx)
		if err != nil {
			return nil, err
		}
		return run(ctx, g, turnID, input)
	})
}
