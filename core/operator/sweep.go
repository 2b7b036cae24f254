// Package operator is work across conversations: finding what is open,
// delivering it, pruning, retiring a login, and checking the machine.
package operator

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
	"bailinghub/core/words"
)

// parallelism bounds the conversations of one Hub that are worked on at once.
const parallelism = 32

// Home is every conversation of one store.
type Home struct {
	Connections *connection.Manager
	// Progress, if set, is told of the start and of each conversation that is done.
	Progress func(done, total int)
}

// Reach says which conversations a sweep visits.
type Reach bool

const (
	// OnlyPending visits only conversations with unfinished work.
	OnlyPending Reach = false
	// Everything also visits the finished ones, so it takes longer as a home grows.
	Everything Reach = true
)

// Row is one conversation's own result.
type Row[T any] struct {
	// Conversation is empty if not even its id could be read.
	Conversation string          `json:"conversation"`
	Folder       string          `json:"folder,omitempty"`
	Result       T               `json:",embed"`
	Error        *fault.Document `json:"error,omitzero"`

	Err error `json:"-"`
}

// Sweep runs work on many conversations. A bad one never stops the rest. The
// error is that of the row that most needs attention.
func Sweep[T any](ctx context.Context, home Home, reach Reach, work func(scope.Group) (T, error)) ([]Row[T], error) {
	list := conversation.Pending
	if reach == Everything {
		list = conversation.All
	}
	listed, err := list(ctx, home.Connections.Store)
	if err != nil {
		return nil, err
	}
	if listed, err = conversation.WithoutWrittenOff(ctx, home.Connections.Store, listed); err != nil {
		return nil, err
	}
	if home.Progress != nil {
		home.Progress(0, len(listed))
	}
	var rows []Row[T]
	var mu sync.Mutex
	done := 0
	home.onEachHub(ctx, listed, func(each conversation.Listed) {
		row, exists := visit(ctx, home, each, work)
		mu.Lock()
		defer mu.Unlock()
		done++
		if exists {
			rows = append(rows, row)
		}
		if home.Progress != nil {
			home.Progress(done, len(listed))
		}
	})
	sortRows(rows)
	worst := worstOf(rows)
	if ctx.Err() == nil || worst == nil && done == len(listed) {
		return rows, worst
	}
	return rows, cutShort(ctx.Err(), worst, len(listed)-done, len(listed))
}

// onEachHub gives every Hub workers of its own, so that a Hub that does not
// answer cannot hold up the others.
func (h Home) onEachHub(ctx context.Context, listed []conversation.Listed, work func(conversation.Listed)) {
	var hubs sync.WaitGroup
	for _, queue := range h.byHub(ctx, listed) {
		hubs.Go(func() {
			var workers errgroup.Group
			workers.SetLimit(parallelism)
			for _, each := range queue {
				if ctx.Err() != nil {
					break
				}
				workers.Go(func() error {
					work(each)
					return nil
				})
			}
			_ = workers.Wait()
		})
	}
	hubs.Wait()
}

// byHub groups conversations by their Hub, without reading them if there is only one.
// It ignores a failure to read, which the sweep's work meets again and reports.
func (h Home) byHub(ctx context.Context, listed []conversation.Listed) map[string][]conversation.Listed {
	registry, _ := h.Connections.Registry(ctx)
	logins := registry.Connections
	if !slices.ContainsFunc(logins, func(c connection.Connection) bool { return c.HubURL != logins[0].HubURL }) {
		return map[string][]conversation.Listed{"": listed}
	}
	queues := map[string][]conversation.Listed{}
	for _, each := range listed {
		var url string
		if c, _ := each.Open(ctx); c != nil {
			url = c.HubURL(ctx)
		}
		queues[url] = append(queues[url], each)
	}
	return queues
}

// cutShort is the error of an interrupted sweep. Its message says how much is left,
// even if a conversation's own failure decides the exit code.
func cutShort(cause, worst error, untried, total int) error {
	stopped := fault.From(cause)
	unfinished := stopped.Code.New("%s, with %d of %d conversations not tried", stopped.Message, untried, total)
	outcome := *fault.From(fault.Worst(unfinished, worst))
	if outcome.Message != unfinished.Message {
		outcome.Message = unfinished.Message + "; " + outcome.Message
	}
	return &outcome
}

func visit[T any](ctx context.Context, home Home, listed conversation.Listed, work func(scope.Group) (T, error)) (row Row[T], exists bool) {
	c, err := listed.Open(ctx)
	if c != nil {
		row.Conversation = c.ID
		row.Result, err = work(scope.Group{Conversation: c, Connections: home.Connections})
	}
	if fault.ClassOf(err) == fault.Storage || c == nil {
		row.Folder = listed.Folder()
	}
	if fault.ClassOf(err) != 0 {
		err = withRemedy(row.Conversation, listed.Folder(), err)
	}
	row.Err, row.Error = err, fault.ForOperator(err)
	return row, c != nil || err != nil
}

func worstOf[T any](rows []Row[T]) error {
	var failures []error
	for _, row := range rows {
		if row.Err != nil {
			failures = append(failures, row.Err)
		}
	}
	worst := fault.From(fault.Worst(failures...))
	if worst == nil {
		return nil
	}
	summary := *worst.Code.New("%s failed", words.Count(len(failures), "conversation")).Because(worst)
	summary.NextAction, summary.Retryable, summary.Dispatch = worst.NextAction, worst.Retryable, worst.Dispatch
	if worst.Code == fault.StorageCorrupt {
		// Its row has the file and the parser's words, which would bury the advice.
		summary.Detail = ""
	}
	return &summary
}

func sortRows[T any](rows []Row[T]) {
	slices.SortFunc(rows, func(a, b Row[T]) int {
		return cmp.Or(cmp.Compare(a.Conversation, b.Conversation), cmp.Compare(a.Folder, b.Folder))
	})
}
