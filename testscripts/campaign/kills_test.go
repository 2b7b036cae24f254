package campaign

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bailinghub/core/sandbox"
)

// killer runs commands as the built binary, and kills most of them.
type killer struct {
	random *rand.Rand
	landed *atomic.Int64
	// lifetimes is how long each command tends to take when it survives.
	lifetimes map[string]time.Duration
	// serves sends most commands through `serve`, and served is its process while one runs.
	serves bool
	served *served
}

// shot is a SIGKILL at a random moment of a command's life, or shortly after one of its requests.
type shot struct {
	trigger chan struct{}
	delay   time.Duration
	// survived is told how long the command took if it was not killed.
	survived func(time.Duration)
}

func (k *killer) takeAim(c *child, name string) shot {
	lifetime, request := cmp.Or(k.lifetimes[name], 10*time.Millisecond), 0
	s := shot{trigger: make(chan struct{}), delay: time.Duration(k.random.Float64() * float64(lifetime))}
	// Replays are quick, so the estimate falls slowly.
	s.survived = func(took time.Duration) { k.lifetimes[name] = (lifetime*3 + took) / 4 }
	if k.random.IntN(3) == 0 {
		s.delay, request = time.Duration(k.random.Float64()*float64(s.delay)/4), 1+k.random.IntN(1+k.random.IntN(6))
	}
	c.onRequest = func(n int, _ string) {
		if n == request {
			close(s.trigger)
		}
	}
	if request == 0 {
		close(s.trigger)
	}
	return s
}

// during returns once wait has. With aim, the shot may be fired meanwhile.
func (s shot) during(aim bool, target *exec.Cmd, wait func()) (fired bool) {
	started, done := time.Now(), make(chan struct{})
	go func() {
		wait()
		close(done)
	}()
	if !aim {
		s.trigger = nil
	}
	for due := (<-chan time.Time)(nil); ; {
		select {
		case <-s.trigger:
			s.trigger, due = nil, time.After(s.delay)
		case <-due:
			fired, _ = true, target.Process.Kill()
		case <-done:
			if !fired {
				s.survived(time.Since(started))
			}
			return fired
		}
	}
}

// attempt runs a command once, and with aim tries to kill it.
func (k *killer) attempt(h *harness, cmd command, aim bool) *run {
	if cmd.server != nil {
		return h.run(cmd)
	}
	if k.serves && cmd.fitsServe() && k.random.IntN(4) > 0 {
		// A server that is often spared gets to work with what earlier commands left in it.
		return k.attemptServed(h, aim && k.random.IntN(3) > 0, []command{cmd})
	}
	// The Hub cannot be drained of a killed process's requests while a server keeps connections open.
	aim = aim && k.served == nil
	c := h.prepare(cmd)
	shot := k.takeAim(c, cmd.name())
	h.sole.Store(c)
	must(0, c.cmd.Start())
	shot.during(aim, c.cmd, func() { _ = c.cmd.Wait() })
	if k.served == nil {
		h.drain()
	}
	if h.finish(c).dead {
		k.count(c, cmd.name())
	}
	return c.run
}

func (k *killer) count(victim *child, name string) {
	k.landed.Add(1)
	figures.add("kills that landed", 1)
	figures.add("kills that landed in "+name, 1)
	if victim.requests.Load() > 0 {
		figures.add("kills that landed after the first request", 1)
	}
}

// persist repeats a command until a run of it survives, aiming at the first few.
func (k *killer) persist(h *harness, cmd command, shots int) *run {
	for tries := 0; ; tries++ {
		if r := k.attempt(h, cmd, tries < shots); !r.dead {
			return r
		}
	}
}

// play kills its way through a scenario. The first logins, the steps that the harness
// a fault, MCP servers and the audit run in this process, on the same files.
func (k *killer) play(t *testing.T, sc scenario) {
	core, shape := sandbox.CoreCurrent, pick(k.random, shapes...)
	if sc.oldCore && k.random.IntN(3) == 0 {
		core = sandbox.CoreOld
	}
	h := newHarnessOnFiles(core)
	defer h.close()
	s := newChatHarness(h, shape)
	s.do = func(cmd command) *run { return k.persist(h, cmd, 1) }
	cmd := sc.script(s)
	s.note("-- the command under test")
	if k.serves && k.random.IntN(2) == 0 {
		k.rush(s, cmd)
		k.persist(h, cmd, 8)
	} else if k.attempt(h, cmd, true); k.random.IntN(2) == 0 {
		s.do(pick(k.random, detours...)(s, cmd))
		k.persist(h, cmd, 8)
	} else {
		s.checkRepeat(sc, k.persist(h, cmd, 8))
	}
	k.stopServed(h)
	s.audit()
	figures.add("kills: homes audited", 1)
	report(t, fmt.Sprintf("%s, %s, Core %s", sc.name, shape.name, core), s.harness)
}

func TestRandomKills(t *testing.T) { testKills(t, false) }

func TestRandomKillsOfServe(t *testing.T) { testKills(t, true) }

func testKills(t *testing.T, serves bool) {
	t.Parallel()
	requireBinary(t)
	var landed, played atomic.Int64
	var workers sync.WaitGroup
	for worker := range uint64(size(2, 4)) {
		k := &killer{random: rand.New(rand.NewPCG(seed, worker)), landed: &landed, lifetimes: map[string]time.Duration{}, serves: serves}
		workers.Go(func() {
			for landed.Load() < int64(size(50, 5_000)) || played.Load() < int64(len(scenarios)) {
				k.play(t, scenarios[int(played.Add(1))%len(scenarios)])
			}
		})
	}
	workers.Wait()
}
