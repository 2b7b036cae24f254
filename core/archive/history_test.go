package archive

import (
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
)

func user(blocks ...string) Message      { return Message{hub.UserMessage, blocks} }
func assistant(blocks ...string) Message { return Message{hub.AssistantMessage, blocks} }

var histories = map[string][]Message{
	"":       nil,
	" [ ]\n": nil,
	`{"role":"tool","content":"cut \ud83d"}{"role":"assistant","content":"a","tool_calls":["\ud83d"]}`:                                 {assistant("a")},
	`{"role":"user","parts":[{"text":"a"}]}{"role":"model","parts":[{"text":"x","thought":true},{"text":"b"},{"functionCall":{}}]}`:    {user("a"), assistant("b")},
	`[{"role":"user","content":"a"},{"role":"assistant","content":"b"}]`:                                                               {user("a"), assistant("b")},
	"{\"role\":\"user\",\"content\":\"a\"}\r\n\r\n{\"role\":\"user\",\"content\":\"\\u6f22\"}\n":                                       {user("a"), user("漢")},
	`[{"role":"system","content":"a"},{"role":"tool","content":{}},{"role":"user","content":" "}]`:                                     nil,
	`{"role":"assistant","tool_calls":[]}{"role":"assistant","content":null}`:                                                          nil,
	`{"type":"reasoning","content":[{"type":"reasoning_text","text":"a"}]}`:                                                            nil,
	`{"role":"user","content":[{"type":"tool_result","content":"a"}]}`:                                                                 nil,
	`{"role":"assistant","content":null,"refusal":"No."}`:                                                                              {assistant("No.")},
	`{"role":"assistant","content":[{"type":"refusal","refusal":"No."}]}`:                                                              {assistant("No.")},
	`{"role":"assistant","content":[{"type":"text","text":"a"},{"type":"thinking","thinking":"x"},{"type":"output_text","text":"b"}]}`: {assistant("a", "b")},
}

// To pass over any of these would report a history as covered without reading it.
var notHistories = []string{
	`[`, `[{"role":"user","content":"a"}`, `[{"role":"user","content":"a"},`, `{"role":"user","content":"a"`, `[][]`, `[[]]`, `"a"`, `null`, `{}`,
	`{"messages":[]}`, `{"role":"human","content":"a"}`, `{"role":"user"}`, `{"role":"user","content":7}`, `{"role":"user","content":{"text":"a"}}`,
	`{"role":"user","content":["a"]}`, `{"role":"user","content":[{"text":"a"}]}`, `{"role":"user","content":[{"type":"text","text":{"value":"a"}}]}`,
	`{"type":"human","content":"a"}`, `{"type":"user","message":{"role":"user","content":"a"}}`, `{"type":"message","content":[]}`,
	`{"role":"tool","role":"user","content":"a"}`, `{"role":"user","content":"\ud800"}`, strings.Repeat("[", 100000),
}

func TestParseHistoryKeepsWhatAPersonSaw(t *testing.T) {
	for history, want := range histories {
		if got, err := ParseHistory([]byte(history)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", history, got, err, want)
		}
	}
}

func TestParseHistoryRefusesWhatItCannotRead(t *testing.T) {
	for _, history := range notHistories {
		if got, err := ParseHistory([]byte(history)); !fault.Is(err, fault.InvalidInput) {
			t.Errorf("%.80s: got %v, %v", history, got, err)
		}
	}
}

// Any input is refused as invalid, or gives visible messages that survive being written out again.
func FuzzParseHistory(f *testing.F) {
	for history := range histories {
		f.Add(history)
	}
	for _, history := range notHistories[:len(notHistories)-1] {
		f.Add(history)
	}
	roles := map[string]string{hub.UserMessage: "user", hub.AssistantMessage: "assistant"}
	f.Fuzz(func(t *testing.T, history string) {
		messages, err := ParseHistory([]byte(history))
		if err != nil {
			if !fault.Is(err, fault.InvalidInput) || messages != nil {
				t.Fatalf("got %v, %v", messages, err)
			}
			return
		}
		var items []map[string]any
		for _, message := range messages {
			if roles[message.Kind] == "" || text.Blank(strings.Join(message.Blocks, "")) {
				t.Fatalf("%v is not visible", message)
			}
			var blocks []map[string]string
			for _, block := range message.Blocks {
				blocks = append(blocks, map[string]string{"type": "text", "text": block})
			}
			items = append(items, map[string]any{"role": roles[message.Kind], "content": blocks})
		}
		written, err := json.Marshal(items)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := ParseHistory(written); err != nil || !reflect.DeepEqual(again, messages) {
			t.Fatalf("%v came back as %v, %v", messages, again, err)
		}
	})
}
