package watch

import (
	"context"
	"sync/atomic"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/operator"
	"bailinghub/core/scope"
)

// heardGrace is how long a turn whose model has an outcome gets to answer with it.
const heardGrace = 10 * time.Minute

// memory is what this process knows of one conversation. Losing it only repeats work.
type memory struct {
	// visiting is set by the one visit that may use the rest.
	visiting atomic.Bool
	// asked is by invocation id.
	asked map[string]question
	// reported holds the outcomes that were handed over and are still unreported.
	reported map[outcomeKey]bool
	// problem is the latest visit's, and told the code of the one that was passed on.
	problem error
	told    string
}

type question struct {
	at      time.Time
	problem error
}

type outcomeKey struct {
	id, settled string
	state       ledger.State
}

// visit returns the conversation's id, or its folder if that cannot be read.
func (w *watcher) visit(ctx context.Context, listed conversation.Listed, known *memory) (string, error) {
	state, err := listed.Read(ctx)
	if err != nil || state.ID == "" {
		return listed.Folder(), err
	}
	g := scope.Group{Conversation: state.Conversation, Connections: w.connections}
	// What is known already must not wait for a slow Hub.
	_ = w.reportUnreported(ctx, g, state, known, nil)
	results, problem := w.followOpenCalls(ctx, g, state, known)
	if len(state.Head.OpenCalls) > 0 {
		g.ClearStale(ctx)
		if state, err = g.Read(ctx); err != nil {
			return g.ID, err
		}
	}
	err = w.reportUnreported(ctx, g, state, known, results)
	if len(results) > 0 {
		operator.FinishOwned(ctx, g)
	}
	state.ForgetExpired(ctx)
	return g.ID, fault.Worst(err, problem)
}

// followOpenCalls asks the Hub about the calls that are due. It returns the answers of
// those that a resume ended, since their text is never stored.
func (w *watcher) followOpenCalls(ctx context.Context, g scope.Group, state *conversation.State, known *memory) (results map[string]Line, problem error) {
	calls, problem := state.ReadableOpenCalls()
	results, asked := map[string]Line{}, map[string]question{}
	for _, call := range calls {
		// A call without an approval is its sender's for as long as its turn runs.
		if !call.Unfinished() || call.ApprovalID == 0 && (call.RateLimited() || state.IsOpen(call.Turn)) {
			continue
		}
		last := known.asked[call.ID]
		if time.Since(last.at) >= askingInterval(call) && ctx.Err() == nil {
			outcome, err := w.ask(ctx, g, state, call)
			last = question{at: time.Now()}
			switch {
			case !outcome.Final() && fault.ClassOf(err) == fault.Pending:
				last.problem = outcome.Unconfirmed
			case !outcome.Final() && fault.Is(err, fault.CapabilityChanged):
				last.problem = fault.From(err).Detailed("invocation %s", call.ID)
			case !outcome.Final() || fault.ClassOf(err) == fault.Storage:
				last.problem = err
			case w.Resume:
				results[call.ID] = newLine(call, outcome, err)
			default:
				results[call.ID] = Line{}
			}
		}
		asked[call.ID], problem = last, fault.Worst(problem, last.problem)
	}
	known.asked = asked
	return results, problem
}

// askingInterval grows with the wait, so that a day-old approval costs the Hub little.
func askingInterval(call *ledger.Call) time.Duration {
	return min(max(time.Second, time.Since(call.CreatedAt)/20), longestPause)
}

func (w *watcher) ask(ctx context.Context, g scope.Group, state *conversation.State, call *ledger.Call) (invocation.Outcome, error) {
	if err := g.Blocked(ctx, state); err != nil {
		return invocation.Outcome{}, err
	}
	if err := state.LeaveUnattended(ctx, call); err != nil {
		return invocation.Outcome{}, err
	}
	if w.Resume {
		return invocation.Resume(ctx, g, call.ID, invocation.Resumption{OnlyApproved: true})
	}
	return invocation.Inspect(ctx, g, call.ID)
}

func (w *watcher) reportUnreported(ctx context.Context, g scope.Group, state *conversation.State, known *memory, results map[string]Line) error {
	unreported, failure := state.UnreportedCalls()
	reported := map[outcomeKey]bool{}
	if failure != nil && known.reported != nil {
		// What could not be read may have been handed over.
		reported = known.reported
	}
	for _, late := range unreported {
		call := late.Call
		key := outcomeKey{call.ID, call.Settled, call.State}
		if !known.reported[key] {
			if late.Heard && time.Since(late.At) < heardGrace {
				continue
			}
			line := results[call.ID]
			if line.State != call.State || line.Settled != call.Settled {
				outcome, err := invocation.Replay(ctx, g, call)
				line = newLine(call, outcome, err)
			}
			if ctx.Err() != nil {
				break
			}
			w.report(line)
		}
		reported[key] = true
	}
	known.reported = reported
	return failure
}

func newLine(call *ledger.Call, outcome invocation.Outcome, verdict error) Line {
	return Line{Conversation: call.Conversation, Turn: call.Turn, CallID: call.CallID, Outcome: outcome, Error: fault.ForModel(verdict)}
}
