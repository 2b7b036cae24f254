package turn

import (
	"slices"

	"github.com/go-json-experiment/json"

	"bailinghub/core/conversation"
	"bailinghub/core/ledger"
)

// maxSummaryUnits is the official host's limit. A summary is ASCII, so bytes are units.
const maxSummaryUnits = 16000

// summary is all that a run in a group learns of its turn: its own calls, with
// no text. Core recognises the schema, and marks it as reference in memory.
type summary struct {
	Schema      string           `json:"schema_version"`
	Source      string           `json:"source"`
	Trust       string           `json:"trust"`
	Total       int              `json:"total_invocations"`
	Omitted     int              `json:"omitted_invocations"`
	Invocations []summarizedCall `json:"invocations"`
}

type summarizedCall struct {
	ID         string `json:"invocation_id"`
	Tool       string `json:"tool"`
	State      string `json:"last_known_state"`
	NextAction string `json:"next_action,omitempty"`
}

// summarize lists unresolved calls first and then the newest, and counts what
// does not fit.
func summarize(state *conversation.State, turn *conversation.Turn, ref string) (string, error) {
	run := turn.Runs[ref]
	s := summary{Schema: "bailing.authorization-execution-summary.v1", Source: "agent_client", Trust: "reference_only", Total: run.Calls, Omitted: run.Calls}
	empty, err := json.Marshal(s)
	if err != nil {
		return "", err
	}
	size := len(empty)
	add := func(call *ledger.Call) (fits bool) {
		item := summarizedCall{ID: call.ID, Tool: call.Tool, State: string(call.State)}
		if call.State == ledger.Unknown {
			item.State = "outcome_unknown"
		}
		if call.Open() || call.Unfinished() {
			item.NextAction = "inspect_original"
		}
		encoded, _ := json.Marshal(item)
		size += len(encoded) + 1
		if size > maxSummaryUnits {
			return false
		}
		s.Invocations = append(s.Invocations, item)
		s.Omitted--
		return true
	}
	if run.Calls > 0 {
		open, err := state.OpenCalls()
		if err != nil {
			return "", err
		}
		for _, call := range slices.Backward(open) {
			if call.RunID == run.ID {
				add(call)
			}
		}
	}
	for call, err := range state.CallsOf(run) {
		if err != nil {
			return "", err
		}
		if !call.Open() && !add(call) {
			break
		}
	}
	encoded, err := json.Marshal(s)
	return string(encoded), err
}
