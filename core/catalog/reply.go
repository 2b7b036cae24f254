package catalog

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
)

// Reply is the message with which a host gives a provider the result of a call.
func (c ToolCall) Reply(format Format, result jsontext.Value, failed bool) any {
	switch format {
	case OpenAI, OpenAIStrict:
		return object{"role": "tool", "tool_call_id": c.ID, "content": string(result)}
	case OpenAIResponses:
		return object{"type": "function_call_output", "call_id": c.ID, "output": string(result)}
	case Anthropic:
		block := object{"type": "tool_result", "tool_use_id": c.ID, "content": string(result)}
		if failed {
			block["is_error"] = true
		}
		return object{"role": "user", "content": []any{block}}
	case Gemini:
		response := object{"name": cmp.Or(c.spelled, c.Name), "response": result}
		if c.ID != "" {
			response["id"] = c.ID
		}
		return object{"role": "user", "parts": []any{object{"functionResponse": response}}}
	}
	return result
}
