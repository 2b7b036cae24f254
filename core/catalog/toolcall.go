package catalog

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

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
	// Strict says that the tools were declared in OpenAI's strict mode.
	Strict bool
	// Fault is why the call cannot be trusted as it was read. It is answered with that.
	Fault error
	// spelled is the name as the provider gave it, and idless marks a provider
	// that may give no ids.
	spelled string
	idless  bool
}

// ParseToolCall reads one call as OpenAI (chat or responses), Anthropic, Gemini,
// LangChain or MCP spell it. It fails only if there is no call to answer.
func ParseToolCall(data []byte) (ToolCall, error) {
	malformed := checkJSON("the tool call", data)
	if malformed == nil {
		return readToolCall(gjson.ParseBytes(data))
	}
	if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return ToolCall{}, malformed
	}
	call, err := readToolCall(gjson.ParseBytes(data))
	if err != nil {
		return ToolCall{}, malformed
	}
	call.Fault = malformed
	return call, nil
}

func readToolCall(outer gjson.Result) (ToolCall, error) {
	inner := outer
	for _, key := range []string{"function", "params", "functionCall", "function_call"} {
		if nested := outer.Get(key); nested.IsObject() {
			inner = nested
		}
	}
	name := inner.Get("name")
	if !outer.IsObject() || name.Type != gjson.String {
		return ToolCall{}, notACall("this is not one tool call")
	}
	input, err := inputOf(inner)
	if err := cmp.Or(checkKind(outer, inner), err); err != nil {
		return ToolCall{}, err
	}
	call := ToolCall{
		ID: cmp.Or(outer.Get("call_id").String(), outer.Get("id").String(), inner.Get("id").String()), Name: name.Str, Input: input,
		spelled: name.Str, idless: inner.Get("args").Exists() || outer.Get("functionCall").Exists(),
	}
	// Some models name a tool with their provider's namespace. No tool's name has a dot or a colon.
	for _, namespace := range []string{"functions.", "default_api.", "default_api:"} {
		call.Name = strings.TrimPrefix(call.Name, namespace)
	}
	return call, nil
}

func inputOf(call gjson.Result) (jsontext.Value, error) {
	keys := []string{"arguments", "input", "args"}
	var input gjson.Result
	for _, key := range keys {
		switch value := call.Get(key); {
		case value.Type != gjson.Null && input.Type != gjson.Null:
			return nil, notACall("the tool call has more than one of arguments, input and args")
		case value.Exists() && input.Type == gjson.Null:
			input = value
		}
	}
	switch {
	case input.Type == gjson.String && strings.TrimSpace(input.Str) != "":
		return unquoted(jsontext.Value(input.Str)), nil
	case input.Type != gjson.String && input.Type != gjson.Null:
		return jsontext.Value(input.Raw), nil
	case !input.Exists():
		// MCP and Gemini may leave arguments out. Under another key they must not pass for none.
		for _, key := range call.Get("@keys").Array() {
			if !slices.Contains([]string{"name", "id", "call_id", "type", "_meta"}, key.Str) {
				return nil, notACall("the tool call has %.40q, but no arguments, input or args", key.Str)
			}
		}
	}
	return jsontext.Value("{}"), nil
}

var counter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(|call|tool|tool_call|toolcall|toolu|tooluse|function|fc|functions\.\w+)[_:-]?\d{1,3}$`)
})

// HasCounterID reports an id that its provider may give to other calls too: a
// position such as call_0 or order_get:0, the tool's name, or none at all.
func (c ToolCall) HasCounterID() bool {
	if c.ID == "" {
		return c.idless
	}
	return c.ID == c.Name || counter().MatchString(c.ID) || counter().MatchString(strings.Replace(c.ID, c.Name, "", 1))
}

// checkKind refuses what only looks like a call for us to run: one that the
// provider ran itself, such as mcp_tool_use, or one that is still streaming.
func checkKind(call, inner gjson.Result) error {
	if inner.Get("willContinue").Bool() || inner.Get("will_continue").Bool() || inner.Get("partialArgs.0").Exists() || inner.Get("partial_args.0").Exists() {
		return notACall("this tool call is still streaming")
	}
	for _, field := range []struct {
		key     string
		allowed []string
	}{
		{"type", []string{"function", "function_call", "tool_use", "tool_call"}},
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
		Next("Pass one element of tool_calls, one finished function_call item, one tool_use block, one functionCall part, or MCP's name and arguments.")
}

// Unwrap undoes Define and Render: it returns the member that a business call
// names, and the tool's own arguments. With several members, a call that is not
// wrapped names none.
func (c ToolCall) Unwrap(severalMembers bool) (ref string, arguments Arguments, err error) {
	input := c.Input
	if severalMembers {
		if ref, input, err = c.unwrap(); err != nil {
			return "", arguments, err
		}
	}
	if arguments, err = ArgumentsFromModel(input); err == nil && c.Strict {
		arguments.nulls.strict = true
	}
	return ref, arguments, err
}

func (c ToolCall) unwrap() (ref string, input jsontext.Value, err error) {
	outer, err := ArgumentsFromJSON(c.Input)
	_, named := outer.values["authorization_ref"]
	if _, nested := outer.values["arguments"]; err != nil || !named && !nested {
		return "", c.Input, nil
	}
	var wrapper struct {
		Ref       string         `json:"authorization_ref"`
		Arguments jsontext.Value `json:"arguments"`
	}
	if json.Unmarshal(c.Input, &wrapper, json.RejectUnknownMembers(true)) != nil || wrapper.Arguments == nil {
		return "", nil, NotWrapped()
	}
	return wrapper.Ref, wrapper.Arguments, nil
}

// NotWrapped is the failure of a call that must name its member, and does not.
func NotWrapped() error {
	return fault.InvalidArguments.New("this tool takes exactly authorization_ref and arguments").
		Next(`Call it as {"authorization_ref": "auth_…", "arguments": {…}}.`)
}

// wholeNumbers reads 3.0 as 3, since some providers hold every number as a double.
var wholeNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, n *int) error {
	var number float64
	if err := json.UnmarshalDecode(decoder, &number); err != nil {
		return err
	}
	if number != math.Trunc(number) || math.Abs(number) > math.MaxInt32 {
		return errors.New("not a whole number")
	}
	*n = int(number)
	return nil
}))

// Answer runs a tool of ours on its input, and refuses fields that it does not have.
func Answer[Input, Output any](call ToolCall, run func(Input) (Output, error)) (any, error) {
	var input Input
	if _, err := ArgumentsFromModel(call.Input); err != nil {
		return nil, err
	}
	switch err := json.Unmarshal(call.Input, &input, json.RejectUnknownMembers(true), wholeNumbers); {
	case errors.Is(err, json.ErrUnknownName):
		return nil, fault.InvalidArguments.New("%s has no argument %.64q", call.Name, keyOf(err))
	case err != nil:
		return nil, fault.InvalidArguments.New("the argument %.64q of %s has the wrong type", keyOf(err), call.Name)
	}
	return run(input)
}
