// Package mcpsession is the conversation behind an MCP server. It opens and ends
// the turns, since no host does, and knows nothing of the MCP protocol.
package mcpsession

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

// Session is one server's view of its conversation. The members are fixed when it
// opens. The conversation outlives the process, and other servers may share it.
type Session struct {
	scope.Group
	Scope conversation.Scope
	// AwaitsTask means that nothing runs until an operator binds a task.
	AwaitsTask bool

	// requestSpace is where its request ids are unique.
	requestSpace string
	// name stands for this server in the conversation's list of them.
	name string

	mu sync.Mutex
	// release ends the lock that shows other processes that this server lives.
	release func()
	// started is the turn whose start this process has seen, and briefing what
	// the model has yet to be told of it.
	started  string
	briefing *turn.Started
}

// Open freezes the named connections as the scope. Without a conversation id, the
// names decide the conversation.
func Open(ctx context.Context, connections *connection.Manager, names []string, conversationID string) (*Session, error) {
	var wanted conversation.Scope
	for _, name := range names {
		login, err := connections.Resolve(ctx, name)
		if err != nil {
			return nil, err
		}
		wanted.Members = append(wanted.Members, conversation.Member{Binding: login.Binding, Identity: login.Identity})
	}
	selection := scope.Selection{
		Keys: sortedSet(wanted.Keys()), Lock: true,
		Owner: conversation.Owner{Command: string(ledger.ByMCP), Connection: strings.Join(sortedSet(names), "+")},
	}

	var hadTask bool
	for n := 1; ; n++ {
		id := conversation.NumberedID(ledger.ByMCP, n, selection.Owner.Connection)
		if conversationID != "" {
			id = conversation.FollowingID(conversationID, n)
		}
		g, err := scope.Open(connections, id)
		if err != nil {
			return nil, err
		}
		state, err := g.ReadOwned(ctx, ledger.ByMCP)
		switch {
		case err != nil && (state.Head.Abandoned || g.Listed().WrittenOff(ctx)):
		case err != nil:
			return nil, err
		case !state.Scope.Locked:
			if err := hostid.CheckNew("conversation id", id); err != nil && n == 1 && conversationID != "" {
				return nil, err
			}
			return freeze(ctx, g, selection, hadTask)
		case state.Scope.Owner != selection.Owner && !slices.Equal(state.Scope.People(), wanted.People()):
			// A model could otherwise read and resume the calls of those connections.
			return nil, fault.ScopeFrozen.New("this conversation belongs to the connections %s", state.Scope.Owner.Connection).Next(fault.ChooseAnotherConversation)
		case slices.Equal(state.Scope.Keys(), selection.Keys) && hasRoom(&state.Head):
			return freeze(ctx, g, selection, hadTask)
		}
		hadTask = hadTask || state.Head.Task != nil
	}
}

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// hasRoom leaves a server that runs for long half of the Hub's quota.
func hasRoom(head *conversation.Head) bool {
	return !head.Closed() && (head.Turn != nil || head.Outbox.Events <= hub.MaxArchiveEvents/2)
}

// freeze readies the conversation. If an earlier one of these servers had a task,
// this one must get its own: new logins are not enrolled, so the Hub would not ask.
func freeze(ctx context.Context, g scope.Group, selection scope.Selection, needsTask bool) (*Session, error) {
	if err := g.Set(ctx, selection); err != nil {
		return nil, err
	}
	s := &Session{Group: g, name: strings.ToLower(rand.Text())}
	var blocked bool
	err := g.Update(ctx, func(tx *conversation.Tx) error {
		s.Scope, s.requestSpace, blocked = tx.Scope, tx.CallID("", "").Space, tx.Head.Block != nil
		if needsTask && tx.Head.Task == nil {
			if err := tx.BindTask(conversation.Task{}); err != nil {
				return err
			}
		}
		s.AwaitsTask = tx.Head.Task != nil && tx.Head.Task.Binding == nil
		return nil
	})
	if err != nil || !blocked {
		return s, err
	}
	// Launching is the operator's own request to ask the Hub again.
	return s, g.Restore(ctx, false)
}
