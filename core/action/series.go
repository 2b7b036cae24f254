// Package action runs conversations that no host drives: the one behind each
// `call`, and the one behind an MCP server. It opens and ends their turns.
package action

import (
	"fmt"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
	"bailinghub/core/text"
)

// The commands that own conversations.
const (
	byCall = "call"
	byMCP  = "mcp"
)

// A scope never changes, and logins do. So one name stands for a series of
// conversations, of which only the last can still act.
type series struct {
	connections *connection.Manager
	command     string
	name        string
	// literal makes name the first conversation's own id, as an operator gave it.
	literal bool
}

func (s series) open(generation int) (scope.Group, error) {
	name := s.name
	if s.literal && generation == 1 {
		return scope.Open(s.connections, name)
	}
	if len(name) > 400 {
		name = text.Hash(name)
	}
	if s.literal {
		return scope.Open(s.connections, fmt.Sprintf("%s/%s/%d", name, s.command, generation))
	}
	return scope.Open(s.connections, fmt.Sprintf("%s/%d/%s", s.command, generation, name))
}

// read refuses a conversation that has the series' id but another owner.
func (s series) read(g scope.Group) (*conversation.State, error) {
	state, err := g.Read()
	if err != nil {
		return nil, err
	}
	return state, s.checkOwner(state)
}

// current resolves a name to the login that acts for it now. A replaced login
// can stay listed to finish its open work, but takes nothing new. A key is exact.
func current(connections *connection.Manager, name string) (named connection.Connection, key string, err error) {
	if named, err = connections.Resolve(name); err != nil || name == named.Key {
		return named, named.Key, err
	}
	registry, err := connections.Registry()
	return named, registry.Successor(named).Key, err
}

func (s series) checkOwner(state *conversation.State) error {
	if state.Scope.State != conversation.Unselected && state.Scope.Owner.Command != s.command {
		if err := state.Scope.RequireBusiness(); fault.Is(err, fault.ScopeLost) {
			return err
		}
		return fault.IDConflict.New("a host's conversation has the id that this command needs").Detailed("%s", state.ID)
	}
	return nil
}
