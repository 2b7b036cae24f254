package conversation

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"bailinghub/core/connection"
	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/stores"
)

// `call` and `mcp` run conversations of their own. Members are fixed, so each new
// login starts a new conversation, under the same name and the next number.

// ShortName keeps a conversation's id within its limit, with room for a number.
func ShortName(name string) string {
	if len(name) > 400 {
		return digests.Of(name)
	}
	return name
}

// NumberedID is the id of the nth conversation that owner runs under name.
func NumberedID(owner ledger.Owner, n int, name string) string {
	return fmt.Sprintf("%s/%d/%s", owner, n, ShortName(name))
}

// FollowingID is the id of the nth conversation of `mcp --conversation first`.
func FollowingID(first string, n int) string {
	if n == 1 {
		return first
	}
	return fmt.Sprintf("%s/%s/%d", ShortName(first), ledger.ByMCP, n)
}

// nameIn undoes NumberedID.
func nameIn(owner ledger.Owner, conversationID string) (name string, ok bool) {
	parts := strings.SplitN(conversationID, "/", 3)
	if len(parts) < 3 || parts[0] != string(owner) || parts[1] == "" || strings.Trim(parts[1], "0123456789") != "" {
		return "", false
	}
	return parts[2], true
}

func callIDIn(conversationID string) (ledger.ID, bool) {
	name, ok := nameIn(ledger.ByCall, conversationID)
	return ledger.ID{Owner: ledger.ByCall, Name: name}, ok
}

var followingSuffix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/mcp/[0-9]+$`) })

// Owner says who runs the conversation's turns.
func (s *State) Owner() ledger.Owner { return ledger.Owner(s.Scope.Owner.Command) }

// CallID is the ledger's id for a call that is named name in this conversation.
// A `call` has its name in the conversation's id.
func (s *State) CallID(turn, name string) ledger.ID {
	switch s.Owner() {
	case ledger.ByCall:
		id, _ := callIDIn(s.ID)
		return id
	case ledger.ByMCP:
		return ledger.ID{Owner: ledger.ByMCP, Space: s.requestSpace(), Name: name}
	}
	return ledger.ID{Space: s.first(), Turn: turn, Name: name}
}

// requestSpace is where MCP request ids are unique: in the --conversation, or
// without one among the servers that act as the same people.
func (s *State) requestSpace() string {
	for id := s.ID; ; {
		if name, _ := nameIn(ledger.ByMCP, id); name == ShortName(s.Scope.Owner.Connection) {
			return NumberedID(ledger.ByMCP, 1, digests.Of(s.Scope.People()...))
		}
		first := followingSuffix().ReplaceAllString(id, "")
		if first == id {
			return ShortName(id)
		}
		id = first
	}
}

// People names who the members are and where, whatever their logins.
func (s Scope) People() (people []string) {
	for _, m := range s.Members {
		people = append(people, m.Identity+" "+m.Workspace)
	}
	return slices.Compact(slices.Sorted(slices.Values(people)))
}

// Actor is the member as a call's record names it.
func (s Scope) Actor(m Member) ledger.Actor {
	actor := ledger.Actor{
		Person: m.Identity, Label: m.Label, Workspace: m.Workspace, Ref: m.Ref,
		ConnectionKey: m.Key, HubURL: m.HubURL, App: m.App, SessionID: m.SessionID,
	}
	if ledger.Owner(s.Owner.Command).Disposable() {
		actor.Connection = s.Owner.Connection
	}
	return actor
}

// MemberOf undoes Actor.
func MemberOf(a ledger.Actor) Member {
	return Member{
		Binding: connection.Binding{Key: a.ConnectionKey, HubURL: a.HubURL, App: a.App, Workspace: a.Workspace, SessionID: a.SessionID},
		Ref:     a.Ref, Identity: a.Person, Label: a.Label,
	}
}

// LockTurns is held while `call` or `mcp` opens or ends one of the conversation's
// turns, and while a batch works in one. For `call` it is the lock of its id, so a turn cannot end under a request.
func (s *State) LockTurns(ctx context.Context, wait time.Duration) (held context.Context, unlock func(), err error) {
	if s.Owner() == ledger.ByCall {
		return s.Ledger().Lock(ctx, s.CallID("", "").Key(), wait)
	}
	return s.store.Lock(ctx, stores.LockName("turns", s.hash[:32]), wait)
}

// LockServer is held by an MCP server for as long as it lives.
func (c *Conversation) LockServer(ctx context.Context, server string, wait time.Duration) (held context.Context, unlock func(), err error) {
	return c.store.Lock(ctx, stores.LockName("server", server), wait)
}

// SetServers records the MCP servers that work in the open turn.
func (tx *Tx) SetServers(servers []string) {
	if !slices.Equal(tx.Head.Servers, servers) {
		tx.Head.Servers, tx.changed = servers, true
	}
}

// CarryGuard says whether the duplicate guard will treat the next turn as part of
// the open one. That is for a turn which has to end while a model is still at work.
func (tx *Tx) CarryGuard(carry bool) {
	switch {
	case !carry && (tx.Head.GuardTurn != "" || tx.Head.GuardFrom != nil):
		tx.Head.GuardTurn, tx.Head.GuardFrom, tx.changed = "", nil, true
	case carry && tx.Head.GuardTurn == "" && tx.Head.Turn != nil:
		tx.Head.GuardTurn, tx.changed = tx.Head.Turn.ID, true
	}
}

// ReadOwned refuses a conversation that has an id which owner needs, but is not owner's.
func (c *Conversation) ReadOwned(ctx context.Context, owner ledger.Owner) (*State, error) {
	state, err := c.Read(ctx)
	switch {
	case err != nil || state.Scope.State == Unselected:
		return state, err
	case state.Scope.State == Lost:
		return state, state.Scope.RequireBusiness()
	case state.Owner() != owner:
		return state, fault.IDConflict.New("a host's conversation has the id that this command needs").Detailed("%s", c.ID)
	}
	return state, state.RequireUpgraded()
}

// WithOpenTurn runs work under LockTurns. It does nothing if no turn is open, or if
// another process still holds the lock after wait, since that one sees to the turn.
func (c *Conversation) WithOpenTurn(ctx context.Context, wait time.Duration, work func(context.Context) error) error {
	state, err := c.Read(ctx)
	if err != nil || state.Head.Turn == nil {
		return err
	}
	held, unlock, err := state.LockTurns(ctx, wait)
	if errors.Is(err, stores.ErrBusy) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()
	return work(held)
}
