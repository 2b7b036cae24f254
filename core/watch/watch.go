// Package watch follows open calls, and hands over each outcome that a user has not
// been told. A watcher stores nothing about what it has handed over, so one that is
// killed misses nothing.
package watch

import (
	"cmp"
	"context"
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

	mu sync.Mutex
	// memory is by folder, and holds only the conversations of the latest round.
	memory map[string]*memory
}

// Run watches until ctx ends. With Once it fails if the store or the Hub was out
// of reach, and never because of how a call ended.
func Run(ctx context.Context, connections *connection.Manager, request Request) error {
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &watcher{Request: request, connections: connections, stop: stop}
	listed, err := w.list(ctx)
	if listed == nil && err != nil {
		return err
	}
	for told := ""; ; listed, err = w.list(ctx) {
		began := time.Now()
		if request.Once {
			return cmp.Or(fault.Worst(err, w.round(watching, listed)), context.Cause(watching))
		}
		if ctx.Err() == nil {
			w.tell("", &told, err)
		}
		if listed != nil || err == nil {
			_ = w.round(watching, listed) // each problem has been told, and may pass
		}
		select {
		// A large home is not kept busy by being watched.
		case <-time.After(min(max(shortestPause, 2*time.Since(began)), longestPause)):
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

// round looks at every conversation once. A bad one never stops the rest.
func (w *watcher) round(ctx context.Context, listed []conversation.Listed) error {
	kept, failures := make(map[string]*memory, len(listed)), make([]error, len(listed))
	var workers errgroup.Group
	workers.SetLimit(parallelism)
	for i, each := range listed {
		known := cmp.Or(w.memory[each.Folder()], &memory{})
		kept[each.Folder()] = known
		workers.Go(func() error {
			name, err := w.visit(ctx, each, known)
			if ctx.Err() == nil {
				w.tell(name, &known.problem, err)
			}
			if class := fault.ClassOf(err); class == fault.Storage || class == fault.Unavailable {
				failures[i] = err
			}
			return nil
		})
	}
	_ = workers.Wait()
	w.memory = kept
	return fault.Worst(failures...)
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
