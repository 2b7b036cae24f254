package commands

import (
	"encoding/json"
	"strings"

	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/sandbox"
)

// playing makes a command that plays one of the sandbox's other parties.
func playing(c command, call func(*step, sandbox.Control) (any, error)) *command {
	c.flags = append(c.flags, stringFlag("hub", "the sandbox's `URL`; default $BAILINGHUB_HUB_URL"))
	c.run = func(s *step) (result, error) {
		return s.control(s.setting("hub", "HUB_URL"), func(control sandbox.Control) (any, error) { return call(s, control) })
	}
	return &c
}

func sandboxControls() []*command {
	decide := func(name, summary string, approve bool) *command {
		return playing(command{name: name, args: "[ID]", summary: summary, example: "bailinghub sandbox " + name + " --all", flags: []cli.Flag{allFlag("pending approval")}},
			func(s *step, c sandbox.Control) (any, error) {
				if s.flags.Bool("all") == (s.firstArg() != "") {
					return nil, s.usage("give an approval or invocation ID, or --all")
				}
				approvals, err := c.Decide(s.ctx, s.firstArg(), approve)
				return map[string]any{"approvals": approvals}, err
			})
	}
	return []*command{
		playing(command{name: "state", summary: "Print what really happened", example: "bailinghub sandbox state --get effects"},
			func(s *step, c sandbox.Control) (any, error) { return c.State(s.ctx) }),
		decide("approve", "Approve a call", true),
		decide("deny", "Deny a call", false),
		playing(command{name: "revoke", summary: "Revoke an account's logins", example: "bailinghub sandbox revoke --account alice", flags: []cli.Flag{stringFlag("account", "the account's `NAME`")}},
			func(s *step, c sandbox.Control) (any, error) {
				sessions, err := c.Revoke(s.ctx, s.flags.String("account"))
				return map[string]any{"sessions": sessions}, err
			}),
		sandboxTaskCommand(),
		playing(command{
			name: "fault", args: "KIND", summary: "Make requests fail", example: "bailinghub sandbox fault drop-response --on invoke --times 1",
			about: "KIND is down, drop-request, drop-response, reconcile, crash, rate-limit, business-500, deadlock, status,\n" +
				"garble, repeat, hold, hold-response, hold-dispatch or gather; or clear, which disarms them all.",
			flags: []cli.Flag{
				stringFlag("on", "the `ENDPOINTS` to hit, separated by commas"), intFlag("times", "hit `N` requests; -1 is until cleared, as down is by default, and 0 clears"),
				intFlag("skip", "let `N` requests through first"), stringFlag("account", "hit only this account's `NAME`"),
				intFlag("status", "for status, garble and repeat, the HTTP status `N`"), stringFlag("code", "and the error `CODE`"), stringFlag("body", "or the whole body's `TEXT`"),
				durationFlag("retry-after", "ask the client to stay away for this `DURATION`"),
			},
		}, playFault),
		playing(command{name: "release", summary: "Let held requests go", example: "bailinghub sandbox release"},
			func(s *step, c sandbox.Control) (any, error) { return c.Release(s.ctx) }),
		playing(command{
			name: "await", summary: "Wait until requests are held or approvals are pending", example: "bailinghub sandbox await --approvals 1",
			about: "Exits 6 after --timeout, which here defaults to 1m.",
			flags: []cli.Flag{intFlag("held", "until `N` requests are held"), intFlag("approvals", "until `N` approvals are pending")},
		}, func(s *step, c sandbox.Control) (any, error) {
			return c.Await(s.ctx, sandbox.Await{Held: s.flags.Int("held"), Approvals: s.flags.Int("approvals")})
		}),
		playing(command{
			name: "set", args: "[JSON]", summary: "Change the sandbox while it runs", example: `bailinghub sandbox set '{"expire_tokens":true}'`,
			about: "JSON can hold paused, expire_tokens, advance_seconds, apps, workspaces, displays, systems, archive, cross_binding,\n" +
				"knowledge, artifacts, bump_revision, client_rate_limit, limit_authorizations, backup, restore and clear_requests.",
			flags: []cli.Flag{stringFlag("tools", "replace the tools `FILE`")},
		}, playSettings),
	}
}

