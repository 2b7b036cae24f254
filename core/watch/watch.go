// Package watch follows open calls, and hands over each outcome that a user has not
// been told. A watcher stores nothing about what it has handed over, so one that is
// killed misses nothing.
package watch

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
)

// Request says what to watch, and who hears of it. Its functions are never called side by side.
type Request struct {
	// Conversation includes those that it continues. Without one, all are watched.
	Conversation *string
	// Resume runs the calls that a person has approved.
	Resume bool
	// Once stops after one look.
	Once bool
	// Report gets each unreported outcome once. Its failure ends the watch.
	Report func(Line) error
	// Problem is told what keeps a conversation from being followed, when that begins.
	Problem func(conversation string, err error)
}

// Line is an unreported call, as a repeat of it would answer.
type Line struct {
	Conversation string `json:"conversation"`
	Turn         string `json:"turn"`
	CallID       string `json:"call_id"`
	invocation.Outcome
	Error *fault.Document `json:"error,omitzero"`
}

const (
	parallelism   = 32
	shortestPause = 500 * time.Millisecond
	longestPause  = 30 * time.Second
)

type watcher struct {
	Request
	connections *connection.Manager
	stop        context.CancelCauseFunc

	workers errgroup.Group
	// memory is by folder, and holds only the conversations that are still watched.
	memory map[string]*memory
	// mu keeps the Request's functions from running side by side.
	mu sync.Mutex
}

// Run watches until ctx ends. With Once it fails if the store or the Hub was out
// of reach, and never because of how a call ended.
func Run(ctx context.Context, connections *connection.Manager, request Request) error {
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &watcher{Request: request, connections: connections, stop: stop, memory: map[string]*memory{}}
	listed, err := w.list(ctx)
	if listed == nil && err != nil {
		return err
	}
	w.workers.SetLimit(parallelism)
	if request.Once {
		w.beginRound(watching, listed)
		_ = w.workers.Wait()
		return cmp.Or(fault.Worst(err, w.outOfReach(listed)), context.Cause(watching))
	}
	// A visit that is under way still stores what it has learned.
	defer func() { _ = w.workers.Wait() }()
	for told := ""; ; listed, err = w.list(ctx) {
		began := time.Now()
		if ctx.Err() == nil {
			w.tell("", &told, err)
		}
		if listed != nil || err == nil {
			w.beginRound(watching, listed)
		}
		select {
		// A large home is not kept busy by being watched.
		case <-time.After(min(max(shortestPause, 4*time.Since(began)), longestPause)):
		case <-watching.Done():
			if ctx.Err() != nil {
				return nil
			}
			return context.Cause(watching)
		}
	}
}

func (w *watcher) list(ctx context.Context) (listed []conversation.Listed, err error) {
	store := w.connections.Store
	if w.Conversation == nil {
		if listed, err = conversation.Watched(ctx, store); err != nil {
			return nil, err
		}
		return conversation.WithoutWrittenOff(ctx, store, listed)
	}
	c, err := conversation.Open(store, *w.Conversation)
	if err != nil {
		return nil, err
	}
	state, err := c.Existing(ctx)
	if err != nil {
		return nil, err
	}
	earlier, err := state.Earlier()
	for _, each := range append(earlier, state) {
		listed = append(listed, each.Listed())
	}
	return listed, err
}

// beginRound starts a visit of each conversation that has none under way, so that a
// slow call holds up only its own.
func (w *watcher) beginRound(ctx context.Context, listed []conversation.Listed) {
	before := w.memory
	w.memory = maps.Clone(before)
	maps.DeleteFunc(w.memory, func(_ string, known *memory) bool { return !known.visiting.Load() })
	for _, each := range listed {
		known := cmp.Or(before[each.Folder()], &memory{})
		w.memory[each.Folder()] = known
		if ctx.Err() != nil || known.visiting.Swap(true) {
			continue
		}
		w.workers.Go(func() error {
			defer known.visiting.Store(false)
			var name string
			if name, known.problem = w.visit(ctx, each, known); ctx.Err() == nil {
				w.tell(name, &known.told, known.problem)
			}
			return nil
		})
	}
}

// outOfReach is the worst failure of the store or the Hub in a finished round.
func (w *watcher) outOfReach(listed []conversation.Listed) (worst error) {
	for _, each := range listed {
		problem := w.memory[each.Folder()].problem
		if class := fault.ClassOf(problem); class == fault.Storage || class == fault.Unavailable {
			worst = fault.Worst(worst, problem)
		}
	}
	return worst
}

// tell passes on a problem unless it is the one that was told last.
func (w *watcher) tell(conversationID string, told *string, problem error) {
	if problem == nil {
		*told = ""
	} else if code := fault.From(problem).Code.Name; code != *told {
		*told = code
		w.mu.Lock()
		defer w.mu.Unlock()
		w.Problem(conversationID, problem)
	}
}

func (w *watcher) report(line Line) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.Report(line); err != nil {
		w.stop(err)
	}
}
