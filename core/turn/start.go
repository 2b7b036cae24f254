// Package turn is the life of a turn: its start, the tools that it loads, and its
// end. One member, several members and several systems share its code, and differ
// only in when a run starts and what input and completion it gets.
package turn

import (
	"cmp"
	"context"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
	"bailinghub/core/text"
)

// StartRequest is a user's message and how the host wants it handled.
type StartRequest struct {
	Turn    string
	Message string
	// ScopeRevision confirms a draft.
	ScopeRevision *int64
	RequireScope  bool
	// OnDemandKnowledge asks for hints in place of inline documents.
	OnDemandKnowledge bool
	Format            catalog.Format
	// WithoutModel leaves out what only a model needs, and so the systems' descriptions.
	WithoutModel bool
}

// Started is what a model needs for a turn. All of it is safe to show one.
type Started struct {
	Mode         string           `json:"mode"`
	Closed       bool             `json:"closed"`
	Directory    []DirectoryEntry `json:"directory"`
	Context      []Context        `json:"context"`
	SystemPrompt string           `json:"system_prompt"`
	EarlierCalls []EarlierCall    `json:"earlier_calls"`
	Tools
	// BecameChat says that this start found no scope, and so made the conversation ordinary chat.
	BecameChat bool `json:"-"`
}

// Start saves a turn and its message, and then, in one system, starts a run
// for every member. A repeat continues wherever the last attempt stopped.
func Start(ctx context.Context, g scope.Group, request StartRequest) (*Started, error) {
	if text.Blank(request.Message) {
		return nil, fault.InvalidInput.New("the message is blank")
	}
	if err := checkLength(request.Message); err != nil {
		return nil, err
	}
	state, turn, unscoped, err := begin(ctx, g, request)
	switch {
	case err != nil:
		return nil, err
	case state.Scope.Chat():
		return &Started{Mode: "chat", BecameChat: unscoped}, nil
	case !turn.Open():
		return &Started{Mode: "business", Closed: true}, nil
	}
	directory := newDirectory(g, state)
	if request.WithoutModel {
		directory = directory.empty()
	}
	ctx = hub.KeepingMemoryCuts(ctx)
	opening := newOpening(g, turn, text.ShowControls(request.Message))
	if !state.Scope.CrossSystem() {
		opening.members = state.Scope.Members
	}
	defer opening.finish(ctx)
	proof, err := g.Prove(ctx, state, scope.ToStartRuns, append(directory.round(ctx), opening.negotiate(ctx, opening.input)...)...)
	if err != nil {
		return nil, err
	}
	var rejected error
	err = proof.Admit(ctx, func(tx *conversation.Tx) error {
		// Only a turn that is still open may act on its descriptions' answers.
		state = tx.State
		if state.IsOpen(turn.ID) {
			rejected = directory.reject(tx)
		}
		return nil
	})
	if err := cmp.Or(err, rejected); err != nil {
		return nil, err
	}
	if len(opening.members) > 0 && state.IsOpen(turn.ID) {
		if state, err = opening.start(ctx, proof); err != nil {
			return nil, err
		}
	}
	if !state.IsOpen(turn.ID) {
		return &Started{Mode: "business", Closed: true}, nil
	}
	started := &Started{Mode: "business", Directory: directory.entries(state, proof, opening), Context: opening.contexts(proof)}
	started.SystemPrompt = systemPrompt(state.Scope, started.Directory, started.Context)
	started.EarlierCalls = earlierCalls(state)
	started.SystemPrompt += earlierPrompt(started.EarlierCalls)
	started.Tools, err = offer(state, state.Head.Turn, request.Format)
	return started, err
}

func checkLength(userMessage string) error {
	if units := text.Units(userMessage); units > hub.MaxMessageUnits {
		return fault.InputTooLarge.New("the message is %d UTF-16 units long, and the Hub takes %d", units, hub.MaxMessageUnits)
	}
	return nil
}

// findTurn returns nil for a turn that is new, if its id will do for one.
func findTurn(state *conversation.State, id string) (*conversation.Turn, error) {
	if len(state.Scope.Members) == 0 {
		return nil, nil
	}
	turn, err := state.Turn(id)
	if err == nil && turn == nil {
		err = hostid.CheckNew("turn id", id)
	}
	return turn, err
}

// begin freezes the scope if the host confirmed it, and saves the turn unless
// it exists. The turn is nil in a chat.
func begin(ctx context.Context, g scope.Group, request StartRequest) (state *conversation.State, turn *conversation.Turn, unscoped bool, err error) {
	var blocked error
	err = g.Update(ctx, func(tx *conversation.Tx) error {
		state = tx.State
		if err := scope.RequireMembers(tx.Scope); err != nil && request.RequireScope {
			return err
		}
		if unscoped = tx.Scope.State == conversation.Unselected && request.ScopeRevision == nil; unscoped {
			return tx.Select(conversation.Scope{State: conversation.Ready, Locked: true})
		}
		var err error
		// This comes first, so that a bad id does not freeze a draft.
		if turn, err = findTurn(tx.State, request.Turn); err != nil {
			return err
		}
		switch err := scope.Confirm(tx, request.ScopeRevision); {
		case err != nil || tx.Scope.Chat():
			return err
		case turn != nil && turn.MessageDigest != tx.Head.Digest(request.Message):
			return fault.IDConflict.New("this turn was started with another message")
		case turn != nil:
			if turn.Open() && !tx.Scope.CrossSystem() {
				for _, member := range tx.Scope.Members {
					tx.RepeatStart(turn, member.Ref)
				}
			}
			return nil
		}
		if err := cmp.Or(tx.Head.RequireSameAsCutOff(request.Turn, request.Message), tx.RequireRoom(request.Message), tx.Head.Block.Err()); err != nil {
			return err
		}
		stillActive := func() error {
			registry, err := g.Logins(tx.Context(), tx.Scope.Members)
			return cmp.Or(err, scope.RequireActive(registry, tx.Scope.Members))
		}
		if blocked = stillActive(); blocked != nil {
			blocked = scope.Reject(tx, "", blocked)
			return nil
		}
		// A removal flags its login and then reads the pending index. Reading the
		// flag again once the conversation is marked means that one sees the other.
		tx.LastCheck(stillActive)
		if tx.Head.Turn != nil {
			if err := End(tx, conversation.Cancelled, ""); err != nil {
				return err
			}
		}
		turn = tx.BeginTurn(request.Turn, request.Message, request.OnDemandKnowledge)
		return nil
	})
	return state, turn, unscoped, cmp.Or(err, blocked)
}
