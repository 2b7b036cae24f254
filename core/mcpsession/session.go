// Package mcpsession is the conversation behind an MCP server. It opens and ends
// the turns, since no host does, and knows nothing of the MCP protocol.
package mcpsession

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"bailinghub/core/catalog"
	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/turn"
)

// Options is what the operator decides, and no tool call can change.
type Options struct {
	Connections []string
	// Conversation is nil if the connections' names decide it.
	Conversation *string
	// Tools are patterns for the business tools to list under their own names.
	Tools []string
	// AwaitsTask is told of a conversation in which nothing runs until a task is bound.
	AwaitsTask func(conversationID string)
}

// Session is the life of one server. Who it acts as is fixed when it opens. When one
// of those people logs in again, it goes on in a new conversation.
type Session struct {
	options     Options
	connections *connection.Manager
	// first is the scope that it opened with.
	first conversation.Scope
	// lifetime ends with Close.
	lifetime context.Context
	end      context.CancelFunc
	// moving is held, across requests, while it goes on to a new conversation.
	moving sync.Mutex

	mu sync.Mutex
	// participants has the current one last.
	participants []*participant
	// revisions, by ref, are those of the catalogs that the typed tools came from, and
	// met those that a turn last met.
	revisions, met map[string]string
	waiting        waitingCalls
}

// Open freezes the named connections as the scope.
func Open(ctx context.Context, connections *connection.Manager, options Options) (*Session, error) {
	if options.Conversation != nil {
		if err := hostid.Check("conversation id", *options.Conversation); err != nil {
			return nil, err
		}
	}
	if err := checkPatterns(options.Tools); err != nil {
		return nil, err
	}
	s := &Session{options: options, connections: connections, met: map[string]string{}}
	s.lifetime, s.end = context.WithCancel(context.Background())
	wanted, err := s.logins(ctx)
	if err != nil {
		return nil, err
	}
	p, err := s.enter(ctx, wanted)
	if err != nil {
		return nil, err
	}
	s.first = p.scope
	s.waiting.recall(ctx, p)
	return s, nil
}

// logins is what the names stand for now.
func (s *Session) logins(ctx context.Context) (wanted conversation.Scope, err error) {
	for _, name := range s.options.Connections {
		login, err := s.connections.Resolve(ctx, name)
		if err != nil {
			return wanted, err
		}
		wanted.Members = append(wanted.Members, conversation.Member{Binding: login.Binding, Identity: login.Identity})
	}
	return wanted, nil
}

func (s *Session) enter(ctx context.Context, wanted conversation.Scope) (*participant, error) {
	p, err := participate(ctx, s.connections, s.options, wanted)
	if err != nil {
		return nil, err
	}
	if p.awaitsTask {
		s.options.AwaitsTask(p.ID)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.participants = append(s.participants, p)
	return p, nil
}

func (s *Session) all() []*participant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.participants)
}

func (s *Session) latest() *participant {
	all := s.all()
	return all[len(all)-1]
}

// current follows a new login of the same people. A name that is gone or has passed
// to somebody else changes nothing: the old login then refuses, or goes on working.
// full, if set, is a conversation whose archive has no room left.
func (s *Session) current(ctx context.Context, full *participant) (*participant, error) {
	stays := func() (*participant, conversation.Scope, bool) {
		p := s.latest()
		wanted, err := s.logins(ctx)
		return p, wanted, err != nil || !slices.Equal(wanted.People(), s.first.People()) || p != full && slices.Equal(sortedSet(wanted.Keys()), p.scope.Keys())
	}
	if p, _, ok := stays(); ok {
		return p, nil
	}
	s.moving.Lock()
	defer s.moving.Unlock()
	p, wanted, ok := stays()
	if ok {
		return p, nil
	}
	next, err := s.enter(ctx, wanted)
	if err != nil {
		return nil, withoutNames(err)
	}
	// A turn that cannot be ended here is left to a later delivery, as after a kill.
	_ = p.leave(ctx, true)
	return next, nil
}

// withoutNames rewords a failure to choose logins, which is written for the operator
// and may name connections.
func withoutNames(err error) error {
	failure := fault.From(err)
	reworded := failure.Detailed("%s", failure.Error())
	reworded.Message = strings.TrimSuffix(failure.Code.Meaning, ".")
	return reworded
}

// Instructions is the server's prompt.
func (s *Session) Instructions() string {
	return turn.Instructions(s.first) + "\nBefore you act on a request of the user's, pass it to " + catalog.StartTurnTool +
		", and pass your final answer to " + catalog.CompleteTurnTool + ". If a result has \"earlier_calls\", tell the user about them.\n"
}

// Tools lists the tools that never change.
func (s *Session) Tools() []catalog.MCPTool {
	audience := s.first.Audience(true)
	tools := audience.MCPTools()
	for i, tool := range tools {
		if tool.Name == catalog.SearchTool && audience.Wrapped() {
			// Some hosts never show a server's instructions.
			tools[i].Description += "\n\n" + turn.Roster(s.first)
		}
	}
	return tools
}

// Close ends the turn, if no other server works in it, before it asks anything of
// the Hub. Then it delivers for as long as ctx lasts.
func (s *Session) Close(ctx context.Context) error {
	s.end()
	return cmp.Or(s.latest().leave(ctx, false), s.deliver(ctx))
}

// Rest ends the turn if it has been idle, and delivers.
func (s *Session) Rest(ctx context.Context) error {
	return cmp.Or(EndTurnIfDone(ctx, s.latest().Group, false), s.deliver(ctx))
}

func (s *Session) deliver(ctx context.Context) error {
	var failures []error
	for _, p := range slices.Backward(s.all()) {
		_, err := delivery.Send(ctx, p.Group, delivery.Options{})
		failures = append(failures, err)
	}
	return fault.Worst(failures...)
}
