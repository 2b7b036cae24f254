package invocation

import (
	"context"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/text"
	"bailinghub/stores"
)

// withoutTwin runs reserve unless the same person has an equal write open in
// another conversation. One lock spans the look and the reservation, so of two
// such writes that start together, the second finds the first.
func (d *driver) withoutTwin(ctx context.Context, state *conversation.State, call *conversation.Call, reserve func() error) error {
	if !d.request.AcrossConversations || d.request.AllowDuplicate || call.ReadOnly {
		return reserve()
	}
	member, err := state.Scope.Member(call.Ref)
	if err != nil {
		return err
	}
	lock := "writes/" + text.Hash(member.Identity, member.Workspace, call.Tool)[:32]
	return stores.Locked(ctx, d.Connections.Store, lock, func() error {
		pending, err := conversation.Pending(d.Connections.Store)
		if err != nil {
			return err
		}
		for _, listed := range pending {
			// Another conversation's damage is for `status` to report, and stops nothing here.
			other, _ := listed.Open()
			if other == nil || other.ID == d.ID {
				continue
			}
			if d.duplicateOf = d.twinIn(other, member, call.Tool); d.duplicateOf != "" {
				d.twinHolder = other
				return fault.DuplicateWrite.New("this would repeat the write %s, which is still open", d.duplicateOf).Detailed("conversation %s", other.ID)
			}
		}
		return reserve()
	})
}

// attemptAfterTwins waits for an equal write that is being sent elsewhere, and
// looks again. Writes that run side by side then end as if run one by one, where
// only one that stays open refuses the next.
func (d *driver) attemptAfterTwins(ctx context.Context, state *conversation.State, refresh bool) error {
	for awaited := ""; ; {
		d.twinHolder = nil
		err := d.attempt(ctx, state, refresh)
		if d.twinHolder == nil || d.duplicateOf == awaited {
			return err
		}
		awaited = d.duplicateOf
		waiting, cancel := context.WithTimeout(ctx, lockWait)
		unlock, lockErr := d.twinHolder.LockCall(waiting, awaited)
		cancel()
		if lockErr != nil {
			return err
		}
		unlock()
		if state, err = d.Read(); err != nil {
			return err
		}
	}
}

func (d *driver) twinIn(other *conversation.Conversation, acting conversation.Member, tool string) (invocationID string) {
	state, err := other.Read()
	if err != nil || len(state.Head.OpenCalls) == 0 {
		return ""
	}
	for _, member := range state.Scope.Members {
		if !member.SamePerson(acting) {
			continue
		}
		equal := state.Head.Fingerprint(member.Ref, tool, d.arguments)
		for _, open := range state.Head.OpenCalls {
			if open.Fingerprint == equal {
				return open.ID
			}
		}
	}
	return ""
}
