package catalog

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"bailinghub/core/fault"
)

// ToolCall is what a model asked for. Nothing in it can choose anything but a
// tool, a member of the conversation, and arguments.
type ToolCall struct {
	ID    string
	Name  string
	Input jsontext.Value
}

// ParseToolCall reads one call as OpenAI (chat or responses), Anthropic or MCP
// spell it.
func ParseToolCall(data []byte) (ToolCall, error) {
	if err := checkJSON("the tool call", data); err != nil {
		return ToolCall{}, err
	}
	outer := gjson.ParseBytes(data)
	inner := outer
	for _, key := range []string{"function", "params"} {
		if nested := outer.Get(key); nested.IsObject() {
			inner = nested
		}
	}
	name, input := inner.Get("name"), inner.Get("arguments")
	if other := inner.Get("input"); other.Type != gjson.Null {
		if input.Type != gjson.Null {
			return ToolCall{}, fault.InvalidArguments.New("the tool call has both arguments and input")
		}
		input = other
	}
	if !outer.IsObject() || name.Type != gjson.String {
		return ToolCall{}, fault.InvalidInput.New("this is not one tool call").
			Next("Pass one element of tool_calls, one function_call item, one tool_use block, or MCP's name and arguments.")
	}
	call := ToolCall{ID: cmp.Or(outer.Get("call_id").String(), outer.Get("id").String()), Name: name.Str, Input: jsontext.Value("{}")}
	switch {
	case input.Type == gjson.String && strings.TrimSpace(input.Str) != "":
		call.Input = jsontext.Value(input.Str)
	case input.Type != gjson.String && input.Type != gjson.Null:
		call.Input = jsontext.Value(input.Raw)
	}
	return call, nil
}

// Unwrap undoes Define and Render: it returns the member that a business call
// names, if the schema was wrapped, and the tool's own arguments.
func (c ToolCall) Unwrap(wrapped bool) (ref string, arguments Arguments, err error) {
	arguments, err = ArgumentsFromJSON(c.Input)
	switch inner, enveloped := arguments.values[envelopeKey]; {
	case err != nil:
		return "", arguments, fault.From(err).Next("%s", fault.InvalidArguments.Advice)
	case wrapped:
		var wrapper struct {
			Ref       string         `json:"authorization_ref"`
			Arguments jsontext.Value `json:"arguments"`
		}
		if json.Unmarshal(c.Input, &wrapper, json.RejectUnknownMembers(true)) != nil || wrapper.Arguments == nil {
			return "", arguments, fault.InvalidArguments.New("this tool takes exactly authorization_ref and arguments").
				Next(`Call it as {"authorization_ref": "auth_…", "arguments": {…}}.`)
		}
		arguments, err = ArgumentsFromJSON(wrapper.Arguments)
		return wrapper.Ref, arguments, err
	case enveloped && len(arguments.values) == 1:
		arguments, err = ArgumentsFromJSON(inner)
	}
	return "", arguments, err
}

// Answer runs a tool of ours on its input, and refuses fields that it does not have.
func Answer[Input, Output any](call ToolCall, run func(Input) (Output, error)) (any, error) {
	var input Input
	if err := checkJSON("the arguments", call.Input); err != nil {
		return nil, err
	}
	if json.Unmarshal(call.Input, &input, json.RejectUnknownMembers(true)) != nil {
		return nil, fault.InvalidArguments.New("the arguments do not fit the schema of %s", call.Name)
	}
	return run(input)
}
