package campaign

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"testing/synctest"
	"time"
)

// actor is a process, or another party. It calls pause before each thing that it does.
type actor func(pause func(label string))

type paused struct {
	actor  int
	label  string
	resume chan struct{}
}

// interleave runs actors at once inside a synctest bubble. Whenever all of
// their goroutines wait, it lets one store operation, request or response go on.
func interleave(random *rand.Rand, actors []actor) {
	var mu sync.Mutex
	var waiting []paused
	live, news := len(actors), make(chan struct{}, 1)
	// An MCP server's timer may still be at work when the actors are done.
	over := make(chan struct{})
	defer close(over)
	announce := func(change func()) {
		mu.Lock()
		defer mu.Unlock()
		change()
		select {
		case news <- struct{}{}:
		default:
		}
	}
	for i, act := range actors {
		go func() {
			defer announce(func() { live-- })
			act(func(label string) {
				resume := make(chan struct{})
				announce(func() { waiting = append(waiting, paused{i, label, resume}) })
				select {
				case <-resume:
				case <-over:
				}
			})
		}()
	}
	// Short slices find tight races, and long ones let a whole command overtake another.
	slice, current := []int{2, 8, 30}[random.IntN(3)], random.IntN(len(actors))
	for {
		synctest.Wait()
		mu.Lock()
		if live == 0 {
			mu.Unlock()
			return
		}
		if len(waiting) == 0 {
			// All sleep or wait for a lock, so the clock must move.
			mu.Unlock()
			<-news
			continue
		}
		slices.SortStableFunc(waiting, func(a, b paused) int { return cmp.Or(a.actor-b.actor, cmp.Compare(a.label, b.label)) })
		next := random.IntN(len(waiting))
		if random.IntN(slice) > 0 && waiting[next].actor != current {
			next = max(slices.IndexFunc(waiting, func(p paused) bool { return p.actor == current }), 0)
		}
		chosen := waiting[next]
		waiting, current = slices.Delete(waiting, next, next+1), chosen.actor
		mu.Unlock()
		if random.IntN(50) == 0 {
			// Now and then an operation is slow enough for a sleeper to wake first.
			time.Sleep(100 * time.Millisecond)
			synctest.Wait()
		}
		close(chosen.resume)
	}
}
