package scope

import (
	"context"
	"sync"
	"time"

	"bailinghub/core/connection"
)

// proofLifetime is how long a proof serves a command that acts as a single login.
const proofLifetime = time.Second

type recentProofsKey struct{}

// recentProof is the last proof that succeeded.
type recentProof struct {
	mu      sync.Mutex
	binding connection.Binding
	proof   connection.Proof
	asked   time.Time
}

// ReusingProofs lets one proof serve all the steps that follow it within a second.
// It is only for a command with a single login, which the Hub checks on every
// request anyway. A stored block still stops the next request.
func ReusingProofs(ctx context.Context) context.Context {
	return context.WithValue(ctx, recentProofsKey{}, &recentProof{})
}

// ProveMember asks the Hub about one login, and stores nothing.
func ProveMember(ctx context.Context, connections *connection.Manager, b connection.Binding) (connection.Proof, error) {
	recent, reusing := ctx.Value(recentProofsKey{}).(*recentProof)
	if !reusing {
		return connections.Prove(ctx, b)
	}
	recent.mu.Lock()
	defer recent.mu.Unlock()
	if recent.binding == b && time.Since(recent.asked) < proofLifetime {
		return recent.proof, nil
	}
	asked := time.Now()
	proof, err := connections.Prove(ctx, b)
	if err == nil {
		recent.binding, recent.proof, recent.asked = b, proof, asked
	}
	return proof, err
}

// ProveLogin checks one login outside any conversation, with read in the same round.
func ProveLogin(ctx context.Context, connections *connection.Manager, b connection.Binding, read func()) (err error) {
	Together(func() { _, err = ProveMember(ctx, connections, b) }, read)
	return err
}
