package turn

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// usages maps a usage document to what the Hub gets, and to what is said to be dropped.
var usages = [][3]string{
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
	{`{"input_tokens":0,"output_tokens":0,"prompt_tokens":1200,"completion_tokens":30}`, `{"input_tokens":1200,"output_tokens":30}`},
	{`{"input_tokens":1200,"prompt_tokens":0}`, `{"input_tokens":1200}`},
	{`{"input_tokens":900,"prompt_tokens":900,"cache_read_input_tokens":800}`, `{"input_tokens":900,"cached_input_tokens":800}`},
	{`{"prompt_tokens":900,"prompt_cache_hit_tokens":800,"prompt_tokens_details":{"cached_tokens":0}}`, `{"input_tokens":900,"cached_input_tokens":800}`},
	{
		`{"promptTokenCount":900,"cachedContentTokenCount":800,"candidatesTokenCount":30,"thoughtsTokenCount":10,"totalTokenCount":940}`,
		`{"input_tokens":900,"cached_input_tokens":800,"output_tokens":40,"total_tokens":940}`,
	},
	{`{"usage_metadata":{"prompt_token_count":9,"candidates_token_count":3,"thoughts_token_count":null}}`, `{"input_tokens":9,"output_tokens":3}`},
	{`{"input_tokens":900,"input_token_details":{"cache_read":800}}`, `{"input_tokens":900,"cached_input_tokens":800}`},
	{`{"inputTokens":100,"cacheReadInputTokens":800,"outputTokens":"4"}`, `{"input_tokens":900,"cached_input_tokens":800,"output_tokens":4}`},
	{`{"input_tokens":-1,"output_tokens":true,"total_tokens":1e999,"cache_read_input_tokens":null,"api_key":7}`, `{}`, "input_tokens,output_tokens,total_tokens"},
	{`[null,{},{"input_tokens":1}]`, `{"input_tokens":1}`}, {`[]`, `{}`}, {`null`, `{}`},
	{`[1,{"tokens_in":1}]`, `{}`, "an entry with no count"}, {`{"input_tokens":1`, `{}`, "all of it"}, {``, `{}`, "all of it"},
}

func TestParseUsage(t *testing.T) {
	for _, c := range usages {
		usage, dropped := ParseUsage(c[0])
		if got, _ := json.Marshal(usage); string(got) != c[1] || (dropped == nil) != (c[2] == "") || !strings.HasPrefix(strings.Join(dropped, ","), c[2]) {
			t.Errorf("%s gives %s, and drops %q", c[0], got, dropped)
		}
	}
}

func FuzzParseUsage(f *testing.F) {
	for _, c := range usages {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, document string) {
		usage, _ := ParseUsage(document)
		if encoded, err := json.Marshal(usage); err != nil || strings.Contains(string(encoded), ":-") {
			t.Fatalf("the Hub would refuse %s, %v", encoded, err)
		}
	})
}
