package batch

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"bailinghub/core/call"
	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/hub"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/text"
	"bailinghub/core/turn"
)

// A part's limits keep its conversation's head and the rows in memory small.
const (
	rowsPerPart  = 500
	bytesPerPart = 8 << 20
	// roomForHeading is what a part's message needs besides its lines.
	roomForHeading = 200
)

// task is a row that needs the Hub.
type task struct {
	Row
	result *RowResult
}

// part is some rows that follow each other. Those that are new share a conversation
// of one turn, whose message holds their reasons. It implements invocation.Caller.
type part struct {
	*batch
	tasks        []task
	lines        []string
	units, bytes int

	mu     sync.Mutex
	turn   invocation.Turn
	unlock func()
	// ctx outlives the rows, since the turn's lock and proof belong to no one of them.
	ctx context.Context
}

// add reports false if the part has no room for the row.
func (p *part) add(t task) bool {
	var line string
	if t.result.State == ledger.NotDispatched {
		// Quoted, so that no reason can pass for another row's line.
		line = fmt.Sprintf("Line %d, id %q, invocation %s", t.Line, t.ID, p.recordOf(t.Row)[:12])
		if t.Reason != "" {
			line += fmt.Sprintf(": %q", t.Reason)
		}
	}
	units, bytes := p.units+text.Units(line)+1, p.bytes+len(t.Encoded)
	if len(p.tasks) == rowsPerPart || len(p.tasks) > 0 && (units > hub.MaxMessageUnits-roomForHeading || bytes > bytesPerPart) {
		return false
	}
	if line != "" {
		p.lines = append(p.lines, line)
	}
	t.Cells = nil
	p.tasks, p.units, p.bytes = append(p.tasks, t), units, bytes
	return true
}

// message is archived, so it names the tool and never its arguments.
func (p *part) message() string {
	return strings.Join(append([]string{fmt.Sprintf("Run %s for each of these rows.", p.tool.Name)}, p.lines...), "\n")
}

// Turn starts the part's turn for the first row that needs it.
func (p *part) Turn(context.Context, invocation.Vet) (invocation.Turn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.turn.Catalog == nil {
		if err := p.start(); err != nil {
			return invocation.Turn{}, err
		}
		p.turn.Catalog = p.catalog
	}
	return p.turn, nil
}

// start can be repeated after a failure, and then finds a run whose answer was lost.
func (p *part) start() (err error) {
	if p.unlock == nil {
		if p.turn.Group, err = scope.Open(p.Connections, conversation.NumberedID(ledger.ByBatch, 1, strings.ToLower(rand.Text()))); err != nil {
			return err
		}
		p.turn.TurnID = rand.Text()
		owner := conversation.Owner{Command: string(ledger.ByBatch), Connection: p.Name}
		if err := p.turn.Set(p.ctx, scope.Selection{Keys: []string{p.login.Key}, Lock: true, Owner: owner}); err != nil {
			return err
		}
		state, err := p.turn.Read(p.ctx)
		if err != nil {
			return err
		}
		if _, p.unlock, err = state.LockTurns(p.ctx, time.Minute); err != nil {
			return err
		}
	}
	_, err = turn.Start(p.ctx, p.turn.Group, turn.StartRequest{Turn: p.turn.TurnID, Message: p.message(), RequireScope: true, WithoutModel: true})
	return err
}

// isOwn reports a row that this part attempted, or tried to.
func (p *part) isOwn(outcome invocation.Outcome) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return outcome.State == ledger.NotDispatched || p.turn.Catalog != nil && outcome.Conversation == p.turn.ID
}

// noteRevision spares the next rows a refusal, when another tool of the catalog has changed.
func (p *part) noteRevision(outcome invocation.Outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.turn.Catalog != nil && outcome.Conversation == p.turn.ID && !outcome.Replayed && outcome.State != ledger.NotDispatched && outcome.Revision != p.catalog.Revision {
		p.catalog = &hub.ToolList{Revision: outcome.Revision, Tools: p.catalog.Tools}
		p.turn.Catalog = p.catalog
	}
}

// leave lets others end the part's turn, and returns its conversation, if it has one.
func (p *part) leave() (conversationID string) {
	if p.unlock == nil {
		return ""
	}
	p.unlock()
	return p.turn.ID
}

// finish ends a conversation's turn unless a call in it is open, and reports whether
// all its text so far has reached the Hub. What has not stays saved.
func (b *batch) finish(ctx context.Context, conversationID string) bool {
	g, err := scope.Open(b.Connections, conversationID)
	if err != nil {
		return false
	}
	ended := call.EndTurnIfDone(ctx, g, 0)
	sent, err := delivery.Send(ctx, g, delivery.Options{})
	return cmp.Or(ended, err) == nil && sent.Delivered
}
