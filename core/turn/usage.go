package turn

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

// ParseUsage keeps the public counts from a usage object, in the Hub's words,
// OpenAI's or Anthropic's. Unknown and negative values are dropped.
func ParseUsage(document string) (hub.Usage, error) {
	if value := jsontext.Value(document); !value.IsValid() || value.Kind() != '{' {
		return hub.Usage{}, fault.InvalidInput.New("the usage must be one JSON object")
	}
	first := func(paths ...string) *float64 {
		for _, value := range gjson.GetMany(document, paths...) {
			if value.Type == gjson.Number && value.Num >= 0 && value.Num < 1<<53 {
				return &value.Num
			}
		}
		return nil
	}
	usage := hub.Usage{
		InputTokens:       first("input_tokens", "prompt_tokens"),
		CachedInputTokens: first("cached_input_tokens", "input_tokens_details.cached_tokens", "prompt_tokens_details.cached_tokens", "cache_read_input_tokens"),
		OutputTokens:      first("output_tokens", "completion_tokens"),
		TotalTokens:       first("total_tokens"),
		ToolCalls:         first("tool_calls"),
		CostUSD:           first("cost_usd"),
	}
	// Anthropic counts cached input apart, and the Hub counts it in.
	for _, cached := range []*float64{first("cache_read_input_tokens"), first("cache_creation_input_tokens")} {
		if cached != nil && usage.InputTokens != nil {
			*usage.InputTokens += *cached
		}
	}
	return usage, nil
}
