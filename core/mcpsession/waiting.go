package mcpsession

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
)

const (
	// askedAtOnce bounds what open approvals add to a tool call. The others come next time.
	askedAtOnce = 4
	// newsWait is how long a finished tool call waits for the Hub's word on them.
	newsWait = time.Second
)

// EarlierCall is news of a call that the model last knew as awaiting approval, or as cancelled.
type EarlierCall struct {
	invocation.Outcome
	RequestID  string `json:"request_id,omitempty"`
	NextAction string `json:"next_action"`
}

// waitingCalls is the calls whose outcome the model has yet to hear.
type waitingCalls struct {
	mu sync.Mutex
	// calls has the one that was asked about longest ago first.
	calls []waitingCall
}

type waitingCall struct {
	id, requestID string
	// approved means that the model knows of the approval.
	approved bool
}

// recall finds the calls that an earlier process left waiting, with or without an
// outcome by now. One that cannot be read is for the operator's status to report.
func (w *waitingCalls) recall(ctx context.Context, p *participant) {
	for _, id := range p.withNews {
		c, err := conversation.Open(p.Connections.Store, id)
		if err != nil {
			continue
		}
		state, err := c.Read(ctx)
		if err != nil {
			continue
		}
		late, _ := state.UnreportedCalls()
		for _, each := range late {
			w.calls = append(w.calls, waitingCall{id: each.Call.ID, requestID: each.Call.CallID})
		}
		open, _ := state.OpenCalls()
		for _, call := range open {
			if call.State == ledger.AwaitingApproval || state.Head.Withdrawn(call) {
				w.calls = append(w.calls, waitingCall{id: call.ID, requestID: call.CallID})
			}
		}
	}
}

// markReported keeps a later server, or a watcher, from announcing an outcome again.
func (s *Session) markReported(ctx context.Context, outcome invocation.Outcome) {
	if outcome.ID == "" || awaitsApproval(outcome) {
		return
	}
	p := s.latest()
	g, _, err := p.Reach(ctx, outcome.ID, false)
	if err != nil {
		return
	}
	if state, err := g.Read(ctx); err != nil || len(state.Head.Unreported) == 0 {
		return
	}
	if call, _ := p.Ledger().ByInvocation(ctx, outcome.ID); call != nil && call.State == outcome.State {
		_ = g.MarkReported(ctx, call) // if this fails, it is only told twice
	}
}

func stringArgument(call catalog.ToolCall, name string) string {
	return gjson.GetBytes(call.Input, name).Str
}

// named returns the id of the earlier call that a tool call is about, or "".
func (w *waitingCalls) named(call catalog.ToolCall) string {
	switch call.Name {
	case catalog.ResumeTool, catalog.InspectTool:
		return stringArgument(call, "invocation_id")
	case catalog.InvokeTool:
		requestID := stringArgument(call, "request_id")
		w.mu.Lock()
		defer w.mu.Unlock()
		if i := slices.IndexFunc(w.calls, func(c waitingCall) bool { return c.requestID == requestID }); i >= 0 && requestID != "" {
			return w.calls[i].id
		}
	}
	return ""
}

// add makes a later answer tell what became of a call.
func (w *waitingCalls) add(call *ledger.Call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.index(call.ID) < 0 {
		w.calls = slices.Insert(w.calls, 0, waitingCall{id: call.ID, requestID: call.CallID})
	}
}

// told records what the model is about to read of a call.
func (w *waitingCalls) told(outcome invocation.Outcome, call catalog.ToolCall) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.update(outcome, stringArgument(call, "request_id"))
}

func (w *waitingCalls) update(outcome invocation.Outcome, requestID string) {
	if i := w.index(outcome.ID); i >= 0 {
		requestID = cmp.Or(requestID, w.calls[i].requestID)
		w.calls = slices.Delete(w.calls, i, i+1)
	}
	if awaitsApproval(outcome) {
		w.calls = append(w.calls, waitingCall{outcome.ID, requestID, outcome.Approval == "approved"})
	}
}

func (w *waitingCalls) index(id string) int {
	return slices.IndexFunc(w.calls, func(c waitingCall) bool { return c.id == id })
}

func awaitsApproval(outcome invocation.Outcome) bool {
	return outcome.State == ledger.AwaitingApproval && outcome.Settled == ""
}

// next picks the calls to ask about, and puts them last.
func (w *waitingCalls) next(except string) (ids []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := min(len(w.calls), askedAtOnce)
	for _, call := range w.calls[:n] {
		if call.id != except {
			ids = append(ids, call.id)
		}
	}
	w.calls = slices.Concat(w.calls[n:], w.calls[:n])
	return ids
}

// news keeps the outcomes that the model does not know, and counts them as told.
func (w *waitingCalls) news(outcomes []invocation.Outcome) (news []EarlierCall) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, outcome := range outcomes {
		i := w.index(outcome.ID)
		running := outcome.Settled == "" && (outcome.State == ledger.Unknown || outcome.State == ledger.InProgress)
		if i < 0 || running || awaitsApproval(outcome) && (w.calls[i].approved || outcome.Approval != "approved") {
			continue
		}
		next := "Tell the user. Do not call the tool again."
		if awaitsApproval(outcome) || outcome.RetryAfterMS != nil {
			next = "It is approved and has not run. If the user still wants it, use " + catalog.ResumeTool + "."
		}
		news = append(news, EarlierCall{outcome, w.calls[i].requestID, next})
		w.update(outcome, "")
	}
	return news
}

// askAboutWaiting reads receipts beside a tool call, so that they cost it no round.
// It never runs a call: the tool that the host allowed may have been a read.
func (s *Session) askAboutWaiting(ctx context.Context, except string) (await func() []invocation.Outcome, stop func()) {
	ids := s.waiting.next(except)
	ctx, cancel := context.WithCancel(ctx)
	outcomes := make([]invocation.Outcome, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() {
			g, _, err := s.latest().Reach(ctx, id, false)
			if err != nil {
				return
			}
			// A verdict that is stored counts even if the Hub cannot be asked.
			if outcome, err := invocation.Inspect(ctx, g, id); fault.ClassOf(err) != fault.Storage {
				outcomes[i] = outcome
			}
		})
	}
	stop = func() {
		cancel()
		asking.Wait()
	}
	return func() []invocation.Outcome {
		defer time.AfterFunc(newsWait, cancel).Stop()
		asking.Wait()
		return outcomes
	}, stop
}
