package commands

import (
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"bailinghub/commands/mcp"
	"bailinghub/core/job"
	"bailinghub/core/mcpsession"
)

func mcpCommand() *command {
	return &command{
		name: "mcp", lasting: true, summary: "Serve MCP on stdin and stdout",
		about: "The flags fix who the server acts as, and no tool can change that. A request_id runs at most once,\n" +
			"also across restarts. With --jobs it serves Client Token jobs instead, configured as for `job`.",
		example: "bailinghub mcp --connection shop --tools 'order_*'\nbailinghub mcp --connection shop --connection warehouse\nbailinghub mcp --jobs",
		flags: []cli.Flag{
			listFlag("connection", "act as the connection with this `NAME`; repeat for several"),
			listFlag("tools", "also list the business tools that match these `PATTERNS`, such as 'order_*,stock_get'"),
			stringFlag("conversation", "the `ID` of the conversation to work in; by default the names decide"),
			&cli.DurationFlag{Name: "wait", Value: mcp.MaxWait, Usage: "let a call wait this `DURATION` for an approval; default and most 20s"},
			boolFlag("jobs", "serve the three Client Token job tools"),
		},
		run: func(s *step) (result, error) { return silence, runMCP(s) },
	}
}

// runMCP keeps stdout for the protocol, even when it fails to start.
func runMCP(s *step) error {
	process := mcp.Process{In: s.Stdin, Out: s.Stdout, Version: version(), Log: s.notice, Encode: encodeDocument}
	options := mcpsession.Options{Connections: s.flags.StringSlice("connection"), AwaitsTask: func(id string) {
		s.notice("bailinghub: nothing runs until a task is bound: bailinghub task bind ID --conversation=%s", quote(id))
	}}
	wait, jobs := s.flags.Duration("wait"), s.flags.Bool("jobs")
	switch {
	case jobs && slices.ContainsFunc([]string{"connection", "tools", "conversation", "wait"}, s.flags.IsSet), !jobs && len(options.Connections) == 0:
		return s.usage("give either --connection or --jobs")
	case jobs:
		service, err := s.jobs()
		if err != nil {
			return err
		}
		return mcp.ServeJobs(s.ctx, process, loggedJobs{service, s})
	case slices.Contains(options.Connections, ""):
		return s.usage("--connection is empty; `mcp` never picks an identity by default")
	case wait > mcp.MaxWait:
		return s.usage("--wait must be at most %s", mcp.MaxWait)
	}
	if s.flags.IsSet("conversation") {
		options.Conversation = new(s.flags.String("conversation"))
	}
	for _, list := range s.flags.StringSlice("tools") {
		for pattern := range strings.SplitSeq(list, ",") {
			options.Tools = append(options.Tools, strings.TrimSpace(pattern))
		}
	}
	session, err := s.client.OpenMCP(s.ctx, options)
	if err != nil {
		return err
	}
	return mcp.Serve(s.ctx, process, session, wait)
}

// loggedJobs tells the operator about trouble that did not stop a job.
type loggedJobs struct {
	*job.Service
	step *step
}

func (j loggedJobs) Submit(ctx context.Context, requestID, input string) (job.Receipt, error) {
	receipt, err := j.Service.Submit(ctx, requestID, input)
	j.step.noticeTrouble(receipt)
	return receipt, err
}
