package commands

import (
	"fmt"
	"strconv"
	"strings"

	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/operator"
	"bailinghub/core/scope"
)

func invocationCommand() *command {
	return &command{
		name: "invocation", summary: "Find, read, resume and settle earlier calls", example: "bailinghub invocation list --all --state open", forModel: true,
		children: []*command{{
			name: "list", summary: "List calls from local records, without asking the Hub", forModel: true,
			example: "bailinghub invocation list --all --state open",
			flags:   inConversation(allFlag("conversation"), stringFlag("state", "only calls in this `STATE`, or open for all that need a result")),
			run:     oneOrAll(withGroup(runInvocationList), runInvocationListAll),
		}, {
			name: "inspect", args: "ID", summary: "Read a call's receipt; this never runs it", forModel: true,
			example: `bailinghub invocation inspect "$id"`, flags: inConversation(),
			run: withInvocation(func(s *step, g scope.Group) (invocation.Outcome, error) {
				return invocation.Inspect(s.ctx, g, s.firstArg())
			}),
		}, {
			name: "resume", args: "[ID]", summary: "Continue a call, which runs it if it is approved", forModel: true,
			about:   "Needs no open turn. With --all, takes only the calls that a person has approved.",
			example: "bailinghub invocation resume \"$id\" --wait 10m\nbailinghub invocation resume --all --dry-run",
			flags: inConversation(waitFlag(), allFlag("approved call"), boolFlag("dry-run", "with --all, only show what would run"),
				boolFlag("rate-limited", "with --all, also run the calls that only a rate limit holds back")),
			run: oneOrAll(runInvocationResume, runInvocationResumeAll),
		}, {
			name: "settle", args: "ID", summary: "Record a person's verdict on an open call", forModel: true,
			about:   "Check the business system first. The verdict is local, and the call is never resumed again.",
			example: `bailinghub invocation settle "$id" --outcome applied`,
			flags:   inConversation(stringFlag("outcome", "what really happened: `applied|not-applied|abandoned`")), run: runInvocationSettle,
		}},
	}
}

// withInvocation looks for the call's conversation only if none is named, so a
// host's own conversation can never reach another's call.
func withInvocation(run func(*step, scope.Group) (invocation.Outcome, error)) func(*step) (result, error) {
	return withHome(func(s *step, home operator.Home) (r result, err error) {
		var g scope.Group
		id := s.setting("conversation", "CONVERSATION")
		if id == "" && !s.flags.IsSet("conversation") {
			g, err = invocation.Locate(s.ctx, home.Connections, s.firstArg())
		} else {
			g, err = scope.Open(home.Connections, id)
		}
		if err != nil {
			return r, err
		}
		outcome, err := run(s, g)
		if fault.Is(err, fault.InvocationUnbound) {
			err = fault.From(err).Detailed("looked in %q, which --conversation or BAILINGHUB_CONVERSATION names", id)
		}
		return shown(&outcome, writeOutcome), err
	})
}

func runInvocationResume(s *step) (result, error) {
	if len(s.args) == 0 || s.flags.Bool("dry-run") || s.flags.Bool("rate-limited") {
		return result{}, s.usage("give an ID, or --all; --dry-run and --rate-limited need --all")
	}
	return withInvocation(func(s *step, g scope.Group) (invocation.Outcome, error) {
		defer operator.FinishOwned(s.ctx, g)
		return invocation.Resume(s.ctx, g, s.firstArg(), invocation.Resumption{Wait: s.wait()})
	})(s)
}

func runInvocationSettle(s *step) (result, error) {
	verdict, err := s.choice("outcome", ledger.Applied, ledger.NotApplied, ledger.Abandoned)
	if err != nil || !s.flags.IsSet("outcome") {
		return result{}, s.usage("--outcome must be applied, not-applied or abandoned")
	}
	return withInvocation(func(s *step, g scope.Group) (invocation.Outcome, error) {
		defer operator.FinishOwned(s.ctx, g)
		return invocation.Settle(s.ctx, g, s.firstArg(), verdict)
	})(s)
}

func runInvocationResumeAll(s *step, home operator.Home) (result, error) {
	options := operator.ResumeOptions{DryRun: s.flags.Bool("dry-run"), RateLimited: s.flags.Bool("rate-limited"), Wait: s.flags.Duration("wait")}
	if options.DryRun && options.Wait > 0 {
		return result{}, s.usage("--dry-run does not wait")
	}
	rows, err := home.ResumeAll(s.ctx, options)
	counts := operator.CountResumed(rows)
	r := swept(rows, []string{"CALLS", "WAITING"}, func(r operator.Resumed) []string {
		var calls []string
		for _, call := range r.Calls {
			calls = append(calls, describeOutcome(&call.Outcome))
		}
		return []string{strings.Join(calls, "; "), strconv.Itoa(r.Waiting + r.RateLimited)}
	}, describeCounts(counts))
	r.document.(map[string]any)["calls"] = counts
	return r, err
}

func describeCounts(counts operator.ResumeCounts) string {
	var parts []string
	for _, part := range []struct {
		count int
		label string
	}{
		{counts.Executed, "executed"}, {counts.Approved, "approved and ready to run"}, {counts.Refused, "denied or refused"},
		{counts.Stopped, "could not be finished"}, {counts.RateLimited, "rate-limited"}, {counts.Waiting, "still awaiting approval"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.count, part.label))
		}
	}
	if parts == nil {
		return "No call awaits a resume."
	}
	return "Calls: " + strings.Join(parts, ", ") + "."
}

func (s *step) stateFilter() (string, error) {
	if !s.flags.IsSet("state") {
		return "", nil
	}
	return s.choice("state", invocation.Filters()...)
}

func runInvocationList(s *step, g scope.Group) (result, error) {
	filter, err := s.stateFilter()
	if err != nil {
		return result{}, err
	}
	calls, err := invocation.List(s.ctx, g.Conversation, filter)
	if err != nil {
		return result{}, err
	}
	return result{document: map[string]any{"invocations": calls}, text: func(out *screen) { writeCalls(out, calls) }}, nil
}

func runInvocationListAll(s *step, home operator.Home) (result, error) {
	filter, err := s.stateFilter()
	if err != nil {
		return result{}, err
	}
	calls, unreadable, err := home.ListCalls(s.ctx, filter)
	return result{
		document: map[string]any{"invocations": calls, "unreadable": unreadable},
		text: func(out *screen) {
			writeCalls(out, calls)
			writeFailures(out, unreadable)
		},
	}, err
}

func writeCalls(out *screen, calls []invocation.Listed) {
	if calls == nil {
		out.line("No calls.")
		return
	}
	// An invocation id must stay whole to be copied, which leaves a table no room.
	for _, c := range calls {
		state := inWords(c.State)
		if c.Settled != "" {
			state = "settled as " + c.Settled
		} else if !c.RetryAt.IsZero() && c.State == ledger.RejectedBeforeDispatch {
			state = "rate-limited"
		}
		out.line("%s: %s, made %s", c.Tool, state, relative(c.CreatedAt))
		out.line("  conversation %s, turn %s, call %s", clipped(c.Conversation, 24), clipped(c.Turn, 8), clipped(c.CallID, 18))
		out.line("  %s", c.ID)
	}
}
