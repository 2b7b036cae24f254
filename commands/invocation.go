package commands

import (
	"fmt"
	"strconv"
	"strings"

	"bailinghub/core/client"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/operator"
	"bailinghub/core/words"
)

const callIDHelp = "ID is an invocation id, its first 8 or more characters, or the --id of a `call` or batch row."

func invocationCommand() *command {
	return &command{
		name: "invocation", summary: "Find, read, resume, settle and cancel earlier calls", example: "bailinghub invocation list --all --state open", forModel: true,
		children: []*command{{
			name: "list", summary: "List calls from local records, without asking the Hub", forModel: true,
			example: "bailinghub invocation list --all --state open",
			flags:   inConversation(allFlag("conversation"), stringFlag("state", "only calls in this `STATE`, or open for all that need a result")),
			run:     oneOrAll(withConversation(runInvocationList), runInvocationListAll),
		}, {
			name: "inspect", args: "ID", summary: "Read a call's receipt; this never runs it", forModel: true,
			about: callIDHelp, example: "bailinghub invocation inspect 3fa9c2d1e07b\nbailinghub invocation inspect refund-0412", flags: inConversation(),
			run: func(s *step) (result, error) { return shownOutcome(s.client.Inspect(s.ctx, s.callID())) },
		}, {
			name: "resume", args: "[ID]", summary: "Continue a call, which runs it if it is approved", forModel: true,
			about:   "Needs no open turn. With --all, takes only the calls that a person has approved.\n" + callIDHelp,
			example: "bailinghub invocation resume \"$id\" --wait 10m\nbailinghub invocation resume --all --dry-run",
			flags: inConversation(waitFlag(), allFlag("approved call"), boolFlag("dry-run", "with --all, only show what would run"),
				boolFlag("rate-limited", "with --all, also run the calls that only a rate limit holds back")),
			run: oneOrAll(runInvocationResume, runInvocationResumeAll),
		}, watchCommand(), {
			name: "settle", args: "ID", summary: "Record a person's verdict on an open call", forModel: true,
			about:   "Check the business system first. The verdict is local, and the call is never resumed again.\n" + callIDHelp,
			example: `bailinghub invocation settle "$id" --outcome applied`,
			flags:   inConversation(stringFlag("outcome", "what really happened: `applied|not-applied|abandoned`")), run: runInvocationSettle,
		}, {
			name: "cancel", args: "ID", summary: "Withdraw a call that has not run, so that nothing here resumes it", forModel: true,
			about:   "Its id stays closed. An approval stays open on the Hub, but approving it runs nothing.\n" + callIDHelp,
			example: `bailinghub invocation cancel "$id"`, flags: inConversation(), run: runInvocationCancel,
		}},
	}
}

func (s *step) callID() client.CallID {
	id := client.CallID{Invocation: s.firstArg()}
	if named := s.setting("conversation", "CONVERSATION"); named != "" || s.flags.IsSet("conversation") {
		id.Conversation = &named
	}
	return id
}

func shownOutcome(outcome *invocation.Outcome, err error) (result, error) {
	if outcome != nil && fault.Is(err, fault.InvocationUnbound) {
		err = fault.From(err).Detailed("%s, which --conversation or BAILINGHUB_CONVERSATION names", fault.From(err).Detail)
	}
	return shown(outcome, writeOutcome), err
}

func runInvocationResume(s *step) (result, error) {
	if len(s.args) == 0 || s.flags.Bool("dry-run") || s.flags.Bool("rate-limited") {
		return result{}, s.usage("give an ID, or --all; --dry-run and --rate-limited need --all")
	}
	return shownOutcome(s.client.Resume(s.ctx, s.callID(), s.wait()))
}

func runInvocationSettle(s *step) (result, error) {
	verdict, err := s.choice("outcome", ledger.Applied, ledger.NotApplied, ledger.Abandoned)
	if err != nil || !s.flags.IsSet("outcome") {
		return result{}, s.usage("--outcome must be applied, not-applied or abandoned")
	}
	return shownOutcome(s.client.Settle(s.ctx, s.callID(), verdict))
}

func runInvocationCancel(s *step) (result, error) {
	outcome, err := s.client.Cancel(s.ctx, s.callID())
	if err == nil && outcome.ApprovalID > 0 {
		s.notice("bailinghub: approval %d stays open on the Hub. Approving it runs nothing; ask its approver to deny it.", outcome.ApprovalID)
	}
	return shownOutcome(outcome, err)
}

func runInvocationResumeAll(s *step) (result, error) {
	options := operator.ResumeOptions{DryRun: s.flags.Bool("dry-run"), RateLimited: s.flags.Bool("rate-limited"), Wait: s.flags.Duration("wait")}
	if options.DryRun && options.Wait > 0 {
		return result{}, s.usage("--dry-run does not wait")
	}
	rows, err := s.client.ResumeAll(s.ctx, options)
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

func runInvocationList(s *step, id string) (result, error) {
	filter, err := s.stateFilter()
	if err != nil {
		return result{}, err
	}
	calls, err := s.client.Calls(s.ctx, id, filter)
	if err != nil {
		return result{}, err
	}
	return result{document: map[string]any{"invocations": calls}, text: func(out *screen) { writeCalls(out, calls) }}, nil
}

func runInvocationListAll(s *step) (result, error) {
	filter, err := s.stateFilter()
	if err != nil {
		return result{}, err
	}
	all, err := s.client.AllCalls(s.ctx, filter)
	return shown(all, func(out *screen, all *client.AllCalls) {
		writeCalls(out, all.Calls)
		writeFailures(out, all.Unreadable)
	}), err
}

func writeCalls(out *screen, calls []invocation.Listed) {
	if calls == nil {
		out.line("No calls.")
		return
	}
	for _, c := range calls {
		state := describeState(c.State, c.Settled, !c.RetryAt.IsZero())
		out.line("%s  %s: %s, made %s", ledger.ShortID(c.ID), c.Tool, state, words.Relative(c.CreatedAt))
		out.line("  conversation %s, turn %s, call %s", clipped(c.Conversation, 24), clipped(c.Turn, 8), clipped(c.CallID, 18))
	}
}

// describeState says where a stored call stands.
func describeState(state ledger.State, settled string, mayBeRetried bool) string {
	switch {
	case settled == ledger.Cancelled:
		return "cancelled"
	case settled != "":
		return "settled as " + settled
	case mayBeRetried && state == ledger.RejectedBeforeDispatch:
		return "rate-limited"
	}
	return inWords(state)
}
