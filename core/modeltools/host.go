package modeltools

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// HostTurn is the Session of a host that runs its own turns.
type HostTurn struct {
	Group  scope.Group
	TurnID string
	// CallID, if set, is the host's own id for the call, in place of the provider's.
	CallID         string
	AllowDuplicate bool
	// Compact says that the model gets answers without schemas, and so knows
	// only the tools that are listed.
	Compact bool
}

// compactHits is few enough that the hits of two searches are listed together.
const compactHits = 5

// Turn implements Session.
func (h HostTurn) Turn(context.Context) (scope.Group, string, error) { return h.Group, h.TurnID, nil }

// Search implements Session.
func (h HostTurn) Search(ctx context.Context, request turn.SearchRequest) (any, error) {
	if h.Compact {
		request.Limit = cmp.Or(request.Limit, compactHits)
	}
	found, err := turn.Search(ctx, h.Group, h.TurnID, request)
	if found == nil {
		return nil, err
	}
	for ref, failure := range found.Failed {
		found.Failed[ref] = HostIDs.reword(failure, false)
	}
	if !h.Compact {
		return found, err
	}
	return briefly(found), err
}

// Reach implements Session. A host's model reaches only its own conversation.
func (h HostTurn) Reach(ctx context.Context, _ string, _ bool) (scope.Group, string, error) {
	return h.Turn(ctx)
}

// Invoke implements Session. The call names a business tool.
func (h HostTurn) Invoke(ctx context.Context, call catalog.ToolCall, wait invocation.Wait) (any, error) {
	state, err := h.Group.Read(ctx)
	if err != nil {
		return nil, err
	}
	request := invocation.Request{CallID: cmp.Or(h.CallID, call.ID), Tool: call.Name, Wait: wait, AllowDuplicate: h.AllowDuplicate}
	if request.Ref, request.Arguments, err = call.Unwrap(len(state.Scope.Members) > 1); err != nil {
		return nil, err
	}
	if state.Scope.CrossSystem() && state.IsOpen(h.TurnID) {
		if opened, err := h.reachSystem(ctx, state, call, &request); opened != nil || err != nil {
			return opened, err
		}
	}
	outcome, err := h.invoke(ctx, state, call, request)
	if fault.Is(err, fault.AuthorizationRequired) && !gjson.GetBytes(call.Input, "arguments").Exists() {
		err = catalog.NotWrapped()
	}
	return outcome, err
}

func (h HostTurn) hasCounterID(call catalog.ToolCall) bool {
	return h.CallID == "" && call.HasCounterID()
}

// invoke tells the calls that share a counter for an id apart by their content.
func (h HostTurn) invoke(ctx context.Context, state *conversation.State, call catalog.ToolCall, request invocation.Request) (invocation.Outcome, error) {
	if !h.hasCounterID(call) {
		return invocation.Invoke(ctx, h.Group, h.TurnID, request)
	}
	// A call that is stored under the bare id keeps it. If that cannot be read, Invoke says so.
	bare := state.CallID(h.TurnID, call.ID)
	stored, _, err := h.Group.Ledger().Find(ctx, bare)
	if call.ID != "" && (stored != nil || err != nil || state.RequireAbsent(ledger.RecordName(bare.Invocation())) != nil) {
		if outcome, err := invocation.Invoke(ctx, h.Group, h.TurnID, request); !fault.Is(err, fault.IDConflict) {
			return outcome, err
		}
	}
	input := call.Input.Clone()
	_ = input.Canonicalize()
	request.CallID = call.ID + "#" + state.Head.Digest("call", call.Name, string(input))
	earlier, _, _ := h.Group.Ledger().Find(ctx, state.CallID(h.TurnID, request.CallID))
	outcome, err := invocation.Invoke(ctx, h.Group, h.TurnID, request)
	if earlier != nil && outcome.State == ledger.NotDispatched && fault.Is(err, fault.CapabilityChanged) {
		// The usual advice would bring the model back here for ever.
		err = fault.IDConflict.New("this call was first made before its tool changed, and cannot run in this turn")
	}
	return outcome, err
}

// reachSystem finds the member that an unwrapped call is for. If the tool was kept
// from an earlier turn, and its system is not open yet, the call only opens it: the
// model has yet to read that system's instructions. Nor can a repeat of it write.
func (h HostTurn) reachSystem(ctx context.Context, state *conversation.State, call catalog.ToolCall, request *invocation.Request) (any, error) {
	open := state.Head.Turn
	window, err := state.Window(open)
	if err != nil {
		return nil, err
	}
	entry, known := window.Named(call.Name)
	if !known {
		return nil, nil
	}
	if request.Ref == "" && !state.Scope.Audience(false).Wraps(entry) {
		request.Ref = entry.Refs[0]
	}
	onlyOpens, err := state.OnlyOpens(h.TurnID, request.CallID)
	if err != nil || !onlyOpens && (!slices.Contains(entry.Refs, request.Ref) || open.Runs[request.Ref].ID != "") {
		return nil, err
	}
	// Under a counter, the model's next call has this very id.
	if !onlyOpens && !entry.Tool.ReadOnly && request.CallID != "" && !h.hasCounterID(call) {
		err := h.Group.Update(ctx, func(tx *conversation.Tx) error { return tx.MarkOnlyOpens(h.TurnID, request.CallID) })
		if err != nil {
			return nil, err
		}
	}
	found, err := turn.Load(ctx, h.Group, h.TurnID, turn.LoadRequest{Names: []string{entry.Tool.Name}, Ref: request.Ref})
	if found == nil {
		return nil, err
	}
	if err == nil {
		err = fault.TargetNotOpen.New("nothing was done: this call only opened its system").Next("Read the context, then call the tool again.")
	}
	answer := briefly(found)
	answer.State = ledger.NotDispatched
	return answer, err
}
