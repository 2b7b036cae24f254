package conversation

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/google/uuid"

	"bailinghub/core/connection"
	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/stores"
)

// MaxMembers is the most that the Hub archives together.
const MaxMembers = 64

var scopeKind = stores.Kind[Scope]{Schema: "bailinghub.scope", Version: 1, Limit: 256 << 10}

// ScopeState is how far selection has come.
type ScopeState string

// The states. Unselected is never stored.
const (
	Unselected     ScopeState = "unselected"
	NeedsSelection ScopeState = "needs_selection"
	Ready          ScopeState = "ready"
	Lost           ScopeState = "lost"
)

// Scope is who the conversation may act as. It holds no secret and no text,
// and once locked it is never written again.
type Scope struct {
	ConversationID string     `json:"conversation_id"`
	State          ScopeState `json:"state"`
	Locked         bool       `json:"locked"`
	// Selection is the revision that hosts confirm. Locking leaves it alone.
	Selection int64 `json:"selection"`
	// Selecting holds the keys being validated, so an equal selection can join.
	Selecting string `json:"selecting,omitempty"`
	// Members are sorted by key. The first writes the archive.
	Members []Member  `json:"members"`
	Owner   Owner     `json:"owner,omitzero"`
	SavedAt time.Time `json:"saved_at"`
}

// Owner is set when a command, not a host, runs the conversation's turns.
type Owner struct {
	Command string `json:"command"`
	// Connection is the name that the command was given.
	Connection string `json:"connection,omitempty"`
}

// Member is one selected authorization.
type Member struct {
	connection.Binding
	Ref string `json:"ref"`
	// Identity is the connection's, kept here because a login can be removed.
	Identity string `json:"identity"`
	// Label is the name as it was when selected. The archive keeps it for good.
	Label string `json:"label"`
}

// SamePerson reports two logins of one person to one workspace.
func (m Member) SamePerson(other Member) bool {
	return m.Identity == other.Identity && m.Workspace == other.Workspace
}

// SystemRef is equal for members of one app and workspace.
func (m Member) SystemRef() string { return "sys_" + digests.Of(m.HubURL, m.App, m.Workspace)[:16] }

// Business reports a frozen scope with members.
func (s Scope) Business() bool { return s.State == Ready && s.Locked && len(s.Members) > 0 }

// Chat reports a frozen scope without members.
func (s Scope) Chat() bool { return s.State == Ready && s.Locked && len(s.Members) == 0 }

// CrossSystem reports members of more than one app or workspace.
func (s Scope) CrossSystem() bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.App != s.Members[0].App || m.Workspace != s.Members[0].Workspace })
}

// Keys lists the members' connection keys, sorted.
func (s Scope) Keys() (keys []string) {
	for _, m := range s.Members {
		keys = append(keys, m.Key)
	}
	return keys
}

// Member finds a member by ref. Only a scope of one needs none.
func (s Scope) Member(ref string) (Member, error) {
	for _, m := range s.Members {
		if m.Ref == ref || ref == "" && len(s.Members) == 1 {
			return m, nil
		}
	}
	if ref == "" {
		return Member{}, fault.AuthorizationRequired.New("this conversation has %d authorizations", len(s.Members))
	}
	return Member{}, fault.AuthorizationUnknown.New("that authorization_ref is not in this conversation")
}

// RequireBusiness explains why a scope admits no business work, if it does not.
func (s Scope) RequireBusiness() error {
	switch {
	case s.Business():
		return nil
	case s.State == Lost:
		return fault.ScopeLost.New("this conversation has started, but its scope is missing")
	case s.State == NeedsSelection:
		return fault.ScopeNeedsSelection.New("the last scope selection did not succeed")
	case s.State == Ready && !s.Locked:
		return fault.ScopeUnconfirmed.New("the scope is an unconfirmed draft")
	case s.Chat():
		return fault.ScopeRequired.New("this conversation is ordinary chat, for good").
			Next(fault.ScopeANewConversation)
	}
	return fault.ScopeRequired.New("this conversation has no business scope")
}

// Select stores a new selection at once, by compare-and-swap.
func (tx *Tx) Select(scope Scope) error {
	if tx.scopeRevision == 0 && scope.Owner.Command == "" {
		if err := hostid.CheckNew("conversation id", tx.ID); err != nil {
			return err
		}
	}
	scope.Selection = tx.scopeRevision + 1
	return tx.saveScope(scope)
}

// Freeze locks the draft at once.
func (tx *Tx) Freeze() error {
	scope := tx.Scope
	scope.Locked = true
	return tx.saveScope(scope)
}

func (tx *Tx) saveScope(scope Scope) error {
	if tx.Scope.Locked {
		return fault.ScopeFrozen.New("the scope is frozen")
	}
	scope.ConversationID, scope.SavedAt = tx.ID, now()
	if scope.Business() {
		// The head comes first, so a frozen scope without one is always damage.
		head, revision, err := headKind.Load(tx.ctx, tx.store, tx.key("head"))
		if err != nil {
			return err
		}
		if head.Outbox.Events > 0 {
			return stores.Corrupt(tx.key("scope"), "older than the conversation's other records")
		}
		tx.Head = Head{DigestKey: rand.Text(), Outbox: Outbox{ClientID: uuid.NewString()}, UpdatedAt: now()}
		tx.inheritance.applyTo(&tx.Head)
		if err := headKind.Save(tx.ctx, tx.store, tx.key("head"), revision, tx.Head); err != nil {
			return err
		}
		tx.headRevision = revision + 1
	}
	if err := scopeKind.Save(tx.ctx, tx.store, tx.key("scope"), tx.scopeRevision, scope); err != nil {
		return err
	}
	tx.Scope = scope
	tx.scopeRevision++
	return nil
}

// HubURL reads no more than the scope. It is empty if that has no members, or cannot be read.
func (c *Conversation) HubURL(ctx context.Context) string {
	if scope, _, _ := c.scope.Load(ctx, c.store); len(scope.Members) > 0 {
		return scope.Members[0].HubURL
	}
	return ""
}

// SameScope reports whether two readings saw the same stored scope.
func (s *State) SameScope(other *State) bool {
	return s.scopeRevision == other.scopeRevision && slices.Equal(s.Scope.Members, other.Scope.Members)
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
