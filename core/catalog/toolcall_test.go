package catalog

import (
	"cmp"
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
	`{"id":"c","type":"tool_call","name":"t","args":{"a":1}}`:                                                    `c {"a":1}`,
	`{"functionCall":{"id":"c","name":"default_api.t","args":{"a":1}},"thoughtSignature":"x"}`:                   `c {"a":1}`,
	`{"function_call":{"id":null,"name":"t","args":null,"will_continue":null},"text":null}`:                      ` {}`,
	`{"id":"c","function":{"name":"functions.t","arguments":"\"{\\\"a\\\":1}\""}}`:                               `c {"a":1}`,

	`{"id":"c","type":"mcp_tool_use","server_name":"s","name":"t","input":{}}`:                 "",
	`{"id":"c","type":"server_tool_use","name":"t","input":{}}`:                                "",
	`{"id":"c","type":"mcp_call","name":"t","arguments":"{}"}`:                                 "",
	`{"call_id":"c","type":"function_call","status":"in_progress","name":"t","arguments":""}`:  "",
	`{"call_id":"c","type":"function_call","status":"incomplete","name":"t","arguments":"{}"}`: "",
	`{"id":7,"method":"prompts/get","params":{"name":"t","arguments":{}}}`:                     "",
	`{"functionCall":{"name":"t","args":{},"willContinue":true}}`:                              "",
	`{"name":"t","args":{},"arguments":{}}`:                                                    "",
	`{"type":"invalid_tool_call","name":"t","args":"{}"}`:                                      "",
	`{"type":"function","function":{"name":"t","parameters":{}}}`:                              "",
	`{"name":"t","input":{},"arguments":{}}`:                                                   "",
	`{"name":"t","name":"u"}`:                                                                  "",
	`[{"name":"t"}]`:                                                                           "",
	`{"role":"assistant","tool_calls":[]}`:                                                     "",
}

func TestToolCallSpellings(t *testing.T) {
	for document, want := range spellings {
		call, err := ParseToolCall([]byte(document))
		if err = cmp.Or(err, call.Fault); want == "" && fault.ClassOf(err) != fault.Invalid || want != "" && (call.Name != "t" || call.ID+" "+string(call.Input) != want) {
			t.Errorf("%s gives %+v, %v", document, call, err)
		}
	}
}

func TestCounterIDs(t *testing.T) {
	for want, ids := range map[bool]string{
		true:  "0 12 call_0 call-3 tool_call_1 order_get:0 functions.order_get:7 functions.other:0 order_get_2 order_get",
		false: "call_Ab3xYz call_123456789 toolu_01A2 refund-1 r2 ticket:812 order_get-A1",
	} {
		for id := range strings.FieldsSeq(ids) {
			if (ToolCall{ID: id, Name: "order_get"}).HasCounterID() != want {
				t.Errorf("%s: want %v", id, want)
			}
		}
	}
}

func TestWhatAModelsNullMeans(t *testing.T) {
	tool := Tool{InputSchema: jsontext.Value(`{"type":"object","required":["needed"],"properties":{"needed":{"type":"string"},"plain":{"type":"string"},
		"note":{"type":"string","nullable":true},"any":{},"lines":{"type":"array","items":{"type":"object","properties":{"n":{"type":"integer"},"memo":{"type":["string","null"]}}}}}}`)}
	for input, want := range map[string]string{
		`{"needed":null,"plain":null,"note":null,"any":null,"unknown":null}`:                              `{"any":null,"needed":null,"note":null,"unknown":null}`,
		`{"lines":[{"n":null,"memo":null},null]}`:                                                         `{"lines":[{"memo":null},null]}`,
		`{"plain":null,"note":null,"any":null,"bailinghub_set_null":[]}`:                                  `{}`,
		`{"note":null,"any":null,"bailinghub_set_null":["note"]}`:                                         `{"note":null}`,
		`{"lines":[{"memo":null,"bailinghub_set_null":[]},{"memo":null,"bailinghub_set_null":["memo"]}]}`: `{"lines":[{},{"memo":null}]}`,
		`{"any":{"bailinghub_json":"{\"k\":[1,null]}"}}`:                                                  `{"any":{"k":[1,null]}}`,
		`{"note":"keep","bailinghub_set_null":["note"]}`:                                                  "",
		`{"any":{"bailinghub_json":"7960607143101464576"}}`:                                               "",
	} {
		arguments, err := ArgumentsFromModel([]byte(input))
		got, _, _ := arguments.Without(arguments.LeftOut(tool)).Encode(tool.Typing())
		if (err != nil) != (want == "") || err == nil && string(got) != want {
			t.Errorf("%s gives %s, %v", input, got, err)
		}
	}
	fromHost, _ := ArgumentsFromJSON([]byte(`{"plain":null}`))
	if paths := fromHost.LeftOut(tool); paths != nil {
		t.Errorf("a host's null was dropped: %v", paths)
	}
}

func TestDoublesPrintedWithExtraDigits(t *testing.T) {
	for want, literals := range map[bool]string{
		true:  "99.989999999999995 -0.10000000000000001 0.79999999999999993 9.949999999999999 9.9989999999999995e1 0.1000000000000000055511151231257827",
		false: "99.989999999999996 1.000000000000000001 9007199254740993 7960607143101464576 7960607143101464576.0 1234567890123456.75 1e-400",
	} {
		for literal := range strings.FieldsSeq(literals) {
			if fitsDouble(literal) != want {
				t.Errorf("%s: want %v", literal, want)
			}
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
