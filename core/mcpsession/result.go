package mcpsession

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/modeltools"
)

// Answer is the result of a tool call, and what the server has to say beside it.
type Answer struct {
	Result  any
	Err     error
	Note    string
	Earlier []EarlierCall
}

// Failure describes Err in words that a model can act on. It is nil for none.
func (a Answer) Failure() *fault.Document {
	return modeltools.Describe(a.Result, a.Err, modeltools.RequestIDs)
}

// Whole adds the rest of the answer, but for its failure, to the encoded Result.
func (a Answer) Whole(result jsontext.Value) any {
	return remarked[EarlierCall]{result, a.Note, a.Earlier}
}

type remarked[Call any] struct {
	Result  jsontext.Value `json:",embed"`
	Note    string         `json:"note,omitempty"`
	Earlier []Call         `json:"earlier_calls,omitempty"`
}

type compactCall struct {
	Tool       string         `json:"tool"`
	RequestID  string         `json:"request_id,omitempty"`
	Outcome    jsontext.Value `json:",embed"`
	NextAction string         `json:"next_action"`
}

// Compact is the answer as a model should read it.
func (a Answer) Compact() (jsontext.Value, error) {
	if outcome, ok := a.Result.(invocation.Outcome); ok && a.Note != "" {
		// Note says the same, and when.
		outcome.Replayed = false
		a.Result = outcome
	}
	result, err := modeltools.Compact(a.Result, a.Err, modeltools.RequestIDs)
	if err != nil {
		return nil, err
	}
	compact := remarked[compactCall]{Result: result, Note: a.Note}
	for _, call := range a.Earlier {
		outcome, err := modeltools.Compact(call.Outcome, nil, modeltools.RequestIDs)
		if err != nil {
			return nil, err
		}
		compact.Earlier = append(compact.Earlier, compactCall{call.Tool, call.RequestID, outcome, call.NextAction})
	}
	return json.Marshal(compact, jsontext.AllowInvalidUTF8(true))
}
