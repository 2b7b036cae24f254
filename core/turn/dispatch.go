package turn

import (
	"context"

	"bailinghub/core/catalog"
	"bailinghub/core/hub"
	"bailinghub/core/invocation"
	"bailinghub/core/scope"
)

// Host is what the host, and never the model, decides about a tool call.
type Host struct {
	Turn           string
	Wait           invocation.Wait
	AllowDuplicate bool
}

// Dispatch answers one of a model's tool calls, meta-tools included.
func Dispatch(ctx context.Context, g scope.Group, host Host, call catalog.ToolCall) (any, error) {
	switch call.Name {
	case catalog.SearchTool:
		return catalog.Answer(call, func(r SearchRequest) (*Found, error) { return Search(ctx, g, host.Turn, r) })
	case catalog.KnowledgeSearchTool:
		return catalog.Answer(call, func(q KnowledgeQuery) (*Knowledge[hub.Hints], error) { return SearchKnowledge(ctx, g, host.Turn, q) })
	case catalog.KnowledgeReadTool:
		return catalog.Answer(call, func(r KnowledgeRead) (*Knowledge[hub.Page], error) { return ReadKnowledge(ctx, g, host.Turn, r) })
	case catalog.InspectTool:
		return catalog.Answer(call, func(r Recovery) (invocation.Outcome, error) { return invocation.Inspect(ctx, g, r.ID) })
	case catalog.ResumeTool:
		return catalog.Answer(call, func(r Recovery) (invocation.Outcome, error) {
			return invocation.Resume(ctx, g, r.ID, invocation.Resumption{Wait: host.Wait, Turn: host.Turn})
		})
	}
	state, err := g.Read()
	if err != nil {
		return nil, err
	}
	request := invocation.Request{CallID: call.ID, Tool: call.Name, Wait: host.Wait, AllowDuplicate: host.AllowDuplicate}
	if request.Ref, request.Arguments, err = call.Unwrap(len(state.Scope.Members) > 1); err != nil {
		return nil, err
	}
	return invocation.Invoke(ctx, g, host.Turn, request)
}

// Recovery names an earlier call, as the meta-tools take it.
type Recovery struct {
	ID string `json:"invocation_id"`
}