func playFault(s *step, c sandbox.Control) (any, error) {
	if s.firstArg() == "clear" || s.flags.IsSet("times") && s.flags.Int("times") == 0 {
		return c.ClearFaults(s.ctx)
	}
	f := s.flags
	return c.AddFault(s.ctx, sandbox.Fault{
		Kind: s.firstArg(), On: f.String("on"), Account: f.String("account"), Times: f.Int("times"), Skip: f.Int("skip"),
		Status: f.Int("status"), Code: f.String("code"), Body: f.String("body"), RetryAfterMS: int(f.Duration("retry-after").Milliseconds()),
	})
}

func playSettings(s *step, c sandbox.Control) (any, error) {
	var settings sandbox.Settings
	if s.firstArg() != "" {
		decoder := json.NewDecoder(strings.NewReader(s.firstArg()))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&settings); err != nil {
			return nil, s.usage("the settings cannot be read: %v", err)
		}
	}
	tools, err := s.toolsFile()
	if err != nil {
		return nil, err
	}
	if tools != nil {
		settings.Tools = tools
	}
	return c.Set(s.ctx, settings)
}

func sandboxTaskCommand() *command {
	group := &command{name: "task", summary: "Play the administrator of a task", example: `bailinghub sandbox task pause "$task_id"`}
	group.children = append(group.children, playing(command{
		name: "create", summary: "Create a task for a conversation's members",
		example: "bailinghub task members | bailinghub sandbox task create --members - --tools order_get,order_note_add --max-writes 5 --get task_id",
		flags: []cli.Flag{
			stringFlag("members", "a `FILE` with the output of task members, or - for stdin"), stringFlag("tools", "the allowed tools' `NAMES`, separated by commas"),
			intFlag("max-writes", "allow `N` writes; default any number"),
			&cli.IntFlag{Name: "max-concurrent", Value: sandbox.DefaultMaxConcurrent, Usage: "allow `N` calls at once; default 4"},
			stringFlag("expires-at", "end it at this UTC `TIME`, such as 2031-03-04T09:00:00Z"),
		},
	}, playTaskCreate))
	for _, action := range []string{"pause", "resume", "cancel"} {
		group.children = append(group.children, playing(
			command{name: action, args: "ID", summary: strings.ToUpper(action[:1]) + action[1:] + " a task", example: "bailinghub sandbox task " + action + ` "$task_id"`},
			func(s *step, c sandbox.Control) (any, error) { return c.ControlTask(s.ctx, s.firstArg(), action) }))
	}
	return group
}

func playTaskCreate(s *step, c sandbox.Control) (any, error) {
	if !s.flags.IsSet("members") || s.flags.String("tools") == "" {
		return nil, s.usage("a task needs --members and --tools")
	}
	members, err := s.optionalFile("members")
	if err != nil {
		return nil, err
	}
	var request sandbox.TaskRequest
	if err := json.Unmarshal(members, &request); err != nil {
		return nil, fault.InvalidInput.New("--members is not what `bailinghub task members` prints: %v", err)
	}
	for i := range request.Members {
		request.Members[i].AllowedTools = strings.Split(s.flags.String("tools"), ",")
	}
	request.Policy.MaxConcurrent = s.flags.Int("max-concurrent")
	if s.flags.IsSet("max-writes") {
		request.Policy.MaxWriteCalls = new(s.flags.Int("max-writes"))
	}
	if s.flags.IsSet("expires-at") {
		request.Policy.ExpiresAt = new(s.flags.String("expires-at"))
	}
	return c.CreateTask(s.ctx, request)
}
