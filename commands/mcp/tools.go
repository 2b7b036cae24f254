package mcp

import (
	"context"
	"fmt"
	"reflect"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/mcpsession"
)

const (
	catalogPoll    = time.Minute
	catalogTimeout = 10 * time.Second
)

func toolOf(tool catalog.MCPTool) *sdk.Tool {
	return &sdk.Tool{
		Name: tool.Name, Title: tool.Title, Description: tool.Description, InputSchema: tool.InputSchema,
		Annotations: &sdk.ToolAnnotations{Title: tool.Title, ReadOnlyHint: tool.ReadOnly, DestructiveHint: &tool.Destructive, IdempotentHint: tool.Idempotent},
	}
}

// listTypedTools brings the list in line with the catalog. The SDK tells the host of any change.
func (s *sessionServer) listTypedTools(running context.Context) {
	ctx, cancel := context.WithTimeout(running, catalogTimeout)
	defer cancel()
	list, err := s.session.TypedTools(ctx)
	if err != nil {
		if s.typed == nil && running.Err() == nil {
			s.Log("bailinghub: the business tools will be listed once the catalog can be read: %v", fault.From(err))
		}
		return
	}
	listed, changed := map[string]catalog.TypedTool{}, s.typed == nil
	for _, tool := range list.Tools {
		if listed[tool.Name] = tool; !reflect.DeepEqual(tool, s.typed[tool.Name]) {
			s.addTypedTool(tool)
			changed = true
		}
	}
	for name := range s.typed {
		if _, stays := listed[name]; !stays {
			s.RemoveTools(name)
			changed = true
		}
	}
	if s.typed = listed; !changed {
		return
	}
	for _, pattern := range list.Unmatched {
		s.Log("bailinghub: no business tool matches %q", pattern)
	}
	for _, name := range list.Ambiguous {
		s.Log("bailinghub: %s is not listed, since more than one tool has that name", name)
	}
}

func (s *sessionServer) addTypedTool(tool catalog.TypedTool) {
	// The SDK panics at a schema that it does not take.
	defer func() {
		if cause := recover(); cause != nil {
			s.RemoveTools(tool.Name)
			s.Log("bailinghub: %s is not listed: %s", tool.Name, fmt.Sprint(cause))
		}
	}()
	s.addTool(toolOf(tool.MCPTool), s.handler(tool.MCPTool, func(ctx context.Context, call catalog.ToolCall, wait invocation.Wait) mcpsession.Answer {
		return s.session.AnswerTyped(ctx, tool, call, wait)
	}))
}
