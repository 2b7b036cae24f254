package modeltools

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/turn"
)

// Compact is an answer of Route as a model should read it: one JSON object with
// the payload once, and only what the model can act on.
func Compact(answer any, failure error, ids IDs) (jsontext.Value, error) {
	described := Describe(answer, failure, ids)
	if outcome, ok := answer.(invocation.Outcome); ok {
		answer = compactOutcome(outcome, failure)
	}
	options := json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true),
		json.WithMarshalers(json.MarshalToFunc(func(encoder *jsontext.Encoder, d *fault.Document) error {
			d = ids.reword(d, false)
			return json.MarshalEncode(encoder, problem{d.Code, d.Message, d.NextAction})
		})))
	encoded, err := json.Marshal(answer, options)
	if string(encoded) == "null" {
		encoded = []byte("{}")
	}
	if err != nil || failure == nil {
		return encoded, err
	}
	return json.Marshal(struct {
		Answer jsontext.Value `json:",embed"`
		Error  problem        `json:"error"`
	}{encoded, problem{described.Code, described.Message, described.NextAction}}, options)
}

// problem leaves out retryable and dispatch. They are about a host repeating its
// step, and a model would take them as leave to make the call anew.
type problem struct {
	Code       string       `json:"code"`
	Message    string       `json:"message"`
	NextAction fault.Advice `json:"next_action"`
}

type callResult struct {
	State ledger.State `json:"state"`
	// Result is the business system's answer: its JSON, or else its text.
	Result       any    `json:"result,omitzero"`
	Truncated    bool   `json:"truncated,omitzero"`
	Settled      string `json:"settled,omitempty"`
	Note         string `json:"note,omitempty"`
	ID           string `json:"invocation_id,omitempty"`
	DuplicateOf  string `json:"original_invocation_id,omitempty"`
	Approval     string `json:"approval_status,omitempty"`
	RetryAfterMS *int64 `json:"retry_after_ms,omitzero"`
}

func compactOutcome(o invocation.Outcome, failure error) callResult {
	result := callResult{
		State: o.State, Truncated: o.Truncated, Settled: o.Settled,
		DuplicateOf: o.DuplicateOf, Approval: o.Approval, RetryAfterMS: o.RetryAfterMS,
	}
	switch {
	case o.State == ledger.AwaitingApproval || o.State == ledger.InProgress:
		// The text is only the Hub's own notice of that state.
	case o.Data != nil:
		result.Result = o.Data
	case o.Text != "":
		result.Result = o.Text
	}
	if o.OK && o.Replayed {
		result.Note = "This ran earlier. Nothing was done now."
	}
	// The id is of use only while there is something to resume or to look into.
	if !o.OK && o.State != ledger.NotDispatched && fault.ClassOf(failure) != fault.Refused {
		result.ID = o.ID
	}
	return result
}

// briefFound names the tools that a search found. Their schemas are in the list.
type briefFound struct {
	State ledger.State `json:"state,omitempty"`
	Tools []string     `json:"tools"`
	// Unlisted hits are listed by a search for their name.
	Unlisted []string                   `json:"search_by_tool_name,omitempty"`
	Withheld []string                   `json:"conflicting_tools,omitempty"`
	HasMore  bool                       `json:"has_more,omitzero"`
	Context  []turn.Context             `json:"context,omitempty"`
	Guidance []*turn.Guidance           `json:"usage_guidance,omitempty"`
	Failed   map[string]*fault.Document `json:"failed,omitempty"`
}

func briefly(found *turn.Found) briefFound {
	brief := briefFound{Withheld: found.Withheld, HasMore: found.HasMore, Context: found.Context, Guidance: found.Guidance, Failed: found.Failed}
	for _, tool := range found.Tools {
		if slices.Contains(found.Listed, tool.Name) {
			brief.Tools = append(brief.Tools, tool.Name)
		} else {
			brief.Unlisted = append(brief.Unlisted, tool.Name)
		}
	}
	return brief
}
