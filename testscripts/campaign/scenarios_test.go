package campaign

import (
	"slices"

	"bailinghub/core/sandbox"
)

// scenario leads up to one state-changing command.
type scenario struct {
	name   string
	script func(*chatHarness) command
	// exit is the command's when nothing goes wrong, and reaches is an operation
	// that it must then make, which shows that the script sets up what it means to.
	exit    int
	reaches string
	// oldCore also plays it on Core 0.7, where recovery has no receipts.
	oldCore bool
	// makesRoom means that the command must work on a full disk, and free some of it.
	makesRoom bool
}

// chatHarness is a harness with one conversation.
type chatHarness struct {
	*harness
	chat *chat
	// actor is the last member, so that acting as the first by default would show.
	actor person
	// do runs a step that leads up to the command.
	do func(command) *run
}

func newChatHarness(h *harness, s shape) *chatHarness {
	h.logIn(s.members...)
	return &chatHarness{h, h.newChat(s), s.members[len(s.members)-1], h.run}
}

func (s *chatHarness) scoped() *chat {
	s.do(s.chat.setScope())
	return s.chat
}

func (s *chatHarness) started() *chat {
	s.do(s.scoped().start())
	return s.chat
}

// ready leaves the actor with a run and its tools.
func (s *chatHarness) ready() *chat {
	if s.started().crossSystem() {
		s.do(s.chat.search(s.actor))
	}
	return s.chat
}

func (s *chatHarness) invoke(tool string) command { return s.ready().invoke(s.actor, tool) }

func (s *chatHarness) after(cmd command) command {
	s.do(cmd)
	return cmd
}

func (s *chatHarness) approved(cmd command) command {
	s.do(cmd)
	s.decide(true)
	return cmd
}

func (s *chatHarness) interrupted(cmd command, m mishap, at string) command {
	s.runWith(cmd, fault{mishap: m, at: at}, nil)
	return cmd
}

// undelivered leaves a turn that is completed locally, and nowhere else.
func (s *chatHarness) undelivered() {
	s.interrupted(s.ready().complete(), dieBefore, proveEndpoint)
}

func (s *chatHarness) bindTask() command { return s.scoped().bindTask() }

const (
	headWrite       = "write conversations/*/head"
	appendEndpoint  = "POST events"
	revokeEndpoint  = "POST revoke"
	catalogEndpoint = "GET tools"
)

