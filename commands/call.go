package commands

import "bailinghub/core/call"

func callCommand() *command {
	return &command{
		name: "call", args: "TOOL [name=value]...", summary: "Run one governed action in one line, safe to rerun",
		about: "Makes a conversation and a turn for the one call, and archives them. An id runs at most once in this home,\n" +
			"even across a new login. The exit code is the business outcome's.\n" + argumentsHelp,
		example: `bailinghub call stock_adjust sku=MUG-1 delta=-2 --connection warehouse --id breakage-0412 --reason "Two mugs broke"`,
		flags: argumentFlags(stringFlag("connection", "act as the connection with this `NAME`"),
			stringFlag("id", "an `ID` for this action; needed unless the tool is read-only"), stringFlag("reason", "`TEXT` for the audit trail"),
			boolFlag("allow-duplicate", "run even if an equal write is still open")),
		run: runCall,
	}
}

func runCall(s *step) (result, error) {
	if s.flags.String("connection") == "" {
		return result{}, s.usage("missing --connection; `call` never picks an identity by default")
	}
	if s.flags.IsSet("id") && s.flags.String("id") == "" {
		return result{}, s.usage("--id is empty")
	}
	request, err := s.invocationRequest()
	if err != nil {
		return result{}, err
	}
	request.CallID, request.AllowDuplicate = s.flags.String("id"), s.flags.Bool("allow-duplicate")
	called, err := s.client.Call(s.ctx, call.Request{
		Connection: s.flags.String("connection"), Reason: s.flags.String("reason"), Request: request,
	})
	return shown(called, func(out *screen, called *call.Result) {
		writeOutcome(out, &called.Outcome)
		if called.OK && !called.Delivered {
			out.line("Its audit trail is saved but not yet delivered. Run `bailinghub sync --all` later.")
		}
	}), err
}
