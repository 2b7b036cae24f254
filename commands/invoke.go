package commands

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"

	"bailinghub/core/catalog"
	"bailinghub/core/client"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/modeltools"
)

func waitFlag() cli.Flag {
	return durationFlag("wait", "wait up to this `DURATION` for an approval or a rate limit")
}

func argumentFlags(flags ...cli.Flag) []cli.Flag {
	return append(flags, stringFlag("args", "the arguments, as one `JSON` object"), stringFlag("args-file", "read that object from a `FILE`, or - for stdin"), waitFlag())
}

const argumentsHelp = "name=value takes its type from the tool's schema, so 007 stays a string where one is expected.\nname:=json gives any JSON value."

func invokeCommand() *command {
	return &command{
		name: "invoke", args: "[TOOL] [name=value]...", summary: "Call a business tool in a turn", forModel: true,
		about: "A call is its conversation, turn and call id, and runs at most once: a repeat continues or replays it.\n" + argumentsHelp,
		example: "bailinghub invoke order_refund order_id=A-1001 amount=12.50 --call-id refund --wait 10m\n" +
			`echo "$model_tool_call" | bailinghub invoke --tool-call - --reply openai`,
		flags: inTurn(argumentFlags(
			stringFlag("call-id", "the host's `ID` for this call; needed unless the tool is read-only"), refFlag(),
			stringFlag("tool-call", "take one OpenAI, Anthropic, Gemini, LangChain or MCP tool call from a `FILE`, or - for stdin"),
			stringFlagOr(string(catalog.Native), "reply", "print the answer to that call as the message for a `PROVIDER`: native, "+formatNames),
			boolFlag("allow-duplicate", "run even if an equal write is open or already ran in this turn"))...),
		run: withTurn(runInvoke),
	}
}

func runInvoke(s *step, id client.TurnID) (result, error) {
	if s.flags.IsSet("call-id") && s.flags.String("call-id") == "" {
		return result{}, s.usage("--call-id is empty")
	}
	if s.flags.IsSet("tool-call") {
		return runToolCall(s, id)
	}
	if s.flags.IsSet("reply") {
		return result{}, s.usage("--reply needs --tool-call")
	}
	request, err := s.invocationRequest()
	if err != nil {
		return result{document: invocation.Outcome{State: ledger.NotDispatched}, text: func(*screen) {}}, err
	}
	request.CallID = s.flags.String("call-id")
	request.Ref, request.AllowDuplicate = s.flags.String("ref"), s.flags.Bool("allow-duplicate")
	outcome, err := s.client.Invoke(s.ctx, id, request)
	return shown(outcome, writeOutcome), err
}

func runToolCall(s *step, id client.TurnID) (result, error) {
	if len(s.args) > 0 || s.flags.IsSet("args") || s.flags.IsSet("args-file") || s.flags.IsSet("ref") {
		return result{}, s.usage("--tool-call brings its own tool, authorization and arguments")
	}
	format, err := s.format("reply")
	if err != nil {
		return result{}, err
	}
	document, err := s.readText("tool-call", maxArgumentsFile)
	if err != nil {
		return result{}, err
	}
	call, err := catalog.ParseToolCall([]byte(document))
	if err != nil {
		return result{}, err
	}
	options := client.ToolCallOptions{CallID: s.flags.String("call-id"), Wait: s.wait(), AllowDuplicate: s.flags.Bool("allow-duplicate")}
	if s.flags.IsSet("reply") {
		reply, err := s.client.ReplyToToolCall(s.ctx, id, call, format, options)
		return result{document: reply, holdsFailure: reply != nil}, err
	}
	answer, err := s.client.AnswerToolCall(s.ctx, id, call, options)
	r := result{document: answer}
	if outcome, ok := answer.(invocation.Outcome); ok {
		r = shown(&outcome, writeOutcome)
	}
	r.failure = modeltools.Describe(answer, err, modeltools.HostIDs)
	return r, err
}

// invocationRequest reads the tool, its arguments and the wait.
func (s *step) invocationRequest() (request invocation.Request, err error) {
	if len(s.args) == 0 {
		return request, s.usage("missing TOOL")
	}
	request.Tool, request.Wait = s.args[0], s.wait()
	object, given, err := s.textOrFile("args", maxArgumentsFile)
	if err == nil && given {
		request.Arguments, err = catalog.ArgumentsFromJSON([]byte(object))
	}
	for _, pair := range s.args[1:] {
		if err == nil {
			err = request.Arguments.Add(pair)
		}
	}
	return request, err
}

func (s *step) wait() invocation.Wait {
	wait := invocation.Wait{For: s.flags.Duration("wait")}
	if wait.For > 0 && isTerminal(s.Stderr) {
		wait.Began = func(o invocation.Outcome) {
			s.notice("%s. Waiting up to %s; Ctrl-C leaves it open.", describeOutcome(&o), wait.For)
		}
	}
	return wait
}

func describeOutcome(o *invocation.Outcome) string {
	state := inWords(o.State)
	switch {
	case o.Settled == ledger.Cancelled:
		state = "cancelled"
	case o.Settled != "":
		state = "settled as " + o.Settled
	case o.RetryAfterMS != nil && o.State == ledger.RejectedBeforeDispatch:
		state = "rate-limited for " + (time.Duration(*o.RetryAfterMS) * time.Millisecond).Round(time.Second).String()
	case o.Approval == "approved":
		state = "approved, and not yet run"
	case o.State == ledger.Executed && o.Replayed:
		state = "executed earlier, and not again"
	}
	return o.Tool + ": " + state
}

func writeOutcome(out *screen, o *invocation.Outcome) {
	if o.ID == "" || o.State == ledger.NotDispatched {
		return
	}
	out.line("%s", describeOutcome(o))
	if data := o.Data.Clone(); data != nil && data.Indent(jsontext.WithIndent("  ")) == nil {
		out.line("%s", data)
	} else if o.Text != "" {
		out.line("%s", o.Text)
	}
	if o.Truncated {
		out.line("(The Hub cut this result.)")
	}
	if !o.OK {
		out.line("Invocation %s", ledger.ShortID(o.ID))
	}
}
