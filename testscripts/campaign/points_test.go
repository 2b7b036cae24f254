package campaign

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"bailinghub/core/sandbox"
)

// rivals are what another process does while a request or response is held.
var rivals = []struct {
	name string
	act  func(*chatHarness, command)
}{
	{"the same command", func(s *chatHarness, held command) { s.run(held) }},
	{"the turn ends", func(s *chatHarness, _ command) { s.run(s.chat.cancel()) }},
	{"a new turn starts", func(s *chatHarness, _ command) { s.run(s.chat.start()) }},
	{"the token is rotated", func(s *chatHarness, _ command) {
		s.expireTokens()
		s.run(line("connection", "status", s.actor.alias()))
	}},
	{"the member logs out", func(s *chatHarness, _ command) { s.run(logout(s.actor)) }},
	{"all is delivered and pruned", func(s *chatHarness, _ command) {
		s.run(s.chat.complete())
		s.run(prune())
	}},
	{"a block is stored", func(s *chatHarness, _ command) { s.storeBlock(s.chat, s.actor) }},
}

// trial is one case: a scenario with one fault, and what comes after it.
type trial struct {
	scenario scenario
	shape    shape
	core     string
	fault    fault
	// thenPowerCut cuts the power once the command has ended.
	thenPowerCut bool
	random       *rand.Rand
	// rival is for a hold. Otherwise the command is repeated, at once or after a detour.
	rival  func(*chatHarness, command)
	detour func(*chatHarness, command) command
}

// play runs a trial on a clock of its own, so that pauses and deadlines are free.
func (tr trial) play(t *testing.T, name string) (r *run, h *harness) {
	var s *chatHarness
	synctest.Test(t, func(*testing.T) {
		s = newChatHarness(newHarness(tr.core), tr.shape)
		cmd := tr.scenario.script(s)
		s.note("-- the command under test")
		if tr.rival != nil {
			tr.fault.meanwhile = func() { tr.rival(s, cmd) }
		}
		r = tr.strike(s, cmd)
		switch {
		case tr.detour != nil:
			s.run(tr.detour(s, cmd))
			s.deliverDelayed()
			s.run(cmd)
		case tr.fault.mishap == sentTwiceRevised && tr.core == sandbox.CoreOld && r.exit == 7:
			// With no receipts, an unknown call stays unknown once the catalog has changed.
			s.run(cmd)
		case tr.rival == nil:
			s.checkRepeat(tr.scenario, s.run(cmd))
		}
		s.audit()
	})
	report(t, name, s.harness)
	return r, s.harness
}

func (tr trial) strike(s *chatHarness, cmd command) (r *run) {
	s.random = tr.random
	switch {
	case slices.Contains(powerCuts, tr.fault.mishap) && !cmd.listens():
		// In a shuffled order, any subset of parallel writes can be the ones that land.
		interleave(rand.New(rand.NewPCG(tr.random.Uint64(), 0)), []actor{func(pause func(string)) { r = s.runWith(cmd, tr.fault, pause) }})
	case tr.fault.mishap == nearlyFull && tr.scenario.makesRoom:
		before := s.blocksUsed()
		r = s.runWith(cmd, tr.fault, nil)
		s.require(r.exit == 0 && s.blocksUsed() < before, roomMade, "it exited %d, and %d blocks became %d", r.exit, before, s.blocksUsed())
	default:
		r = s.runWith(cmd, tr.fault, nil)
	}
	if tr.thenPowerCut {
		s.cutPower()
	}
	return r
}

func TestEveryFailurePoint(t *testing.T) {
	t.Parallel()
	for i, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			for _, s := range shapes {
				tryEveryPoint(t, random, trial{scenario: sc, shape: s, core: sandbox.CoreCurrent})
				if sc.oldCore {
					tryEveryPoint(t, random, trial{scenario: sc, shape: s, core: sandbox.CoreOld})
				}
			}
		})
	}
}

// tryEveryPoint learns the command's operations from an undisturbed run, and
// then strikes each. The quick run takes a sample.
func tryEveryPoint(t *testing.T, random *rand.Rand, base trial) {
	setting := fmt.Sprintf("%s, Core %s", base.shape.name, base.core)
	base.random = random
	undisturbed, h := base.play(t, setting)
	if undisturbed.exit != base.scenario.exit || !slices.ContainsFunc(undisturbed.trace, func(label string) bool { return strings.HasPrefix(label, base.scenario.reaches) }) {
		t.Fatalf("%s: want exit %d and %q, got exit %d and %q\n%s", setting, base.scenario.exit, base.scenario.reaches,
			undisturbed.exit, undisturbed.trace, strings.Join(h.transcript, "\n"))
	}
	figures.add("failure points: commands in their settings", 1)
	figures.add("failure points: store operations and requests", len(undisturbed.trace))
	try := func(tr trial, then string, oneIn int) {
		if !sampled(random, oneIn) {
			return
		}
		name := fmt.Sprintf("%s: %s %q #%d, %s", setting, tr.fault.mishap, tr.fault.at, tr.fault.skip+1, then)
		if r, _ := tr.play(t, name); r.fired || tr.thenPowerCut {
			figures.add("failure points: cases", 1)
		} else {
			// A parallel round does not always make the same reads.
			figures.add("failure points: cases whose operation did not recur", 1)
		}
	}
	for free := range 6 {
		tr, oneIn := base, 12
		if tr.fault = (fault{mishap: nearlyFull, freeBlocks: free}); free == 0 && tr.scenario.makesRoom {
			oneIn = 1
		}
		try(tr, "then a repeat", oneIn)
	}
	for _, detour := range detours {
		tr := base
		tr.thenPowerCut, tr.detour = true, detour
		try(tr, "then a power cut and a detour", 30)
	}
	seen := map[string]int{}
	for _, label := range slices.Sorted(slices.Values(undisturbed.trace)) {
		tr := base
		tr.fault = fault{at: label, skip: seen[label]}
		seen[label]++
		for _, tr.fault.mishap = range mishapsAt(label) {
			tr.detour = nil
			try(tr, "then a repeat", 200)
			tr.detour = detours[random.IntN(len(detours))]
			try(tr, "then a detour", 200)
		}
		// A login's listener stops the clock, so a rival that waited would wait for ever.
		if tr.detour = nil; !strings.Contains(label, " as ") || undisturbed.listens() {
			continue
		}
		for _, tr.fault.mishap = range []mishap{holdRequest, holdResponse} {
			for _, rival := range rivals {
				tr.rival = rival.act
				try(tr, "meanwhile "+rival.name, 40)
			}
		}
	}
}
