package conversation

import (
	"cmp"
	"time"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/stores"
)

var headKind = stores.Kind[Head]{Schema: "bailinghub.head", Version: 2, Limit: 8 << 20, Upgrades: map[int]stores.Upgrade{1: editing(setCallsAside)}}

// Head is what is open in a conversation now. It holds no text, and nothing in
// it grows with finished work.
type Head struct {
	// DigestKey keys the digests of arguments and text, so that they cannot be
	// looked up in a table or matched across conversations.
	DigestKey string     `json:"digest_key"`
	Turn      *Turn      `json:"turn,omitzero"`
	Turns     int        `json:"turns"`
	OpenCalls []OpenCall `json:"open_calls,omitempty"`
	Calls     callList   `json:"calls,omitzero"`
	Owed      []Owed     `json:"owed,omitempty"`
	Outbox    Outbox     `json:"outbox"`
	Block     *Block     `json:"block,omitzero"`
	// Rejections counts every block ever stored.
	Rejections int   `json:"rejections,omitzero"`
	Task       *Task `json:"task,omitzero"`
	// TaskRequired is set once the Hub has told an MCP server that a member needs a task.
	TaskRequired bool `json:"task_required,omitzero"`
	// RanUnbound is set once a run has started without a task.
	RanUnbound bool      `json:"ran_unbound,omitzero"`
	Abandoned  bool      `json:"abandoned,omitzero"`
	Pruned     bool      `json:"pruned,omitzero"`
	UpdatedAt  time.Time `json:"updated_at"`
	// UsedTools names the tools last called, which later turns list too.
	UsedTools []string `json:"used_tools,omitempty"`
	// Servers names the MCP servers that work in the open turn.
	Servers []string `json:"servers,omitempty"`
	// GuardTurn, if set, is the earlier turn that the duplicate guard counts from.
	GuardTurn string `json:"guard_turn,omitempty"`
	// Unreported is in the order of the outcomes. AnsweredAt is when the last few
	// turns were answered while there were any.
	Unreported []LateOutcome `json:"unreported,omitempty"`
	AnsweredAt []time.Time   `json:"answered_at,omitempty"`
	// GuardFrom names earlier conversations whose applied writes the guard refuses too.
	GuardFrom []string `json:"guard_from,omitempty"`
	// Continues is set in a conversation that continues another.
	Continues *Continuation `json:"continues,omitzero"`
	// Format1 is set until the calls of an older conversation are in the ledger.
	Format1 *format1Calls `json:"format1_calls,omitzero"`
	// Recent is the newest journal entries, not yet in files of their own.
	Recent map[string]entry `json:"recent,omitempty"`
}

// Block stops all business of a conversation, for every member.
type Block struct {
	Code string `json:"code"`
	Ref  string `json:"ref,omitempty"`
}

// Permanent reports a block that no answer from the Hub can lift.
func (b *Block) Permanent() bool { return b != nil && b.Code == fault.BindingChanged.Name }

// Err explains the block, and is nil for none.
func (b *Block) Err() error {
	if b == nil {
		return nil
	}
	if b.Permanent() {
		return fault.BindingChanged.New("%s was logged out, removed or replaced, so this conversation is blocked for good", b.who())
	}
	code := cmp.Or(fault.Named(b.Code), fault.Unauthorized)
	if code == fault.LoginLost {
		return code.New("%s was lost with the answer to a token refresh, so this whole conversation is blocked", b.who()).
			Next(fault.LogInForNewConversation)
	}
	return code.New("the Hub rejected %s, so this whole conversation is blocked", b.who()).
		Next(fault.RestoreOrLogIn)
}

func (b *Block) who() string {
	if b.Ref == "" {
		return "an authorization"
	}
	return "the authorization " + b.Ref
}

// Closed reports a conversation that takes no further turns.
func (h *Head) Closed() bool { return h.Abandoned || h.Pruned }

// Undelivered reports saved work that the Hub has not acknowledged, and that
// nobody has written off.
func (h *Head) Undelivered() bool { return !h.Abandoned && (h.Outbox.Pending() > 0 || len(h.Owed) > 0) }

// Refusal is the first thing that the Hub has refused for good, or nil.
func (h *Head) Refusal() *Refusal {
	refusal := h.Outbox.Refusal
	for _, owed := range h.Owed {
		refusal = cmp.Or(refusal, owed.Refusal)
	}
	return refusal
}

// Busy reports anything that revoking a member or pruning would strand.
func (h *Head) Busy() bool {
	return h.Turn != nil || len(h.OpenCalls) > 0 || h.Undelivered() || h.Format1 != nil && len(h.Format1.Open) > 0
}

// needsAttention leaves out a block where `call` or `mcp` has nothing open, since
// they go on in a new conversation by themselves.
func (s *State) needsAttention() bool {
	return s.Head.Busy() || s.Head.Block != nil && !s.Head.Closed() && s.Owner() == ledger.ByHost
}

// Digest is a keyed digest of private content.
func (h *Head) Digest(parts ...string) string { return digests.Keyed(h.DigestKey, parts...)[:32] }

// Reject stores a block. A permanent one is never replaced.
func (tx *Tx) Reject(block Block) {
	if !tx.Head.Block.Permanent() {
		tx.Head.Block = &block
		tx.Head.Rejections++
		tx.changed = true
	}
}

// Unblock lifts the block that a proof began from, and never a newer one.
func (tx *Tx) Unblock(proven *State) {
	if tx.Head.Block != nil && !tx.Head.Block.Permanent() && tx.Head.Rejections == proven.Head.Rejections {
		tx.Head.Block, tx.changed = nil, true
	}
}

// Abandon writes off whatever is undelivered. The text and open calls stay.
func (tx *Tx) Abandon() {
	if !tx.Head.Abandoned {
		tx.Head.Abandoned, tx.changed = true, true
	}
}
