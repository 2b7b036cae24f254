package scope

import (
	"context"
	"sync"
	"time"

	"bailinghub/core/connection"
	"bailinghub/core/hub"
)

// proofLifetime is how long a proof serves a command that acts as a single login.
const proofLifetime = time.Second

type recentAnswersKey struct{}

type recentAnswers struct {
	proof   recent[connection.Proof]
	control recent[hub.TaskControl]
}

// recent is the last answer about a login that was not a failure.
type recent[T any] struct {
	mu      sync.Mutex
	binding connection.Binding
	answer  T
	asked   time.Time
}

func (r *recent[T]) get(b connection.Binding, ask func() (T, error)) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.binding == b && time.Since(r.asked) < proofLifetime {
		return r.answer, nil
	}
	asked := time.Now()
	answer, err := ask()
	if err == nil {
		r.binding, r.answer, r.asked = b, answer, asked
	}
	return answer, err
}

// ReusingProofs lets one proof serve all the steps that follow it within a second.
// It is only for a command with a single login, which the Hub checks on every
// request anyway. A stored block still stops the next request.
func ReusingProofs(ctx context.Context) context.Context {
	return context.WithValue(ctx, recentAnswersKey{}, &recentAnswers{})
}

func answersIn(ctx context.Context) *recentAnswers {
	if answers, reusing := ctx.Value(recentAnswersKey{}).(*recentAnswers); reusing {
		return answers
	}
	return &recentAnswers{}
}

// ProveMember asks the Hub about one login, and stores nothing.
func ProveMember(ctx context.Context, connections *connection.Manager, b connection.Binding) (connection.Proof, error) {
	return answersIn(ctx).proof.get(b, func() (connection.Proof, error) { return connections.Prove(ctx, b) })
}

func taskControl(ctx context.Context, connections *connection.Manager, b connection.Binding) (hub.TaskControl, error) {
	return answersIn(ctx).control.get(b, func() (hub.TaskControl, error) { return connections.Client(b).TaskControl(ctx) })
}

// AskAhead asks what the start of a run will need to know, so that under
// ReusingProofs that start takes one round less. A failure is met again there.
func AskAhead(ctx context.Context, connections *connection.Manager, b connection.Binding) {
	_, _ = taskControl(ctx, connections, b)
}

// ProveLogin checks one login outside any conversation, with the reads in the same round.
func ProveLogin(ctx context.Context, connections *connection.Manager, b connection.Binding, reads ...func()) (err error) {
	Together(append(reads, func() { _, err = ProveMember(ctx, connections, b) })...)
	return err
}
