package action

import (
	"slices"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/invocation"
)

// openTwin finds an open write, in any conversation, that this request would
// repeat as the same person. Each `call` has a conversation to itself, so the
// duplicate guard inside one never sees a command that was typed twice.
func openTwin(connections *connection.Manager, key string, request invocation.Request) (conversationID, invocationID string, err error) {
	registry, err := connections.Registry()
	if err != nil {
		return "", "", err
	}
	acting, _ := registry.ByKey(key)
	samePerson := func(member conversation.Member) bool {
		other, found := registry.ByKey(member.Key)
		return found && other.Identity == acting.Identity && other.Workspace == acting.Workspace
	}
	pending, err := conversation.Pending(connections.Store)
	for _, listed := range pending {
		// Another conversation's damage is for `status` to report, and stops nothing here.
		c, _ := listed.Open()
		if c == nil {
			continue
		}
		state, readErr := c.Read()
		if readErr != nil || !slices.ContainsFunc(state.Scope.Members, samePerson) {
			continue
		}
		calls, _ := state.OpenCalls()
		for _, call := range calls {
			member, _ := state.Scope.Member(call.Ref)
			if !call.ReadOnly && samePerson(member) && request.Repeats(state, call) {
				return c.ID, call.ID, nil
			}
		}
	}
	return "", "", err
}
