package mcpsession

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/modeltools"
)

// Answer handles one MCP tool call. Nothing in it can choose a connection, a
// conversation or a file, or lift the duplicate guard.
func (s *Session) Answer(ctx context.Context, call catalog.ToolCall, wait invocation.Wait) Answer {
	return s.answer(ctx, call, func(p *participant) (any, error) { return modeltools.Route(ctx, p, call, wait) })
}

func (s *Session) answer(ctx context.Context, call catalog.ToolCall, route func(*participant) (any, error)) (answer Answer) {
	about := s.waiting.named(call)
	awaitEarlier, stopAsking := s.askAboutWaiting(ctx, about)
	defer stopAsking()
	p, result, err := s.inCurrent(ctx, nil, call, route)
	switch {
	case fault.Is(err, fault.TurnClosed), fault.Is(err, fault.BindingChanged, fault.ConnectionRetiring) && neverSent(result):
		// The turn or the login was ended before anything ran, and a model can start neither.
		_, result, err = s.inCurrent(ctx, nil, call, route)
	case fault.Is(err, fault.ArchiveFull):
		_, result, err = s.inCurrent(ctx, p, call, route)
	}
	answer = Answer{Result: result, Err: forModel(err)}
	outcome, _ := result.(invocation.Outcome)
	earlier := awaitEarlier()
	if errors.Is(context.Cause(ctx), ErrCancelled) && call.Name != catalog.InspectTool {
		if fault.ClassOf(err) != fault.Unavailable {
			// A request that was refused is not a repeat of the call that has its id.
			about = ""
		}
		// Nobody reads this answer, but a failure of the store goes to the log.
		answer.Err = cmp.Or(s.withdraw(ctx, cmp.Or(outcome.ID, about)), answer.Err)
		return answer
	}
	if ctx.Err() == nil {
		// The answer to a call that was stopped may never be read.
		answer.Earlier = s.waiting.news(earlier)
		for _, told := range answer.Earlier {
			s.markReported(ctx, told.Outcome)
		}
		s.markReported(ctx, outcome)
	}
	s.waiting.told(outcome, call)
	switch {
	case outcome.Replayed && outcome.OK && call.Name == catalog.InvokeTool:
		answer.Note = s.replayNote(ctx, outcome.ID)
	case outcome.Settled == ledger.Cancelled && !outcome.OK && err == nil:
		// Its state is still the Hub's, which may be awaiting_approval.
		answer.Note = "This was cancelled, and will not run."
	}
	return answer
}

func (s *Session) inCurrent(ctx context.Context, full *participant, call catalog.ToolCall, route func(*participant) (any, error)) (*participant, any, error) {
	p, err := s.current(ctx, full)
	if err != nil {
		// A write that was sent must not read as one that was not, and needs no new login.
		if p = s.latest(); !p.mayRepeat(ctx, call) {
			return nil, nil, err
		}
	}
	p.calls.Add(1)
	defer p.calls.Add(-1)
	result, err := route(p)
	return p, result, p.noteTaskRequired(ctx, err)
}

func neverSent(result any) bool {
	outcome, isCall := result.(invocation.Outcome)
	return !isCall || outcome.State == ledger.NotDispatched
}

// forModel replaces advice that is meant for a host, which would start a new conversation.
func forModel(err error) error {
	switch {
	case fault.Is(err, fault.ConversationClosed, fault.ArchiveFull):
		return fault.From(err).Next("Stop. A person must restart this MCP server.")
	case fault.Is(err, fault.BindingChanged, fault.LoginLost, fault.LoginRequired):
		return fault.From(err).Next(fault.LoginRequired.Advice)
	}
	return err
}

// replayNote is for a model that reuses an id by mistake, as in a new chat, and would
// take the old result for a new one.
func (s *Session) replayNote(ctx context.Context, id string) string {
	when := "earlier"
	if call, _ := s.latest().Ledger().ByInvocation(ctx, id); call != nil {
		when = "at " + call.SentAt.UTC().Format(time.RFC3339)
	}
	return fmt.Sprintf("Nothing was done now. This request_id already ran %s, and this is that result. If the user wants it done once more, use a new request_id.", when)
}

// Unanswered stands in for the answer to a call that has not stopped in time.
func Unanswered(mayWrite bool, cause error) Answer {
	if !mayWrite {
		return Answer{Err: cause}
	}
	return Answer{
		Result: invocation.Outcome{State: ledger.Unknown},
		Err:    fault.OutcomeUnknown.New("the call may have run").Because(cause).Dispatched(fault.DispatchUnknown).Next("Repeat this very call. Never use a new request_id."),
	}
}
