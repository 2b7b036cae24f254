package commands

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"bailinghub/core/call"
)

// actionFlags are those that `call` and `batch` share.
func actionFlags(flags ...cli.Flag) []cli.Flag {
	return append(append([]cli.Flag{stringFlag("connection", "act as the connection with this `NAME`")}, flags...),
		stringFlag("expect", "a `CONDITION` that the result must meet, such as code==0"),
		boolFlag("dry-run", "check everything, say what would happen, and change nothing"),
		boolFlag("allow-duplicate", "run even if an equal write is still open"))
}

// actionConnection also refuses the flags that an unset shell variable leaves empty.
func (s *step) actionConnection() (string, error) {
	if s.flags.String("connection") == "" {
		return "", s.usage("missing --connection; `%s` never picks an identity by default", s.line.command().name)
	}
	for _, flag := range []string{"id", "expect", "rate", "report"} {
		if s.flags.IsSet(flag) && s.flags.String(flag) == "" {
			return "", s.usage("--%s is empty", flag)
		}
	}
	return s.flags.String("connection"), nil
}

func callCommand() *command {
	return &command{
		name: "call", args: "TOOL [name=value]...", summary: "Run one governed action in one line, safe to rerun",
		about: "Makes a conversation and a turn for the one call, and archives them. An id runs at most once in this home,\n" +
			"even across a new login. The exit code is the business outcome's.\n" + argumentsHelp,
		example: `bailinghub call stock_adjust sku=MUG-1 delta=-2 --connection warehouse --id breakage-0412 --reason "Two mugs broke"`,
		flags: argumentFlags(actionFlags(
			stringFlag("id", "an `ID` for this action; needed unless the tool is read-only"), stringFlag("reason", "`TEXT` for the audit trail"))...),
		run: runCall,
	}
}

func runCall(s *step) (result, error) {
	connection, err := s.actionConnection()
	if err != nil {
		return result{}, err
	}
	request := call.Request{Connection: connection, Reason: s.flags.String("reason")}
	if request.Request, err = s.invocationRequest(); err != nil {
		return result{}, err
	}
	request.CallID, request.AllowDuplicate, request.Expect = s.flags.String("id"), s.flags.Bool("allow-duplicate"), s.flags.String("expect")
	if s.flags.Bool("dry-run") {
		trial, err := s.client.TryCall(s.ctx, request)
		return shown(trial, writeTrial), err
	}
	called, err := s.client.Call(s.ctx, request)
	return shown(called, func(out *screen, called *call.Result) {
		writeOutcome(out, &called.Outcome)
		if called.OK && !called.Delivered {
			out.line(undeliveredTrail)
		}
	}), err
}

const undeliveredTrail = "Its audit trail is saved but not yet delivered. Run `bailinghub sync --all` later."

func writeTrial(out *screen, trial *call.Trial) {
	switch {
	case trial.Would == call.WouldReplay:
		out.line("This id is closed, as %s. It would not run again.", inWords(cmp.Or(trial.Settled, string(trial.State))))
	case trial.Would == call.WouldContinue:
		out.line("This id is still open, as %s. That call would be continued.", inWords(trial.State))
	case *trial.ApprovalRequired:
		out.line("Would ask for an approval of %s with %s", trial.Tool, trial.Arguments)
	default:
		out.line("Would run %s with %s", trial.Tool, trial.Arguments)
	}
	out.line("Nothing was changed.")
}
