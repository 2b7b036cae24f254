package action

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// IdleTurn is how long an MCP turn stays open with nothing happening. Within
// it, the duplicate guard refuses an equal write under a new request id.
const IdleTurn = 10 * time.Minute

const mcpMessage = "An MCP client is working here. Its chat is not visible to this archive."

// Desk is an MCP server's conversation. Its members are fixed when it opens,
// and it outlives the process, so a restart finds its request ids again.
type Desk struct {
	scope.Group
	Scope conversation.Scope
	// AwaitsTask means that nothing runs until an operator binds a task.
	AwaitsTask bool
	// series also holds the conversations of other logins, which still replay.
	series series

	mu sync.Mutex
	// started is the turn whose start this process has seen, and briefing what
	// the model has yet to be told of it.
	started  string
	briefing *turn.Started
}

// OpenDesk freezes the named connections as the scope. Without an id, the names
// decide the conversation.
func OpenDesk(ctx context.Context, connections *connection.Manager, names []string, id string) (*Desk, error) {
	var keys, aliases []string
	for _, name := range names {
		c, key, err := current(connections, name)
		if err != nil {
			return nil, err
		}
		// A login's name can change, so one that is given by its key goes by its key.
		if name != c.Key {
			name = c.Name
		}
		keys, aliases = append(keys, key), append(aliases, name)
	}
	slices.Sort(keys)
	slices.Sort(aliases)
	keys, aliases = slices.Compact(keys), slices.Compact(aliases)
	owner := conversation.Owner{Command: byMCP, Connection: strings.Join(aliases, "+")}
	s := series{connections: connections, command: byMCP, name: cmp.Or(id, owner.Connection), literal: id != ""}
	var hadTask bool
	for generation := 1; ; generation++ {
		g, err := s.open(generation)
		if err != nil {
			return nil, err
		}
		state, err := s.read(g)
		if err != nil {
			return nil, err
		}
		otherLogins := !slices.Equal(state.Scope.Keys(), keys)
		if state.Scope.Locked && state.Scope.Owner != owner && otherLogins {
			// A model could otherwise read and resume the calls of those connections.
			return nil, fault.ScopeFrozen.New("this conversation belongs to the connections %s", state.Scope.Owner.Connection).Next("Give another --conversation.")
		}
		halfFull := state.Head.Turn == nil && state.Head.Outbox.Events > hub.MaxArchiveEvents/2
		if state.Scope.Locked && (otherLogins || state.Head.Closed() || halfFull) {
			hadTask = hadTask || state.Head.Task != nil
			continue
		}
		desk := &Desk{Group: g, series: s}
		return desk, desk.freeze(ctx, scope.Selection{Keys: keys, Lock: true, Owner: owner}, hadTask)
	}
}

// freeze readies the conversation. If an earlier one of the series had a task,
// this one must get its own: new logins are not enrolled, so the Hub would not ask.
func (d *Desk) freeze(ctx context.Context, selection scope.Selection, needsTask bool) error {
	if err := d.Set(ctx, selection); err != nil {
		return err
	}
	var blocked bool
	err := d.Update(ctx, func(tx *conversation.Tx) error {
		d.Scope, blocked = tx.Scope, tx.Head.Block != nil
		if needsTask && tx.Head.Task == nil {
			if err := tx.BindTask(conversation.Task{}); err != nil {
				return err
			}
		}
		d.AwaitsTask = tx.Head.Task != nil && tx.Head.Task.Binding == nil
		return nil
	})
	if err != nil || !blocked {
		return err
	}
	// Launching is the operator's own request to ask the Hub again.
	return d.Restore(ctx, false)
}
