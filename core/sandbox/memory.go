package sandbox

import (
	"encoding/json"
	"slices"
)

const (
	memoryMessages   = 12
	memoryBudget     = 8000
	memoryPerMessage = 2000
	summarySchema    = "bailing.authorization-execution-summary.v1"
)

// thread is the memory of one conversation. It keeps only what a later turn can be shown.
type thread struct {
	id, count int
	recent    []object
}

func (h *Hub) remember(t *thread, role, content string) {
	message := object{"role": role, "content": cut(content, memoryPerMessage), "created_at": stampSeconds(h.now())}
	var summary object
	if role == "assistant" && !h.oldCore() && json.Unmarshal([]byte(content), &summary) == nil && summary["schema_version"] == summarySchema {
		message["kind"], message["source"], message["trust"] = "authorization_execution_summary", "agent_client", "reference_only"
		message["content"], message["truncated"] = condense(summary)
	}
	t.count++
	t.recent = append(t.recent[max(0, len(t.recent)-memoryMessages+1):], message)
}

// condense rewrites a client's summary of its calls with known fields only, dropping whole calls to fit.
func condense(summary object) (text string, truncated bool) {
	reported, _ := summary["invocations"].([]any)
	claimed, _ := summary["total_invocations"].(float64)
	total := max(len(reported), int(min(max(claimed, 0), 1e9)))
	write := func(calls []object) string {
		return string(encode(object{
			"schema_version": summarySchema, "source": "agent_client", "trust": "reference_only",
			"total_invocations": total, "omitted_invocations": total - len(calls), "invocations": calls,
		}))
	}
	kept, seen := []object{}, map[string]bool{}
	for _, item := range reported {
		values, _ := item.(object)
		id := stringAt(values, "invocation_id")
		if !isHex64(id) || seen[id] {
			continue
		}
		longer := append(slices.Clip(kept), summarisedCall(id, stringAt(values, "tool"), stringAt(values, "last_known_state")))
		if len(write(longer)) > memoryPerMessage {
			break
		}
		kept, seen[id] = longer, true
	}
	return write(kept), len(kept) < total
}

func summarisedCall(id, tool, state string) object {
	fact := object{"invocation_id": id, "last_known_state": state}
	if isToolName(tool) {
		fact["tool"] = tool
	}
	switch state {
	case stateExecuted, stateRejected, stateDenied, stateNotSent, "not_dispatched":
	case stateAwaiting, stateInProgress, stateUnknown:
		fact["next_action"] = "inspect_original"
	default:
		fact["last_known_state"], fact["next_action"] = "outcome_unknown", "inspect_original"
	}
	return fact
}

// recall returns the latest messages that fit the budget, oldest first.
func (t *thread) recall() []object {
	first, budget := len(t.recent), memoryBudget
	for ; first > 0; first-- {
		budget -= units(stringAt(t.recent[first-1], "content"))
		if budget < 0 {
			break
		}
	}
	return append([]object{}, t.recent[first:]...)
}
