package campaign

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"bailinghub/core/sandbox"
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

// history is a plan being played: the world, and the host's idea of it.
type history struct {
	*world
	hosts  []*host
	issued []command
}

// host is what the host believes about one conversation. Faults often make it wrong.
type host struct {
	*chat
	scoped, inTurn bool
	searched       map[person]bool
}

// mover is a step being turned into a command or an event.
type mover struct {
	*history
	*rand.Rand
	host  *host
	who   person
	pause func(label string)
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// move is a command, which may meet a fault, or else an event on the Hub.
type move struct {
	name    string
	weight  int
	command func(mover) command
	event   func(mover)
}

var moves = []move{
	{name: "invoke", weight: 12, command: func(m mover) command { return m.invoke() }},
	{name: "repeat", weight: 12, command: func(m mover) command { return m.recent(func(command) bool { return true }) }},
	{name: "repeat a call", weight: 10, command: func(m mover) command { return m.recentCall() }},
	{name: "twin", weight: 5, command: func(m mover) command { return m.recentCall().call.twin() }},
	{name: "resume", weight: 5, command: func(m mover) command { return m.recentCall().call.resume() }},
	{name: "resume all", weight: 3, command: func(mover) command { return resumeAll() }},
	{name: "wait", weight: 3, command: func(m mover) command { return m.recentCall().call.command().with("--wait", "2s") }},
	{name: "call", weight: 4, command: func(m mover) command { return m.act(m.who, pick(m.Rand, noteTool, refundTool)) }},
	{name: "job", weight: 2, command: func(m mover) command { return m.submitJob() }},
	{name: "start", weight: 5, command: func(m mover) command { return m.start() }},
	{name: "say", weight: 4, command: func(m mover) command { return m.turn().say() }},
	{name: "search", weight: 2, command: func(m mover) command { return m.turn().search(m.who) }},
	{name: "complete", weight: 5, command: func(m mover) command { return m.ending().complete() }},
	{name: "cancel", weight: 2, command: func(m mover) command { return m.ending().cancel() }},
	{name: "upload", weight: 1, command: func(m mover) command { return m.turn().upload(m.who) }},
	{name: "sync", weight: 3, command: func(mover) command { return syncAll() }},
	{name: "restore", weight: 3, command: func(m mover) command { return m.turn().line("scope", "restore") }},
	{name: "prune", weight: 1, command: func(mover) command { return prune() }},
	{name: "abandon", weight: 1, command: func(m mover) command { return m.turn().line("conversation", "abandon") }},
	{name: "logout", weight: 1, command: func(m mover) command { return logout(m.who).with(fmt.Sprint("--force=", m.IntN(2) == 0)) }},
	{name: "login", weight: 1, command: func(m mover) command { return login(m.who) }},
	{name: "settle", weight: 2, command: func(m mover) command { return m.recentCall().call.settle() }},

	{name: "approve", weight: 8, event: func(m mover) { m.decide(true) }},
	{name: "deny", weight: 2, event: func(m mover) { m.decide(false) }},
	{name: "expire", weight: 6, event: func(m mover) { m.expireTokens() }},
	{name: "revoke", weight: 1, event: func(m mover) { m.revoke(m.who) }},
	{name: "block", weight: 2, event: func(m mover) { m.storeBlock(m.host.chat, m.who) }},
	{name: "app off", weight: 2, event: func(m mover) { m.forAWhile(func(off bool) { m.switchApp(m.who, !off) }) }},
	{name: "hub paused", weight: 2, event: func(m mover) {
		m.forAWhile(func(paused bool) { m.set(fmt.Sprint("paused=", paused), sandbox.Settings{Paused: &paused}) })
	}},
	{name: "task paused", weight: 2, event: func(m mover) { m.forAWhile(m.host.pauseTask) }},
	{name: "an hour passes", weight: 2, event: func(mover) { time.Sleep(time.Hour) }},
	{name: "late requests", weight: 3, event: func(m mover) { m.deliverDelayed() }},
	{name: "misbehave", weight: 3, event: func(m mover) { m.misbehave(pick(m.Rand, "reconcile", "business-500", "rate-limit")) }},
	{name: "new revision", weight: 2, event: func(m mover) { m.set("the revision moves", sandbox.Settings{BumpRevision: true}) }},
	{name: "new declarations", weight: 1, event: func(m mover) {
		m.set("the tools change", sandbox.Settings{Tools: toolsFile(fmt.Sprint("Edition ", m.IntN(3)))})
	}},
}

// forAWhile turns some trouble on, lets the others run, and turns it off.
func (m mover) forAWhile(trouble func(on bool)) {
	trouble(true)
	for range 3 {
		m.pause("trouble")
	}
	trouble(false)
}

func (h *host) pauseTask(paused bool) {
	if action := map[bool]string{true: "pause", false: "resume"}[paused]; h.task != "" {
		h.world.note("hub: %s the task", action)
		// The Hub refuses if the task is in that state already, or is blocked.
		_, _ = h.world.control.ControlTask(context.Background(), h.task, action)
	}
}

// The mover's helpers first run, undisturbed, whatever the host would have run before.

func (m mover) start() command {
	if !m.host.scoped {
		m.host.scoped = true
		m.run(m.host.setScope())
	}
	if m.IntN(2) == 0 {
		// Otherwise one stored block would idle the rest of the history.
		m.run(m.host.line("scope", "restore"))
	}
	m.host.inTurn, m.host.searched = true, map[person]bool{}
	return m.host.start()
}

func (m mover) turn() *chat {
	if !m.host.inTurn {
		m.run(m.start())
	}
	return m.host.chat
}

func (m mover) ending() *chat {
	defer func() { m.host.inTurn = false }()
	return m.turn()
}

func (m mover) invoke() command {
	if m.turn().crossSystem() && !m.host.searched[m.who] {
		m.host.searched[m.who] = true
		m.run(m.host.search(m.who))
	}
	return m.host.invoke(m.who, pick(m.Rand, noteTool, noteTool, refundTool, refundTool, rareTool))
}

func (m mover) recent(fits func(command) bool) command {
	earlier := slices.DeleteFunc(slices.Clone(m.issued), func(c command) bool { return !fits(c) })
	if len(earlier) == 0 {
		return m.invoke()
	}
	return earlier[len(earlier)-1-m.IntN(1+m.IntN(len(earlier)))]
}

func (m mover) recentCall() command {
	return m.recent(func(c command) bool { return c.name() == "invoke" })
}

func (m mover) fault() fault {
	if m.IntN(5) >= 2 {
		return fault{}
	}
	target := pick(m.Rand,
		fault{at: "read", skip: m.IntN(30)}, fault{at: "lock", skip: m.IntN(3)}, fault{at: "write", skip: m.IntN(5)}, fault{at: headWrite, skip: m.IntN(2)},
		fault{at: "GET", skip: m.IntN(3)}, fault{at: "POST", skip: m.IntN(3)}, fault{at: "POST"}, fault{at: "POST"})
	target.mishap = pick(m.Rand, mishapsAt(target.at)...)
	return target
}

func (h *history) play(burst []step) {
	var actors []actor
	for _, s := range burst {
		m := mover{history: h, Rand: rand.New(rand.NewPCG(s.Dice, uint64(len(h.issued))))}
		m.host = h.hosts[m.IntN(1+m.IntN(len(h.hosts)))]
		m.who = pick(m.Rand, m.host.members...)
		chosen := moves[slices.IndexFunc(moves, func(known move) bool { return known.name == s.Move })]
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
		// A login waits on a real port, and a verdict is true only while nothing moves.
		if cmd.listens() || cmd.name() == "invocation settle" {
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

func plans() *rapid.Generator[plan] {
	var weighted []string
	for _, m := range moves {
		weighted = append(weighted, slices.Repeat([]string{m.name}, m.weight)...)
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

func (p plan) play() *world {
	core := sandbox.CoreCurrent
	if p.OldCore {
		core = sandbox.CoreOld
	}
	h := &history{world: newWorld(core)}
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
	for _, burst := range p.Bursts {
		h.play(burst)
	}
	h.audit()
	figures.add("histories", 1)
	figures.add("histories on Core "+core, 1)
	return h.world
}

func TestHistories(t *testing.T) {
	t.Parallel()
	var shrinking bool
	generator := plans()
	rapid.Check(t, func(rt *rapid.T) {
		p := generator.Draw(rt, "plan")
		var w *world
		synctest.Test(t, func(*testing.T) { w = p.play() })
		if len(w.violations) == 0 {
			return
		}
		if !shrinking {
			// The Hub's ids are random, so a shrunk plan may not fail again.
			shrinking = true
			report(t, "the first history that failed", w)
		}
		rt.Fatalf("%s\n%s", w.violations[0].check, strings.Join(w.transcript, "\n"))
	})
}
