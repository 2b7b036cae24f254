package campaign

import (
	"bytes"
	"cmp"
	"context"
	"slices"
)

func watchAll() command { return line("invocation", "watch", "--all", "--once", "--resume") }

// notify tells the user about the call, in this conversation.
func (c *chat) notify(about *call) command {
	c.harness.mu.Lock()
	about.notified = true
	c.harness.mu.Unlock()
	return c.saying("assistant_message", c.line("turn", "notify", "--about", about.invocation))
}

// continued returns the conversation that follows this one, and the command that makes it.
func (c *chat) continued() (*chat, command) {
	next := c.harness.newChat(c.shape)
	next.first, next.turns = cmp.Or(c.first, c.ID), c.turns
	return next, command{chat: next}.with("conversation", "continue", c.ID, next.ID)
}

// moveOn has the conversation go on in a continuation.
func (s *chatHarness) moveOn() (cmd command) {
	s.chat, cmd = s.chat.continued()
	return cmd
}

// ranLate leaves a refund that ran after its turn had ended.
func (s *chatHarness) ranLate() *call {
	cmd := s.approved(s.invoke(refundTool))
	s.do(s.chat.complete())
	s.do(cmd.call.resume())
	return cmd.call
}

// noteEndedTurn marks the calls that had not run when their turn was completed.
func (h *harness) noteEndedTurn(r *run) {
	if r.name() != "turn complete" || r.dead || r.get("mode").Str != "business" {
		return
	}
	h.mu.Lock()
	calls := slices.Clone(h.calls)
	h.mu.Unlock()
	for _, c := range calls {
		if c.chat == r.chat && c.turn == r.turn && h.effectsOf(c) == 0 {
			h.mu.Lock()
			c.outlivedTurn = true
			h.mu.Unlock()
		}
	}
}

// auditLateOutcomes wants a watcher to print each write that ran after its turn.
func (h *harness) auditLateOutcomes() {
	printed, open := h.run(line("invocation", "watch", "--all", "--once")).stdout, h.listed("open")
	for _, c := range h.calls {
		if !c.outlivedTurn || c.notified || h.effectsOf(c) == 0 || must(c.chat.Read(context.Background())).Head.Pruned {
			continue
		}
		figures.add("late outcomes that had to be printed", 1)
		h.require(bytes.Contains(printed, []byte(c.invocation)) || slices.Contains(open, c.invocation), lateIsTold, "%s ran after its turn, and no watcher says so", c.id)
	}
}

var lateScenarios = []scenario{
	{name: "invocation watch", reaches: resumeEndpoint, oldCore: true, script: func(s *chatHarness) command {
		s.approved(s.invoke(refundTool))
		s.do(s.chat.complete())
		return watchAll()
	}},
	{name: "invocation watch beside an open turn", reaches: resumeEndpoint, script: func(s *chatHarness) command {
		s.approved(s.invoke(refundTool))
		return watchAll()
	}},
	{name: "turn notify", reaches: appendEndpoint, script: func(s *chatHarness) command { return s.chat.notify(s.ranLate()) }},
	{name: "turn notify in a continuation's turn", reaches: headWrite, script: func(s *chatHarness) command {
		refund := s.ranLate()
		s.do(s.moveOn())
		s.do(s.chat.start())
		return s.chat.notify(refund)
	}},
	{name: "conversation continue", reaches: "write continued", script: func(s *chatHarness) command {
		s.do(s.invoke(refundTool))
		s.do(s.chat.complete())
		return s.moveOn()
	}},
	{name: "an equal write in a continuation", exit: 10, reaches: "read ledger", script: func(s *chatHarness) command {
		refund := s.after(s.invoke(refundTool)).call
		s.do(s.moveOn())
		s.do(s.chat.start())
		if s.chat.crossSystem() {
			s.do(s.chat.search(s.actor))
		}
		duplicate := s.chat.acting(s.actor, s.chat.inTurn("invoke", refundTool, "ticket="+refund.ticket, "--call-id", "duplicate"))
		duplicate.mustBeRefused = true
		return duplicate
	}},
}

func init() { scenarios = append(scenarios, lateScenarios...) }
