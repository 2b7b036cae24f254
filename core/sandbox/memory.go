package sandbox

import (
	"encoding/json"
	"net/http"
	"slices"
)

const (
	memoryMessages = 12
	memoryBudget   = 8000
	summarySchema  = "bailing.authorization-execution-summary.v1"
)

// thread is the memory of one conversation. It keeps only the messages that a later turn can be shown.
type thread struct {
	id, count int
	recent    []message
}

type message struct{ role, content, createdAt string }

func (h *Hub) remember(t *thread, role, content string) {
	t.count++
	t.recent = append(t.recent[max(0, len(t.recent)-memoryMessages+1):], message{role, content, stampSeconds(h.now())})
}

// condense rewrites a client's summary of its calls with known fields only, dropping whole calls to fit.
func condense(summary object, limit int) (text string, truncated bool) {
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
		if len(write(longer)) > limit {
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

// recall returns the latest messages that fit the budget, oldest first. Core cuts each by UTF-16
// units, and its database refuses half a surrogate pair, which fails the turn.
func (h *Hub) recall(t *thread, perMessage int) ([]object, error) {
	recalled, budget := []object{}, memoryBudget
	for _, m := range slices.Backward(t.recent) {
		whole := trim(m.content)
		content := cut(whole, perMessage)
		split := content != whole && units(content) < perMessage
		item := object{"role": m.role, "created_at": m.createdAt}
		var summary object
		if m.role == "assistant" && !h.oldCore() && json.Unmarshal([]byte(whole), &summary) == nil && summary["schema_version"] == summarySchema {
			item["kind"], item["source"], item["trust"] = "authorization_execution_summary", "agent_client", "reference_only"
			content, item["truncated"] = condense(summary, perMessage)
			split = false
		}
		if budget -= units(content); budget < 0 {
			break
		}
		if split {
			return nil, refuse(http.StatusInternalServerError, internalError(runtimeAPI), "the turn could not be stored")
		}
		item["content"] = content
		recalled = slices.Insert(recalled, 0, item)
	}
	return recalled, nil
}
