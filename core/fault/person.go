package fault

import "strings"

// AdviceForPerson is the next action in the words of a terminal. NextAction is
// written for a model, which has tools rather than commands and must often stop.
func (e *Error) AdviceForPerson() string {
	if e.NextAction == e.Code.Advice {
		if advice := adviceForPerson(e.Code); advice != "" {
			return advice
		}
	}
	advice := strings.TrimPrefix(e.NextAction, "Stop. ")
	for _, someone := range []string{"A person must run ", "An operator must run ", "The host must run "} {
		advice = strings.Replace(advice, someone, "Run ", 1)
	}
	return advice
}

func adviceForPerson(code *Code) string {
	switch code {
	case AwaitingApproval, RateLimited, InProgress:
		return "Repeat this command later, or add --wait."
	case ToolNotFound:
		return "Find its name with `bailinghub tools search`."
	case TargetNotOpen:
		return "Run `bailinghub tools search` with this --ref first."
	case DuplicateWrite:
		return "See `bailinghub invocation inspect` for that one. If a second write is really meant, add --allow-duplicate."
	case Denied, BusinessRejected, TaskToolRefused, TaskBudget:
		return "Repeating the call gives the same answer."
	case RejectedBeforeDispatch:
		return "Correct the call; a write then needs a new id."
	}
	return ""
}
