package scope

import (
	"cmp"
	"context"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
)

// IsRejection reports a failure that says a member is no longer who it was, as
// opposed to one that says nothing about it.
func IsRejection(err error) bool {
	return fault.Is(err, fault.BindingChanged, fault.LoginRequired, fault.LoginLost, fault.Unauthorized, fault.AccessWithdrawn)
}

// Observe passes on the failure of a request made as ref. If it is a
// rejection, the whole group is blocked, and that is remembered.
func (g Group) Observe(ctx context.Context, ref string, failure error) error {
	if !IsRejection(failure) {
		return failure
	}
	var blocked error
	err := g.Record(ctx, func(tx *conversation.Tx) error {
		blocked = Reject(tx, ref, failure)
		return nil
	})
	return fault.Worst(err, blocked)
}

// ObserveAll takes one round's failures, in the members' order. It returns an
// error only if one of them blocks the group.
func (g Group) ObserveAll(ctx context.Context, members []conversation.Member, failures []error) error {
	if i := slices.IndexFunc(failures, IsRejection); i >= 0 {
		return g.Observe(ctx, members[i].Ref, failures[i])
	}
	return nil
}

// Reject is Observe within a step.
func Reject(tx *conversation.Tx, ref string, failure error) error {
	if !IsRejection(failure) || !tx.Scope.Business() {
		return failure
	}
	cause := fault.From(failure)
	tx.Reject(conversation.Block{Code: cause.Code.Name, Ref: ref})
	return fault.From(tx.Head.Block.Err()).Detailed("%v", cause)
}

// Restore asks the Hub again about every original member, and lifts a stored
// block if all are valid. started says that the host's history holds a user
// message, beside which a scope that is not frozen is lost for good.
func (g Group) Restore(ctx context.Context, started bool) error {
	state, err := g.Read(ctx)
	if err == nil && started && !state.Scope.Locked {
		err = g.Update(ctx, func(tx *conversation.Tx) error {
			state = tx.State
			if tx.Scope.Locked {
				return nil
			}
			return tx.Select(conversation.Scope{State: conversation.Lost, Locked: true})
		})
	}
	switch {
	case err != nil || state.Scope.Chat() || state.Scope.State == conversation.Unselected:
		return err
	case !state.Scope.Business():
		return state.Scope.RequireBusiness()
	case state.Head.Block.Permanent():
		return state.Head.Block.Err()
	}
	if err := g.checkRegistry(ctx, state); err != nil {
		return err
	}
	var unsupported error
	_, err = g.ask(ctx, state, ToDeliver, g.negotiate(ctx, state.Scope, &unsupported))
	if err := cmp.Or(err, unsupported); err != nil {
		return err
	}
	var stillBlocked error
	err = g.Update(ctx, func(tx *conversation.Tx) error {
		tx.Unblock(state)
		if !tx.SameScope(state) && tx.Scope.Business() {
			tx.Reject(conversation.Block{Code: fault.BindingChanged.Name})
		}
		stillBlocked = cmp.Or(tx.Scope.RequireBusiness(), tx.Head.Block.Err())
		return nil
	})
	return cmp.Or(err, stillBlocked)
}
