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

// frozen reads the completions that are due, by turn and ref.
func (o DeliveryOptions) frozen(state *conversation.State) (frozen map[string]map[string]hub.Completion, err error) {
	frozen = map[string]map[string]hub.Completion{}
	for _, owed := range o.due(state) {
		if frozen[owed.Turn] == nil && err == nil {
			frozen[owed.Turn], err = state.Completions(owed.Turn)
		}
	}
	return frozen, err
}

func (o DeliveryOptions) readable(state *conversation.State) error {
	_, err := o.frozen(state)
	if err == nil && archive.Due(&state.Head, o.RetryRefused) {
		err = archive.Readable(state)
	}
	return err
}

func send(ctx context.Context, g scope.Group, state *conversation.State, options DeliveryOptions) error {
	// Damage stops a delivery before any request. Without the lock, a record may
	// only seem to be missing, because another command has just delivered it.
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
	var completeErr, uploadErr error
	scope.Together(func() {
		completeErr = completeRuns(ctx, proof, state, options.due(state), frozen)
	}, func() {
		if archive.Due(&state.Head, options.RetryRefused) {
			uploadErr = archive.Upload(ctx, proof, state)
		}
	})
	return fault.Worst(completeErr, uploadErr)
}

// completeRuns serves members side by side, and each member's runs in order,
// since a completion becomes part of that member's memory.
func completeRuns(ctx context.Context, proof *scope.Proof, state *conversation.State, due []conversation.Owed, frozen map[string]map[string]hub.Completion) error {
	if len(due) == 0 {
		return nil
	}
	members := state.Scope.Members
	answered, refusals := make([]bool, len(due)), make([]*conversation.Refusal, len(due))
	failures, stopped := make([]error, len(members)), make([]error, len(members))
	scope.Together(scope.ForEach(members, func(m int, member conversation.Member) {
		first := true
		for i, owed := range due {
			if owed.Ref != member.Ref || failures[m] != nil {
				continue
			}
			if !first {
				if stopped[m] = archive.Recheck(ctx, proof); stopped[m] != nil {
					return
				}
			}
			first = false
			switch err := proof.Client(member).CompleteRun(ctx, owed.RunID, frozen[owed.Turn][owed.Ref]); {
			case hub.IsPermanent(err):
				answered[i], refusals[i] = true, &conversation.Refusal{Cause: fault.From(err).Message}
			default:
				answered[i], failures[m] = err == nil, err
			}
		}
	})...)
	err := proof.Record(ctx, func(tx *conversation.Tx) error {
		for m, failure := range failures {
			failures[m] = scope.Reject(tx, members[m].Ref, failure)
		}
		for i, owed := range due {
			if answered[i] {
				if err := tx.SettleOwed(owed, refusals[i]); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return fault.Worst(slices.Concat(failures, stopped, []error{err})...)
}
