package turn

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"bailinghub/core/fault"
)

// usages maps a usage document to what the Hub gets, or to "" if it is refused.
var usages = [][2]string{
	{
		`{"prompt_tokens":900,"completion_tokens":40,"total_tokens":940,"prompt_tokens_details":{"cached_tokens":800},"completion_tokens_details":null}`,
		`{"input_tokens":900,"cached_input_tokens":800,"output_tokens":40,"total_tokens":940}`,
	}, {
		`{"input_tokens":900,"input_tokens_details":{"cached_tokens":800,"cache_write_tokens":50},"output_tokens":40,"output_tokens_details":{"reasoning_tokens":9},"total_tokens":940}`,
		`{"input_tokens":900,"cached_input_tokens":800,"output_tokens":40,"total_tokens":940}`,
	}, {
		`{"input_tokens":50,"cache_read_input_tokens":800,"cache_creation_input_tokens":50,"output_tokens":40,"service_tier":"standard"}`,
		`{"input_tokens":900,"cached_input_tokens":800,"output_tokens":40}`,
	},
	// A gateway may give both vocabularies, and prompt_tokens already counts the cache.
	{`{"prompt_tokens":900,"cache_read_input_tokens":800}`, `{"input_tokens":900,"cached_input_tokens":800}`},
	{`[{"input_tokens":1,"cost_usd":0.5},{"input_tokens":2,"tool_calls":0}]`, `{"input_tokens":3,"tool_calls":0,"cost_usd":0.5}`},
	{`{"input_tokens":-1,"output_tokens":"4","total_tokens":1e999,"cache_read_input_tokens":null,"api_key":7}`, `{}`},
	{`[]`, `{}`}, {`null`, ""}, {`[1]`, ""}, {`{"input_tokens":1`, ""}, {`{"cost_usd":1,"cost_usd":2}`, ""}, {``, ""},
}

func TestParseUsage(t *testing.T) {
	for _, c := range usages {
		usage, err := ParseUsage(c[0])
		if got, _ := json.Marshal(usage); (err != nil) != (c[1] == "") || err == nil && string(got) != c[1] {
			t.Errorf("%s gives %s, %v", c[0], got, err)
		}
	}
}

func FuzzParseUsage(f *testing.F) {
	for _, c := range usages {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, document string) {
		usage, err := ParseUsage(document)
		if err != nil && !fault.Is(err, fault.InvalidInput) {
			t.Fatal(err)
		}
		if encoded, err := json.Marshal(usage); err != nil || strings.Contains(string(encoded), ":-") {
			t.Fatalf("the Hub would refuse %s, %v", encoded, err)
		}
	})
}
