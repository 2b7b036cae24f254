package mcp

import (
	"context"
	"fmt"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
)

const progressInterval = 2 * time.Second

// progress shows the host's user what a call is waiting for, if the host asked for that.
type progress struct {
	request *sdk.CallToolRequest
	total   time.Duration

	// mu keeps a notification from following the answer.
	mu      sync.Mutex
	next    *time.Timer
	stopped bool
	seconds float64
}

func newProgress(request *sdk.CallToolRequest, total time.Duration) *progress {
	return &progress{request: request, total: total}
}

func (p *progress) begin(pending invocation.Outcome) {
	token := p.request.Params.GetProgressToken()
	p.mu.Lock()
	defer p.mu.Unlock()
	if token == nil || p.stopped {
		return
	}
	// An error means that the host has gone.
	_ = p.request.Session.NotifyProgress(context.Background(), &sdk.ProgressNotificationParams{
		ProgressToken: token, Message: waitingFor(pending), Progress: p.seconds, Total: max(p.total.Seconds(), p.seconds),
	})
	p.seconds += progressInterval.Seconds()
	p.next = time.AfterFunc(progressInterval, func() { p.begin(pending) })
}

func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped = true; p.next != nil {
		p.next.Stop()
	}
}

func waitingFor(pending invocation.Outcome) string {
	switch {
	case pending.RetryAfterMS != nil:
		return fmt.Sprintf("Waiting for the rate limit of %s to pass", pending.Tool)
	case pending.State == ledger.AwaitingApproval:
		return fmt.Sprintf("Waiting for a person to approve %s (approval %d)", pending.Tool, pending.ApprovalID)
	}
	return fmt.Sprintf("Waiting for the outcome of %s", pending.Tool)
}
