package turn

import (
	"cmp"
	"fmt"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/ledger"
)

// EarlierCall is a call from before this turn that is open, or whose outcome the
// user has not been told.
type EarlierCall struct {
	briefCall
	Conversation string `json:"conversation,omitempty"`
	Turn         string `json:"turn,omitempty"`
	CallID       string `json:"call_id,omitempty"`
	Unreported   bool   `json:"unreported"`
}

// briefCall is as much of an earlier call as a model needs.
type briefCall struct {
	ID             string       `json:"invocation_id,omitempty"`
	Tool           string       `json:"tool,omitempty"`
	Ref            string       `json:"authorization_ref,omitempty"`
	State          ledger.State `json:"state"`
	OK             bool         `json:"ok"`
	Settled        string       `json:"settled,omitempty"`
	BusinessStatus int          `json:"business_status,omitzero"`
	ApprovalID     int64        `json:"approval_id,omitzero"`
	Open           bool         `json:"open"`
	// Inherited marks a call of a conversation that this one continues.
	Inherited bool `json:"inherited,omitzero"`
	// Unreadable stands for any number of calls whose records cannot be read.
	Unreadable bool `json:"unreadable,omitzero"`
}

// earlierCalls lists them oldest first. It never fails, since damage that the turn
// does not touch must not stop it.
func earlierCalls(state *conversation.State) (listed []EarlierCall) {
	var calls []*ledger.Call
	unreported := map[string]bool{}
	line, failure := state.Earlier()
	for _, from := range append(line, state) {
		late, lateErr := from.UnreportedCalls()
		open, openErr := from.ReadableOpenCalls()
		failure = cmp.Or(failure, lateErr, openErr)
		for _, each := range late {
			if state.Head.Reminds(each.LateOutcome) {
				calls, unreported[each.Call.ID] = append(calls, each.Call), true
			}
		}
		calls = append(calls, slices.DeleteFunc(open, func(call *ledger.Call) bool { return unreported[call.ID] })...)
	}
	slices.SortStableFunc(calls, func(a, b *ledger.Call) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, call := range calls {
		inherited := call.Conversation != state.ID
		if !inherited && state.IsOpen(call.Turn) && !unreported[call.ID] {
			continue
		}
		listed = append(listed, EarlierCall{briefCall{
			ID: call.ID, Tool: cmp.Or(call.Alias, call.Tool), Ref: state.RefOf(call), State: call.State, OK: call.Applied(), Settled: call.Settled,
			BusinessStatus: call.BusinessStatus, ApprovalID: call.ApprovalID, Open: call.Open(), Inherited: inherited,
		}, call.Conversation, call.Turn, call.CallID, unreported[call.ID]})
	}
	if failure != nil {
		listed = append(listed, EarlierCall{briefCall: briefCall{State: ledger.Unknown, Open: true, Unreadable: true}})
	}
	return listed
}

const (
	earlierRules = `
These calls are from earlier turns. Never make one again. An open one has no certain outcome yet. Tell the user how each of the others ended, unless you already have.
`
	inheritedRules = "You cannot inspect or resume an inherited one.\n"
)

// earlierPrompt ends the system prompt, so that what comes before it stays cacheable.
func earlierPrompt(calls []EarlierCall) string {
	if calls == nil {
		return ""
	}
	rules := earlierRules
	if slices.ContainsFunc(calls, func(call EarlierCall) bool { return call.Inherited }) {
		rules += inheritedRules
	}
	var brief []briefCall
	for _, call := range calls {
		brief = append(brief, call.briefCall)
	}
	return fmt.Sprintf("%s<data name=\"earlier_calls\">\n%s\n</data>\n", rules, asData(brief))
}
