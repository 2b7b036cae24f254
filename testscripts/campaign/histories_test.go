package campaign

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"bailinghub/core/sandbox"
	"bailinghub/testscripts/disk"
)

// plan is a history before it is played.
type plan struct {
	OldCore bool
	// Task binds the first conversation to a task, if the Core has them.
	Task   bool
	Shapes []int
	// Bursts run one after another, and the steps of each at once.
	Bursts [][]step
}

// step is one move. Its dice choose whatever the move leaves open, its fault and the schedule.
type step struct {
	Move string
	Dice uint64
}

// history is a plan being played: the harness, and the host's idea of it.
type history struct {
	*harness
	theme
	hosts  []*host
	pairs  map[person][2]*mcpServer
	issued []command
	// backup is the home as it once was.
	backup map[string][]byte
}

// host is what the host believes about one conversation. Faults often make it wrong.
type host struct {
	*chat
	scoped, inTurn bool
	searched       map[person]bool
}

func (h *history) play(burst []step) {
	var actors []actor
	for _, s := range burst {
		m := mover{history: h, Rand: rand.New(rand.NewPCG(s.Dice, uint64(len(h.issued))))}
		m.host = h.hosts[m.IntN(1+m.IntN(len(h.hosts)))]
		m.who = pick(m.Rand, m.host.members...)
		chosen := moves[s.Move]
		if chosen.event != nil && chosen.alone {
			chosen.event(m)
			continue
		}
		if chosen.event != nil {
			actors = append(actors, func(pause func(string)) {
				m.pause = pause
				pause(s.Move)
				chosen.event(m)
			})
			continue
		}
		cmd, f := chosen.command(m), m.fault()
		act := func(pause func(string)) {
			if h.runWith(cmd, f, pause).fired {
				figures.add("histories: faults that struck", 1)
			}
		}
		if chosen.alone {
			act(nil)
			continue
		}
		h.issued, actors = append(h.issued, cmd), append(actors, act)
	}
	if len(actors) > 1 {
		figures.add("histories: concurrent bursts", 1)
	}
	if len(actors) > 0 {
		interleave(rand.New(rand.NewPCG(burst[0].Dice, 0)), actors)
	}
}

func (th theme) plans() *rapid.Generator[plan] {
	var weighted []string
	for _, name := range slices.Sorted(maps.Keys(th.weights)) {
		weighted = append(weighted, slices.Repeat([]string{name}, th.weights[name])...)
	}
	steps := rapid.Custom(func(t *rapid.T) step {
		// Rapid favours small numbers, and scrambling them keeps to the weights.
		dice := rapid.Uint64().Draw(t, "dice")
		salt := rapid.Uint64().Draw(t, "salt")
		random := rand.New(rand.NewPCG(dice, salt))
		return step{pick(random, weighted...), random.Uint64()}
	})
	return rapid.Custom(func(t *rapid.T) plan {
		return plan{
			OldCore: rapid.IntRange(0, 2).Draw(t, "core") == 2,
			Task:    rapid.IntRange(0, 3).Draw(t, "task") == 3,
			Shapes:  rapid.SliceOfN(rapid.IntRange(0, len(shapes)-1), 1, 2).Draw(t, "shapes"),
			Bursts:  rapid.SliceOfN(rapid.SliceOfN(steps, 1, 4), 4, 20).Draw(t, "bursts"),
		}
	})
}

func (p plan) play(th theme) *harness {
	core := sandbox.CoreCurrent
	if p.OldCore {
		core = sandbox.CoreOld
	}
	h := &history{harness: newHarness(core), theme: th, pairs: map[person][2]*mcpServer{}}
	h.random = rand.New(rand.NewPCG(p.Bursts[0][0].Dice, 1))
	h.note("Core %s", core)
	for _, i := range p.Shapes {
		h.logIn(slices.DeleteFunc(slices.Clone(shapes[i].members), func(p person) bool { return h.keys[p] != "" })...)
		h.hosts = append(h.hosts, &host{chat: h.newChat(shapes[i])})
	}
	if first := h.hosts[0]; p.Task && !p.OldCore {
		h.run(first.setScope())
		h.run(first.bindTask())
		figures.add("histories under a task", 1)
	}
	for _, who := range []person{alice, bob, carol} {
		h.pairs[who] = [2]*mcpServer{h.newServer(who), h.newServer(who)}
		h.pairs[who][1].byKey = h.random.IntN(2) == 0
	}
	h.backup = disk.Values(h.disk)
	h.backUpHub()
	for _, burst := range p.Bursts {
		h.play(burst)
	}
	h.audit()
	figures.add("histories", 1)
	figures.add("histories on Core "+core, 1)
	return h.harness
}

func TestHistories(t *testing.T) {
	t.Parallel()
	for _, th := range themes {
		t.Run(th.name, func(t *testing.T) {
			t.Parallel()
			th.check(t)
		})
	}
}

func (th theme) check(t *testing.T) {
	var shrinking bool
	generator := th.plans()
	rapid.Check(t, func(rt *rapid.T) {
		p := generator.Draw(rt, "plan")
		var h *harness
		synctest.Test(t, func(*testing.T) { h = p.play(th) })
		if len(h.violations) == 0 {
			return
		}
		if !shrinking {
			// The Hub's ids are random, so a shrunk plan may not fail again.
			shrinking = true
			report(t, "the first history that failed", h)
		}
		rt.Fatalf("%s\n%s", h.violations[0].check, strings.Join(h.transcript, "\n"))
	})
}
