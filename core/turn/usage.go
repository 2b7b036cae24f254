package turn

import (
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"bailinghub/core/hub"
)

// ParseUsage keeps the public counts from a provider's usage object. An array, with
// one for each model request, is summed. It never fails, since no turn should stay
// open over its statistics: dropped says what could not be read.
func ParseUsage(document string) (usage hub.Usage, dropped []string) {
	if !jsontext.Value(document).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return usage, []string{"all of it, which is not valid JSON"}
	}
	for _, object := range gjson.Parse(document).Array() {
		step := usageStep{Result: object}
		for _, wrapper := range []string{"usage", "usageMetadata", "usage_metadata"} {
			if inner := object.Get(wrapper); inner.IsObject() {
				step.Result = inner
			}
		}
		counted := step.addTo(&usage)
		if !counted && step.unusable == nil && object.Type != gjson.Null && object.Raw != "{}" {
			step.unusable = []string{"an entry with no count of a known name"}
		}
		dropped = append(dropped, step.unusable...)
	}
	slices.Sort(dropped)
	return usage, slices.Compact(dropped)
}

// usageStep is the usage of one model request.
type usageStep struct {
	gjson.Result
	unusable []string
}

// addTo reports whether the step had any count.
func (s *usageStep) addTo(usage *hub.Usage) (counted bool) {
	add := func(total **float64, count *float64) {
		if count != nil {
			*total, counted = sum(*total, count), true
		}
	}
	// These count cached input in, as the Hub does. Anthropic and Bedrock count it apart.
	whole := sum(s.count("prompt_tokens", "promptTokens", "promptTokenCount", "prompt_token_count", "prompt_eval_count"),
		s.count("toolUsePromptTokenCount", "tool_use_prompt_token_count"))
	cacheRead := s.count("cache_read_input_tokens", "cacheReadInputTokens")
	input := s.count("input_tokens", "inputTokens")
	if input != nil {
		input = sum(input, cacheRead, s.count("cache_creation_input_tokens", "cacheWriteInputTokens"))
	}
	add(&usage.InputTokens, firstReal(whole, input))
	add(&usage.CachedInputTokens, firstReal(s.count(
		"cached_input_tokens", "cachedInputTokens", "input_tokens_details.cached_tokens", "prompt_tokens_details.cached_tokens",
		"prompt_cache_hit_tokens", "cached_tokens", "cachedContentTokenCount", "cached_content_token_count", "input_token_details.cache_read"), cacheRead))
	// Gemini counts thinking apart from the answer, and the others count it in.
	add(&usage.OutputTokens, firstReal(s.count("output_tokens", "completion_tokens", "outputTokens", "completionTokens", "eval_count"),
		sum(s.count("candidatesTokenCount", "candidates_token_count"), s.count("thoughtsTokenCount", "thoughts_token_count"))))
	add(&usage.TotalTokens, s.count("total_tokens", "totalTokens", "totalTokenCount", "total_token_count"))
	add(&usage.ToolCalls, s.count("tool_calls"))
	add(&usage.CostUSD, s.count("cost_usd"))
	return counted
}

// count reads a count that goes by any of these names.
func (s *usageStep) count(paths ...string) (count *float64) {
	for _, path := range paths {
		value := s.Get(path)
		if value.Type == gjson.Null {
			continue
		}
		if n, err := strconv.ParseFloat(value.String(), 64); err == nil && n >= 0 && n < 1<<53 {
			count = firstReal(count, new(math.Abs(n)))
		} else {
			s.unusable = append(s.unusable, path)
		}
	}
	return count
}

// firstReal passes over the 0 that a gateway gives in the vocabulary that it does not use.
func firstReal(first, second *float64) *float64 {
	if first == nil || *first == 0 && second != nil {
		return second
	}
	return first
}

// sum is nil if all its counts are.
func sum(counts ...*float64) (total *float64) {
	for _, count := range counts {
		if count != nil && total != nil {
			total = new(*total + *count)
		} else if count != nil {
			total = count
		}
	}
	return total
}
