package turn

import (
	"context"
	"slices"

	"bailinghub/core/archive"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
)

// DeliveryOptions narrows or widens a delivery.
type DeliveryOptions struct {
	ArchiveOnly bool
	// RetryRefused also sends what the Hub has refused for good.
	RetryRefused bool
}

// Delivery is what has and has not reached the Hub.
type Delivery struct {
	Delivered          bool           `json:"delivered"`
	PendingCompletions int            `json:"pending_completions"`
	Archive            archive.Status `json:"archive"`
}

// Deliver sends frozen completions and saved events, unchanged, after one
// proof. It executes no business action, and with nothing due makes no request.
func Deliver(ctx context.Context, g scope.Group, options DeliveryOptions) (Delivery, error) {
	state, err := g.Read()
	var failure error
	if err == nil && (len(options.due(state)) > 0 || archive.Due(&state.Head, options.RetryRefused)) {
		failure = send(ctx, g, state, options)
		state, err = g.Read()
	}
	delivery := Delivery{Archive: archive.StatusOf(g, state, err)}
	if fault.ClassOf(failure) == fault.Storage {
		delivery.Archive.State = "storage_error"
	}
	if err != nil {
		return delivery, err
	}
	head := &state.Head
	delivery.PendingCompletions = len(head.Owed)
	delivery.Delivered = head.Outbox.Pending() == 0 && len(head.Owed) == 0 && state.Scope.State != conversation.Lost
	refusal := head.Refusal()
	if options.ArchiveOnly {
		refusal = head.Outbox.Refusal
	}
	switch {
	case state.Scope.State == conversation.Lost:
		return delivery, state.Scope.RequireBusiness()
	case delivery.Delivered || head.Abandoned:
		return delivery, nil
	case fault.ClassOf(failure) == fault.Unavailable:
		return delivery, fault.Undelivered.New("saved, but not yet delivered").Because(failure)
	case failure == nil && refusal != nil && refusal.Unsupported:
		return delivery, fault.HubUnsupported.New("saved, but %s", refusal.Cause).Next("Every `bailinghub sync` tries again, so the text arrives once the Hub is upgraded.")
	case failure == nil && refusal != nil:
		return delivery, fault.Undeliverable.New("saved, but not deliverable: %s", refusal.Cause)
	}
	return delivery, failure
}

func (o DeliveryOptions) due(state *conversation.State) []conversation.Owed {
	if o.ArchiveOnly || state.Head.Abandoned {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(state.Head.Owed), func(owed conversation.Owed) bool { return owed.Refusal != nil && !o.RetryRefused })
}

// dueTurns lists the turns that have a completion due.
func (o DeliveryOptions) dueTurns(state *conversation.State) (turns []string) {
	for _, owed := range o.due(state) {
		turns = append(turns, owed.Turn)
	}
	slices.Sort(turns)
	return slices.Compact(turns)
}

// frozen reads the completions that are due, by turn and ref.
func (o DeliveryOptions) frozen(state *conversation.State) (frozen map[string]map[string]hub.Completion, err error) {
	frozen = map[string]map[string]hub.Completion{}
	for _, turn := range o.dueTurns(state) {
		if frozen[turn], err = state.Completions(turn); err != nil {
			return nil, err
		}
	}
	return frozen, nil
}

func (o DeliveryOptions) readable(state *conversation.State) error {
	for _, turn := range o.dueTurns(state) {
		if err := state.CheckCompletions(turn); err != nil {
			return err
		}
	}
	if archive.Due(&state.Head, o.RetryRefused) {
		return state.CheckPendingEvents()
	}
	return nil
}

func send(ctx context.Context, g scope.Group, state *conversation.State, options DeliveryOptions) error {
	// A missing or altered record stops a delivery before any request. Without the
	// lock, one may only seem missing, because another command has just delivered it.
	if options.readable(state) != nil {
		if err := g.Update(ctx, func(tx *conversation.Tx) error { return options.readable(tx.State) }); err != nil {
			return err
		}
	}
	proof, err := g.Prove(ctx, state, scope.ToDeliver)
	if err != nil {
		return err
	}
	// Frozen completions are read under the lock: once acknowledged, they go.
	var frozen map[string]map[string]hub.Completion
	err = proof.Admit(ctx, func(tx *conversation.Tx) (err error) {
		state = tx.State
		frozen, err = options.frozen(state)
		return err
	})
	if err != nil {
		return err
	}
	runs := newCompleter(proof, options.due(state), frozen)
	settleUpload, uploadErr := func(*conversation.Tx) {}, error(nil)
	scope.Together(append(scope.ForEach(state.Scope.Members, func(m int, member conversation.Member) {
		runs.failures[m] = runs.complete(ctx, member)
	}), func() {
		if archive.Due(&state.Head, options.RetryRefused) {
			settleUpload, uploadErr = archive.Upload(ctx, proof, state)
		}
	})...)
	// One durable write records the whole round.
	err = g.Record(ctx, func(tx *conversation.Tx) error {
		settleUpload(tx)
		return runs.settle(tx)
	})
	return fault.Worst(append(runs.failures, uploadErr, err)...)
}

// completer sends owed completions. Each member's goroutine fills only its own
// elements of the slices.
type completer struct {
	*scope.Proof
	due    []conversation.Owed
	frozen map[string]map[string]hub.Completion
	// answered and refusals are in the order of due, and failures of the members.
	answered []bool
	refusals []*conversation.Refusal
	failures []error
}

func newCompleter(proof *scope.Proof, due []conversation.Owed, frozen map[string]map[string]hub.Completion) *completer {
	return &completer{
		Proof: proof, due: due, frozen: frozen,
		answered: make([]bool, len(due)), refusals: make([]*conversation.Refusal, len(due)), failures: make([]error, len(proof.State.Scope.Members)),
	}
}

// complete sends one member's completions in order, since each becomes part of
// that member's memory.
func (c *completer) complete(ctx context.Context, member conversation.Member) error {
	first := true
	for i, owed := range c.due {
		if owed.Ref != member.Ref {
			continue
		}
		if !first {
			if err := c.Recheck(ctx); err != nil {
				return err
			}
		}
		first = false
		err := c.Client(member).CompleteRun(ctx, owed.RunID, c.frozen[owed.Turn][owed.Ref])
		if hub.IsPermanent(err) {
			c.refusals[i] = &conversation.Refusal{Cause: fault.From(err).Message}
		} else if err != nil {
			return c.Observe(ctx, member.Ref, err)
		}
		c.answered[i] = true
	}
	return nil
}

func (c *completer) settle(tx *conversation.Tx) error {
	for i, owed := range c.due {
		if c.answered[i] {
			if err := tx.SettleOwed(owed, c.refusals[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