var scenarios = []scenario{
	{name: "scope set", reaches: headWrite, script: func(s *chatHarness) command { return s.chat.setScope() }},
	{name: "turn start", reaches: headWrite, script: func(s *chatHarness) command { return s.scoped().start() }},
	{name: "turn start over an open turn", reaches: headWrite, script: func(s *chatHarness) command {
		s.do(s.invoke(refundTool))
		return s.chat.start()
	}},
	{name: "turn message", reaches: headWrite, script: func(s *chatHarness) command { return s.started().say() }},
	{name: "turn message that moves the journal to files", reaches: "write conversations/*/journal", script: func(s *chatHarness) command {
		s.do(s.invoke(noteTool))
		for range 11 {
			s.run(s.chat.say())
		}
		return s.chat.say()
	}},
	{name: "turn complete", reaches: appendEndpoint, script: func(s *chatHarness) command {
		s.do(s.invoke(noteTool))
		return s.chat.complete()
	}},
	{name: "tools search", reaches: searchEndpoint, script: func(s *chatHarness) command { return s.started().search(s.actor) }},
	{name: "invoke", reaches: invokeEndpoint, oldCore: true, script: func(s *chatHarness) command { return s.invoke(noteTool) }},
	{name: "invoke that needs approval", exit: 8, reaches: invokeEndpoint, script: func(s *chatHarness) command { return s.invoke(refundTool) }},
	{name: "invoke once approved", reaches: resumeEndpoint, oldCore: true, script: func(s *chatHarness) command { return s.approved(s.invoke(refundTool)) }},
	{name: "invoke after a lost response", reaches: headWrite, oldCore: true, script: func(s *chatHarness) command {
		return s.interrupted(s.invoke(noteTool), dieAfter, invokeEndpoint)
	}},
	{name: "invoke after a lost request", reaches: invokeEndpoint, oldCore: true, script: func(s *chatHarness) command {
		return s.interrupted(s.invoke(noteTool), dieBefore, invokeEndpoint)
	}},
	{name: "invoke by lookup", reaches: catalogEndpoint, script: func(s *chatHarness) command { return s.invoke(rareTool) }},
	{name: "invoke after a catalog change", reaches: catalogEndpoint, script: func(s *chatHarness) command {
		cmd := s.invoke(noteTool)
		s.set("the revision moves", sandbox.Settings{BumpRevision: true})
		return cmd
	}},
	{name: "invoke with a token refresh", reaches: tokenEndpoint, script: func(s *chatHarness) command {
		cmd := s.invoke(noteTool)
		s.expireTokens()
		return cmd
	}},
	{name: "invoke under a task", reaches: invokeEndpoint, script: func(s *chatHarness) command {
		s.do(s.bindTask())
		return s.invoke(noteTool)
	}},
	{name: "invocation resume", reaches: resumeEndpoint, oldCore: true, script: func(s *chatHarness) command {
		cmd := s.approved(s.invoke(refundTool))
		s.do(s.chat.complete())
		return cmd.call.resume()
	}},
	{name: "invocation resume --all", reaches: resumeEndpoint, script: func(s *chatHarness) command {
		s.approved(s.invoke(refundTool))
		return resumeAll()
	}},
	{name: "invocation settle", reaches: headWrite, script: func(s *chatHarness) command {
		s.misbehave("reconcile")
		return s.after(s.invoke(noteTool)).call.settle()
	}},
	{name: "invocation cancel", reaches: headWrite, script: func(s *chatHarness) command {
		// An invoke that is killed may leave a request on its way, and then a cancel must refuse.
		s.do = s.run
		return s.approved(s.invoke(refundTool)).call.cancel()
	}},
	{name: "call", reaches: appendEndpoint, oldCore: true, script: func(s *chatHarness) command { return s.act(s.actor, noteTool) }},
	{name: "call once approved", reaches: resumeEndpoint, script: func(s *chatHarness) command { return s.approved(s.act(s.actor, refundTool)) }},
	{name: "call after a refusal", reaches: invokeEndpoint, oldCore: true, script: func(s *chatHarness) command {
		s.refuseNextCall()
		return s.after(s.act(s.actor, noteTool))
	}},
	{name: "batch", reaches: invokeEndpoint, script: func(s *chatHarness) command {
		s.limitRate(1)
		return batchOf(s.newRows(s.actor, noteTool, 2))
	}},
	{name: "batch once decided", exit: 5, reaches: resumeEndpoint, script: func(s *chatHarness) command {
		cmd := s.after(batchOf(s.newRows(s.actor, refundTool, 2)))
		s.decideRows(cmd.rows[0])
		return cmd
	}},
	{name: "MCP write", reaches: invokeEndpoint, oldCore: true, script: func(s *chatHarness) command { return s.newServer(s.actor).invoke(noteTool) }},
	{name: "MCP write once approved", reaches: resumeEndpoint, script: func(s *chatHarness) command {
		return s.approved(s.newServer(s.actor).invoke(refundTool))
	}},
	{name: "MCP server's exit", reaches: appendEndpoint, script: func(s *chatHarness) command {
		return s.after(s.newServer(s.actor).invoke(noteTool)).server.exit()
	}},
	{name: "sync", reaches: appendEndpoint, script: func(s *chatHarness) command {
		s.undelivered()
		return syncAll()
	}},
	{name: "task bind", reaches: "GET tasks", script: (*chatHarness).bindTask},
	{name: "artifact upload", reaches: uploadEndpoint, script: func(s *chatHarness) command { return s.ready().upload(s.actor) }},
	{name: "job submit", reaches: "POST run", script: func(s *chatHarness) command { return s.submitJob() }},
	{name: "conversation abandon", reaches: headWrite, script: func(s *chatHarness) command {
		s.undelivered()
		s.revoke(s.actor)
		return s.chat.line("conversation", "abandon", "--force")
	}},
	{name: "conversation prune", makesRoom: true, reaches: "remove conversations/*/outbox", script: func(s *chatHarness) command {
		s.do(s.invoke(noteTool))
		s.do(s.chat.complete())
		return prune()
	}},
	{name: "conversation prune after a call", makesRoom: true, reaches: "remove conversations/*", script: func(s *chatHarness) command {
		s.do(s.act(s.actor, noteTool))
		return prune()
	}},
	{name: "connection add", reaches: tokenEndpoint, script: func(s *chatHarness) command {
		if slices.Contains(s.chat.members, bob) {
			return s.add(carol)
		}
		return s.add(bob)
	}},
	{name: "connection login", reaches: revokeEndpoint, script: func(s *chatHarness) command {
		s.do(s.act(s.actor, noteTool))
		s.undelivered()
		return login(s.actor)
	}},
	{name: "connection login with an approval open", reaches: tokenEndpoint, script: func(s *chatHarness) command {
		s.do(s.act(s.actor, refundTool))
		return login(s.actor)
	}},
	{name: "connection logout", reaches: revokeEndpoint, script: func(s *chatHarness) command {
		s.undelivered()
		return logout(s.actor)
	}},
}

// detours are what a host or operator may do instead of repeating a command.
var detours = []func(*chatHarness, command) command{
	func(s *chatHarness, _ command) command { return s.chat.start() },
	func(s *chatHarness, _ command) command { return s.chat.complete() },
	func(s *chatHarness, failed command) command {
		if failed.call != nil && failed.chat != nil {
			return failed.call.duplicate()
		}
		return s.chat.invoke(s.actor, noteTool)
	},
	func(*chatHarness, command) command { return syncAll() },
	func(s *chatHarness, _ command) command { return s.chat.cancel() },
	func(*chatHarness, command) command { return resumeAll() },
	func(s *chatHarness, _ command) command { return login(s.actor) },
	func(s *chatHarness, _ command) command { return s.chat.say() },
	func(*chatHarness, command) command { return prune() },
}

// checkRepeat wants a repeat to end as an undisturbed command would have.
func (s *chatHarness) checkRepeat(sc scenario, repeat *run) {
	// These end a login or follow its end, so its loss excuses nothing.
	lost := slices.ContainsFunc(s.chat.members, s.gone) && !slices.Contains([]string{"conversation abandon", "connection logout", "connection login"}, repeat.name())
	// A server that is interrupted ends its turn. Then only a resume runs an approved call, and the answer must say so.
	needsResume := repeat.server != nil && repeat.exit == 8 && !repeat.get("error.retryable").Bool()
	s.require(repeat.exit == sc.exit || lost || needsResume, repeatFinishes, "the repeat exited %d, not %d", repeat.exit, sc.exit)
}
