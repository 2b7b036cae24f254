// Package conversation holds one conversation's records and their legal
// transitions. It never uses the network.
//
// The head is the commit point. A step writes its parts first and the head
// last, and parts that the head does not count are ignored, so after a kill
// every command sees the step whole or not at all.
package conversation

import (
	"context"
	"slices"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/stores"
)

// Conversation is a handle on the records kept under one of the host's ids.
type Conversation struct {
	ID    string
	store stores.Backend
	hash  string
	scope stores.Watched[Scope]
}

// Open checks the id and touches nothing.
func Open(store stores.Backend, id string) (*Conversation, error) {
	if err := hostid.Check("conversation id", id); err != nil {
		return nil, err
	}
	c := inFolder(store, folderOf(id))
	c.ID = id
	return c, nil
}

func folderOf(id string) string { return digests.Of(id) }

func inFolder(store stores.Backend, hash string) *Conversation {
	c := &Conversation{store: store, hash: hash}
	c.scope.Kind, c.scope.Key = scopeKind, c.key("scope")
	return c
}

// Dir has a folder for each conversation.
const Dir = "conversations"

func (c *Conversation) dir() string            { return Dir + "/" + c.hash }
func (c *Conversation) key(name string) string { return c.dir() + "/" + name }

// Every id that the Hub sees is derived, so a repeat finds its own earlier work.

// HubID is the conversation's id on the Hub.
func (c *Conversation) HubID() string { return "bh.conversation." + c.hash[:32] }

func (c *Conversation) turnKey(turn string) string { return digests.Of("turn", c.ID, turn)[:32] }

// HubTurnID is a turn's id on the Hub.
func (c *Conversation) HubTurnID(turn string) string { return "bh.turn." + c.turnKey(turn) }

// HubMessageID is the id of a run's input, or of its completion.
func (c *Conversation) HubMessageID(role, turn string) string {
	return "bh." + role + "." + c.turnKey(turn)
}

// Ref is how a model names a member. It means nothing in another conversation.
func (c *Conversation) Ref(connectionKey string) string {
	return "auth_" + digests.Of(c.ID, connectionKey)[:24]
}

// State is the conversation as of one commit.
type State struct {
	*Conversation
	Scope Scope
	Head  Head

	// ctx is that of the Read or Update which made the state, for reading its parts.
	ctx                         context.Context
	scopeRevision, headRevision int64
	// pruning means that Head.Pruned is so far stored only as a mark.
	pruning bool
}

// Read takes no lock.
func (c *Conversation) Read(ctx context.Context) (*State, error) {
	s := &State{Conversation: c, ctx: ctx}
	if err := s.loadScope(); err != nil || !s.Scope.Business() {
		return s, err
	}
	var err error
	if s.Head, s.headRevision, err = headKind.Load(ctx, c.store, c.key("head")); err != nil {
		return s, err
	}
	if s.headRevision > 0 {
		return s, s.loadPruningMark()
	}
	// A prune may have removed both between the two reads.
	if err := s.loadScope(); err != nil || !s.Scope.Business() {
		return s, err
	}
	return s, stores.Corrupt(c.key("head"), "missing from a started conversation")
}

func (s *State) loadScope() (err error) {
	if s.Scope, s.scopeRevision, err = s.scope.Load(s.ctx, s.store); err != nil || s.scopeRevision > 0 {
		return err
	}
	others, err := s.store.List(s.ctx, s.dir())
	switch {
	case err != nil:
		return err
	case slices.Contains(others, "scope"):
		// It was written between the two reads.
		if s.Scope, s.scopeRevision, err = s.scope.Load(s.ctx, s.store); err != nil || s.scopeRevision > 0 {
			return err
		}
		return stores.Corrupt(s.key("scope"), "listed but unreadable")
	case len(others) > 0:
		s.Scope = Scope{State: Lost, Locked: true}
	default:
		s.Scope = Scope{State: Unselected}
	}
	return nil
}

// Existing is Read for commands that make no sense on an unknown id.
func (c *Conversation) Existing(ctx context.Context) (*State, error) {
	s, err := c.Read(ctx)
	if err == nil && s.Scope.State == Unselected {
		err = fault.ConversationNotFound.New("there is no conversation with this id")
	}
	return s, err
}
