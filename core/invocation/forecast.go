package invocation

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"context"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
)

// Forecast is what the ledger says about a request that has not been made.
type Forecast struct {
	// Outcome is the stored call that the request repeats, or else NotDispatched.
	Outcome
	// Verdict is the failure that the stored call stands for, if any.
	Verdict error
	// New means that the request would make an attempt, and Unfinished that it
	// would continue one. Otherwise it would only replay.
	New, Unfinished bool

	sender *sender
}

// Foresee reads what a request would meet. It sends and stores nothing, and fails
// if the request's id would be refused.
func Foresee(ctx context.Context, connections *connection.Manager, caller Caller, request Request) (Forecast, error) {
	s, err := newSender(connections, caller, request)
	if err == nil {
		s.call, err = s.find(ctx)
	}
	if s.readsAgain(ctx, s.call) {
		s.call = nil
	}
	if err == nil && s.call.NeverRan() {
		err = s.checkNewID()
	}
	s.replayed = !s.call.NeverRan()
	outcome, verdict := s.conclude(err)
	if err != nil {
		return Forecast{Outcome: outcome}, verdict
	}
	return Forecast{outcome, verdict, s.call.NeverRan(), s.call != nil && s.call.Unfinished(), s}, nil
}

// Vet checks a new attempt's tool and arguments, and asks the duplicate guard.
func (f Forecast) Vet(ctx context.Context, member conversation.Member, tools *hub.ToolList) error {
	return f.sender.vet(ctx, member, tools)
}

// Lookalikes are the tool's writes whose ids differ from the request's only in spelling.
func (f Forecast) Lookalikes() []*ledger.Call { return f.sender.lookalikeWrites() }

// Arguments is what a request that has passed Vet would send.
func (f Forecast) Arguments() jsontext.Value { return f.sender.arguments }

// FindTool picks a tool from a catalog, or suggests the likeliest name.
func FindTool(tools *hub.ToolList, name string) (hub.Tool, error) {
	if i := slices.IndexFunc(tools.Tools, func(t hub.Tool) bool { return t.Name == name }); i >= 0 {
		return tools.Tools[i], nil
	}
	return hub.Tool{}, withSuggestion(fault.ToolNotFound.New("there is no tool %.64s", name), name, *tools)
}
