package commands

import (
	"strings"

	"bailinghub/core/fault"
)

// adviseAPerson is the next action in the words of a terminal. NextAction is
// written for a model, which has tools rather than commands and must often stop.
func adviseAPerson(e *fault.Error) string {
	if e.NextAction.Format == e.Code.Advice {
		if advice := adviceForPerson(e.Code); advice != "" {
			return advice
		}
	}
	advice := strings.TrimPrefix(advise(e.NextAction), "Stop. ")
	for _, someone := range []string{"A person must run ", "An operator must run ", "The host must run "} {
		advice = strings.Replace(advice, someone, "Run ", 1)
	}
	return advice
}

func adviceForPerson(code *fault.Code) string {
	switch code {
	case fault.AwaitingApproval, fault.RateLimited, fault.InProgress:
		return "Repeat this command later, or add --wait."
	case fault.ToolNotFound:
		return "Find its name with `bailinghub tools search`."
	case fault.TargetNotOpen:
		return "Run `bailinghub tools search` with this --ref first."
	case fault.DuplicateWrite:
		return "See `bailinghub invocation inspect` for that one. If a second write is really meant, add --allow-duplicate."
	case fault.Denied, fault.BusinessRejected, fault.TaskToolRefused, fault.TaskBudget:
		return "Repeating the call gives the same answer."
	case fault.RejectedBeforeDispatch:
		return "Correct the call. With `invoke`, a write then needs a new --call-id."
	}
	return ""
}
