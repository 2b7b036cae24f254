package campaign

import (
	"cmp"
	"fmt"
	"math/rand/v2"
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
}

// attempt runs a command once. With aim, it sends SIGKILL at a random moment of
// the command's life, or shortly after one of its requests.
func (k *killer) attempt(h *harness, cmd command, aim bool) *run {
	if cmd.server != nil {
		return h.run(cmd)
	}
	c := h.prepare(cmd)
	lifetime, trigger := cmp.Or(k.lifetimes[cmd.name()], 10*time.Millisecond), make(chan struct{})
	delay, request := time.Duration(k.random.Float64()*float64(lifetime)), 0
	if k.random.IntN(3) == 0 {
		delay, request = time.Duration(k.random.Float64()*float64(delay)/4), 1+k.random.IntN(1+k.random.IntN(6))
	}
	c.onRequest = func(n int, _ string) {
		if n == request {
			close(trigger)
		}
	}
	if request == 0 {
		close(trigger)
	}
	h.sole.Store(c)
	must(0, c.cmd.Start())
	started, exited := time.Now(), make(chan struct{})
	if aim {
		go func() {
			select {
			case <-trigger:
				time.Sleep(delay)
				_ = c.cmd.Process.Kill()
			case <-exited:
			}
		}()
	}
	_ = c.cmd.Wait()
	close(exited)
	took := time.Since(started)
	h.drain()
	if !h.finish(c).dead {
		// Replays are quick, so the estimate falls slowly.
		k.lifetimes[cmd.name()] = (lifetime*3 + took) / 4
		return c.run
	}
	k.landed.Add(1)
	figures.add("kills that landed", 1)
	figures.add("kills that landed in "+cmd.name(), 1)
	if c.requests.Load() > 0 {
		figures.add("kills that landed after the first request", 1)
	}
	return c.run
}

// persist repeats a command until a run of it survives, aiming at the first few.
func (k *killer) persist(h *harness, cmd command, shots int) *run {
	for tries := 0; ; tries++ {
		if r := k.attempt(h, cmd, tries < shots); !r.dead {
			return r
		}
	}
}

// play kills its way through a scenario. The first logins, the steps that stage
// a fault, MCP servers and the audit run in this process, on the same files.
func (k *killer) play(t *testing.T, sc scenario) {
	core, shape := sandbox.CoreCurrent, pick(k.random, shapes...)
	if sc.oldCore && k.random.IntN(3) == 0 {
		core = sandbox.CoreOld
	}
	h := newHarnessOnFiles(core)
	defer h.close()
	s := newStage(h, shape)
	s.do = func(cmd command) *run { return k.persist(h, cmd, 1) }
	cmd := sc.script(s)
	s.note("-- the command under test")
	if k.attempt(h, cmd, true); k.random.IntN(2) == 0 {
		s.do(pick(k.random, detours...)(s, cmd))
		k.persist(h, cmd, 8)
	} else {
		s.checkRepeat(sc, k.persist(h, cmd, 8))
	}
	s.audit()
	figures.add("kills: homes audited", 1)
	report(t, fmt.Sprintf("%s, %s, Core %s", sc.name, shape.name, core), s.harness)
}

func TestRandomKills(t *testing.T) {
	t.Parallel()
	requireBinary(t)
	var landed, played atomic.Int64
	var workers sync.WaitGroup
	for worker := range uint64(size(2, 4)) {
		k := &killer{rand.New(rand.NewPCG(seed, worker)), &landed, map[string]time.Duration{}}
		workers.Go(func() {
			for landed.Load() < int64(size(100, 10_000)) || played.Load() < int64(len(scenarios)) {
				k.play(t, scenarios[int(played.Add(1))%len(scenarios)])
			}
		})
	}
	workers.Wait()
}
