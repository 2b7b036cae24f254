package turn

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

// ParseUsage keeps the public counts from a usage object, in the Hub's words,
// OpenAI's or Anthropic's. An array, with one for each model request, is summed.
// Unknown and negative values are dropped.
func ParseUsage(document string) (usage hub.Usage, err error) {
	invalid := fault.InvalidInput.New("the usage must be a JSON object, or an array of them")
	parsed := gjson.Parse(document)
	if !jsontext.Value(document).IsValid() || parsed.Type != gjson.JSON {
		return usage, invalid
	}
	for _, step := range parsed.Array() {
		if !step.IsObject() {
			return hub.Usage{}, invalid
		}
		if addCount(&usage.InputTokens, step, "input_tokens") {
			// Anthropic counts cached input apart, and the Hub counts it in.
			addCount(&usage.InputTokens, step, "cache_read_input_tokens")
			addCount(&usage.InputTokens, step, "cache_creation_input_tokens")
		} else {
			addCount(&usage.InputTokens, step, "prompt_tokens")
		}
		addCount(&usage.CachedInputTokens, step,
			"cached_input_tokens", "input_tokens_details.cached_tokens", "prompt_tokens_details.cached_tokens", "cache_read_input_tokens")
		addCount(&usage.OutputTokens, step, "output_tokens", "completion_tokens")
		addCount(&usage.TotalTokens, step, "total_tokens")
		addCount(&usage.ToolCalls, step, "tool_calls")
		addCount(&usage.CostUSD, step, "cost_usd")
	}
	return usage, nil
}

// addCount adds the first usable count among paths, and reports whether there was one.
func addCount(total **float64, step gjson.Result, paths ...string) bool {
	for _, path := range paths {
		if value := step.Get(path); value.Type == gjson.Number && value.Num >= 0 && value.Num < 1<<53 {
			if *total == nil {
				*total = new(float64)
			}
			**total += value.Num
			return true
		}
	}
	return false
}
