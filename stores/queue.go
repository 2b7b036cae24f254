package stores

import (
	"context"
	"sync"
)

// queues lines up one process's waiters for each lock, so that only the first waits
// in the kernel. A lock's file goes with each release, which would wake them all.
type queues struct {
	mu    sync.Mutex
	byKey map[string]*queue
}

type queue struct {
	front   chan struct{}
	waiters int
}

// place is a waiter's place in a queue.
type place struct{ leave func() }

// handOver leaves it to someone else to give the place up.
func (p *place) handOver() (leave func()) {
	leave, p.leave = p.leave, func() {}
	return leave
}

// join waits for the front of key's queue, or for ctx to end. The caller must then leave.
func (q *queues) join(ctx context.Context, key string) *place {
	q.mu.Lock()
	if q.byKey == nil {
		q.byKey = map[string]*queue{}
	}
	line := q.byKey[key]
	if line == nil {
		line = &queue{front: make(chan struct{}, 1)}
		q.byKey[key] = line
	}
	line.waiters++
	q.mu.Unlock()

	atFront := false
	select {
	case line.front <- struct{}{}:
		atFront = true
	case <-ctx.Done():
	}
	return &place{leave: func() {
		if atFront {
			<-line.front
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		if line.waiters--; line.waiters == 0 {
			delete(q.byKey, key)
		}
	}}
}
