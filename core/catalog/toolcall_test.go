package catalog

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
)

// spellings maps a call to its id and input, or to "" if it must be refused.
var spellings = map[string]string{
	`{"id":"c","type":"function","index":0,"function":{"name":"t","arguments":"{\"a\":1}"}}`:                     `c {"a":1}`,
	`{"id":"fc","call_id":"c","type":"function_call","status":"completed","name":"t","arguments":"{\"a\":1}"}`:   `c {"a":1}`,
	`{"id":null,"call_id":"c","type":"function_call","status":null,"namespace":null,"name":"t","arguments":" "}`: `c {}`,
	`{"id":"c","type":"tool_use","caller":{"type":"direct"},"name":"t","input":{"a":1}}`:                         `c {"a":1}`,
	`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"t","arguments":{"a":1}}}`:                   `7 {"a":1}`,
	`{"name":"t","_meta":{"progressToken":1}}`:                                                                   ` {}`,

	`{"id":"c","type":"mcp_tool_use","server_name":"s","name":"t","input":{}}`:                 "",
	`{"id":"c","type":"server_tool_use","name":"t","input":{}}`:                                "",
	`{"id":"c","type":"mcp_call","name":"t","arguments":"{}"}`:                                 "",
	`{"call_id":"c","type":"function_call","status":"in_progress","name":"t","arguments":""}`:  "",
	`{"call_id":"c","type":"function_call","status":"incomplete","name":"t","arguments":"{}"}`: "",
	`{"id":7,"method":"prompts/get","params":{"name":"t","arguments":{}}}`:                     "",
	`{"id":"c","name":"t","args":{"a":1}}`:                                                     "",
	`{"type":"function","function":{"name":"t","parameters":{}}}`:                              "",
	`{"name":"t","input":{},"arguments":{}}`:                                                   "",
	`{"name":"t","name":"u"}`:                                                                  "",
	`[{"name":"t"}]`:                                                                           "",
	`{"role":"assistant","tool_calls":[]}`:                                                     "",
}

func TestToolCallSpellings(t *testing.T) {
	for document, want := range spellings {
		call, err := ParseToolCall([]byte(document))
		if want == "" && fault.ClassOf(err) != fault.Invalid || want != "" && (call.Name != "t" || call.ID+" "+string(call.Input) != want) {
			t.Errorf("%s gives %+v, %v", document, call, err)
		}
	}
}

func TestUnwrap(t *testing.T) {
	for _, c := range []struct {
		wrapped     bool
		input, want string
	}{
		{false, `{"authorization_ref":"r","arguments":{}}`, `{"arguments":{},"authorization_ref":"r"}`},
		{false, `{"` + envelopeKey + `":{"a[]":1}}`, `{"a[]":1}`},
		{true, `{"authorization_ref":"r","arguments":{"a":1}}`, `r{"a":1}`},
		{true, `{"authorization_ref":"r","a":1}`, "Call it as"},
		{true, `{"authorization_ref":"r","arguments":{},"allow_duplicate":true}`, "Call it as"},
		{true, `{"authorization_ref":"r","arguments":null}`, fault.InvalidArguments.Advice},
		{false, `{a:b}`, syntaxAdvice},
		{false, `{"id":7960607143101464576}`, "Send it as a string."},
	} {
		ref, arguments, err := ToolCall{Input: jsontext.Value(c.input)}.Unwrap(c.wrapped)
		encoded, _, _ := arguments.Encode(Retyping(nil))
		got := ref + string(encoded)
		if err != nil {
			got = fault.From(err).NextAction.String()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s gives %s, want %s", c.input, got, c.want)
		}
	}
}

func TestAnswerNamesTheArgumentThatIsWrong(t *testing.T) {
	type input struct {
		Limit int `json:"limit"`
	}
	for document, want := range map[string]string{`{"turn":"2"}`: `t has no argument "turn"`, `{"limit":"3"}`: `"limit" of t has the wrong type`, `null`: "JSON object"} {
		_, err := Answer(ToolCall{Name: "t", Input: jsontext.Value(document)}, func(in input) (input, error) { return in, nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", document, err)
		}
	}
}

func FuzzToolCall(f *testing.F) {
	for document := range spellings {
		f.Add([]byte(document), false)
	}
	f.Add([]byte(`{"name":"t","input":{"authorization_ref":"r","arguments":{"a":1}}}`), true)
	f.Fuzz(func(t *testing.T, data []byte, wrapped bool) {
		var arguments Arguments
		call, err := ParseToolCall(data)
		if err == nil {
			_, arguments, err = call.Unwrap(wrapped)
		}
		if err != nil {
			wantInvalid(t, err)
		} else if encoded, _, err := arguments.Encode(typedTool.Typing()); err != nil || !encoded.IsValid() || encoded.Kind() != '{' {
			t.Fatalf("accepted as %s, %v", encoded, err)
		}
	})
}
