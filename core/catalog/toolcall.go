package catalog

import (
	"cmp"
	"errors"
	"slices"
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
			return ToolCall{}, notACall("the tool call has both arguments and input")
		}
		input = other
	}
	if !outer.IsObject() || name.Type != gjson.String {
		return ToolCall{}, notACall("this is not one tool call")
	}
	if err := checkKind(outer); err != nil {
		return ToolCall{}, err
	}
	if !input.Exists() {
		// Only MCP leaves arguments out. Under another key they must not pass for none.
		for _, key := range inner.Get("@keys").Array() {
			if !slices.Contains([]string{"name", "id", "call_id", "type", "input", "_meta"}, key.Str) {
				return ToolCall{}, notACall("the tool call has %.40q, but neither arguments nor input", key.Str)
			}
		}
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

// checkKind refuses what only looks like a call for us to run: one that the
// provider ran itself, such as mcp_tool_use, or one that is still streaming.
func checkKind(call gjson.Result) error {
	for _, field := range []struct {
		key     string
		allowed []string
	}{
		{"type", []string{"function", "function_call", "tool_use"}},
		{"method", []string{"tools/call"}},
		{"status", []string{"completed"}},
	} {
		if value := call.Get(field.key); value.Type != gjson.Null && !slices.Contains(field.allowed, value.Str) {
			return notACall("a tool call with %s %.40q is not one to run", field.key, value.String())
		}
	}
	return nil
}

func notACall(format string, args ...any) error {
	return fault.InvalidInput.New(format, args...).
		Next("Pass one element of tool_calls, one finished function_call item, one tool_use block, or MCP's name and arguments.")
}

// arguments reads the input, with advice that a model can follow.
func (c ToolCall) arguments() (Arguments, error) {
	arguments, err := ArgumentsFromJSON(c.Input)
	if err != nil && fault.From(err).NextAction.Format == fault.UseDoubleQuotes {
		err = fault.From(err).Next(syntaxAdvice)
	}
	return arguments, err
}

// Unwrap undoes Define and Render: it returns the member that a business call
// names, if the schema was wrapped, and the tool's own arguments.
func (c ToolCall) Unwrap(wrapped bool) (ref string, arguments Arguments, err error) {
	arguments, err = c.arguments()
	switch inner, enveloped := arguments.values[envelopeKey]; {
	case err != nil:
		return "", arguments, err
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
	if _, err := call.arguments(); err != nil {
		return nil, err
	}
	switch err := json.Unmarshal(call.Input, &input, json.RejectUnknownMembers(true)); {
	case errors.Is(err, json.ErrUnknownName):
		return nil, fault.InvalidArguments.New("%s has no argument %.64q", call.Name, keyOf(err))
	case err != nil:
		return nil, fault.InvalidArguments.New("the argument %.64q of %s has the wrong type", keyOf(err), call.Name)
	}
	return run(input)
}
