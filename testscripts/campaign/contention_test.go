package campaign

import (
	"slices"
	"testing"

	"bailinghub/core/sandbox"
)

const crowd = 32

// contests are many processes at once on one thing.
var contests = []struct {
	name string
	// script returns the crowd's commands, one for each time that its result is called.
	script func(*chatHarness) func() command
	// exits are the allowed ones, and effects and refreshes how many there must be.
	exits              []int
	effects, refreshes int
}{
	{name: "one call id", exits: []int{0}, effects: 1, script: func(s *chatHarness) func() command { return always(s.invoke(noteTool)) }},
	{name: "one approved call", exits: []int{0}, effects: 1, script: func(s *chatHarness) func() command { return always(s.approved(s.invoke(refundTool))) }},
	{name: "one write under many call ids", exits: []int{0, 10}, effects: 1, script: func(s *chatHarness) func() command { return s.invoke(noteTool).call.duplicate }},
	{name: "one turn's start", exits: []int{0}, script: func(s *chatHarness) func() command { return always(s.scoped().start()) }},
	{name: "one turn's messages", exits: []int{0}, script: func(s *chatHarness) func() command { return s.started().say }},
	{name: "one turn's completion", exits: []int{0}, script: func(s *chatHarness) func() command { return always(s.ready().complete()) }},
	{name: "one id of call", exits: []int{0}, effects: 1, script: func(s *chatHarness) func() command { return always(s.act(s.actor, noteTool)) }},
	{name: "one expired token", exits: []int{0}, effects: crowd, refreshes: 1, script: func(s *chatHarness) func() command {
		s.ready()
		s.expireTokens()
		return func() command { return s.chat.invoke(s.actor, noteTool) }
	}},
}

func always(cmd command) func() command { return func() command { return cmd } }

func TestContention(t *testing.T) {
	t.Parallel()
	requireBinary(t)
	for i, contest := range contests {
		t.Run(contest.name, func(t *testing.T) {
			for round := range size(1, 2*len(shapes)) {
				h := newHarnessOnFiles(sandbox.CoreCurrent)
				s := newChatHarness(h, shapes[(i+round)%len(shapes)])
				exits := h.contend(contest.script(s))
				state := h.hub.State()
				s.require(!slices.ContainsFunc(exits, func(exit int) bool { return !slices.Contains(contest.exits, exit) }) && slices.Contains(exits, 0),
					soundExit, "the exits were %v, and may be %v", exits, contest.exits)
				s.require(len(state.Effects) <= contest.effects, atMostOnce, "there were %d effects", len(state.Effects))
				s.require(len(state.Effects) >= contest.effects, repeatFinishes, "there were only %d effects", len(state.Effects))
				for _, session := range state.Sessions {
					s.require(session.Refreshes == contest.refreshes, loginKept, "%s was refreshed %d times", session.Account, session.Refreshes)
				}
				s.audit()
				figures.add("contention: rounds of 32 processes", 1)
				report(t, s.chat.name, s.harness)
				h.close()
			}
		})
	}
}

func (h *harness) contend(next func() command) (exits []int) {
	var children []*child
	for range crowd {
		children = append(children, h.prepare(next()))
	}
	for _, c := range children {
		must(0, c.cmd.Start())
	}
	for _, c := range children {
		_ = c.cmd.Wait()
		h.finish(c)
	}
	h.drain()
	for _, c := range children {
		r := c.run
		// On a slow machine, one may give up waiting for a lock and say so.
		if r.get("error.retryable").Bool() {
			figures.add("contention: processes told to repeat", 1)
			r = h.run(c.command)
		}
		exits = append(exits, r.exit)
	}
	return exits
}
