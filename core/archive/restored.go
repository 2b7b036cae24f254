package archive

import (
	"cmp"
	"context"
	"slices"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
)

// A Hub that was restored from a backup lacks events, archives and runs that it
// once acknowledged. Creating the archive again is harmless, and tells how much
// of it the Hub has.

// maxRewinds ends one upload to a Hub that keeps losing what it acknowledges.
const maxRewinds = 3

const conflictCode = "conversation_audit_conflict"

// disagrees reports a refusal which says that the Hub's archive is not as we left it.
func disagrees(err error) bool {
	return hub.RefusedWith(err, conflictCode) || hub.RefusedWith(err, "conversation_audit_not_found") || hub.RefusedWith(err, "conversation_audit_not_ready")
}

// lacks reports an archive without all that was acknowledged.
func (u *uploader) lacks(header hub.Archive) bool {
	return header.ID != u.hubID || header.Last < u.outbox().HubSequence(u.acknowledged.Sequence)
}

// reconcile finds out why the last batch was refused. It returns nil if the
// upload can go on, and otherwise that refusal or a newer failure.
func (u *uploader) reconcile(ctx context.Context, refusal error) error {
	header, err := u.enroll(ctx)
	if err != nil {
		return err
	}
	// The Hub does not say which event it refused. A link is to blame only if it
	// was sent alone, and was the Hub's next event both before and after.
	first, conflict := u.batch[0], hub.RefusedWith(refusal, conflictCode)
	lostLink := conflict && u.linksAlone && first.Kind == hub.RunLink && u.outbox().HubSequence(first.Sequence) == header.Last+1
	suspect := !conflict || slices.ContainsFunc(u.batch, func(event conversation.Event) bool {
		return event.Kind == hub.RunLink && u.outbox().HubSequence(event.Sequence) > header.Last
	})
	var corrected *conversation.State
	err = u.Admit(ctx, func(tx *conversation.Tx) error {
		corrected = tx.State
		u.acknowledge(tx)
		switch {
		case u.overtaken(tx):
			u.linksAlone = false
		case u.lacks(header) && u.rewinds == maxRewinds:
			return refusal
		case u.lacks(header):
			tx.Rewind(header.ID, header.Last)
			u.linksAlone, u.rewinds = true, u.rewinds+1
		case tx.Head.Outbox.Cursor.Sequence >= first.Sequence:
			// Another upload has delivered what this one was refused.
			u.linksAlone = false
		case lostLink:
			return tx.LeaveOut(first)
		case suspect && !u.linksAlone:
			u.linksAlone = true
		default:
			return refusal
		}
		return nil
	})
	if err == nil {
		u.startFrom(corrected)
	}
	return err
}

// Confirm asks the Hub whether it holds every event, as pruning must before it
// removes the only other copy. Events that the Hub lacks count as undelivered
// from then on. A rejected member is returned, and stores no block. The caller
// must not hold the conversation's lock.
func Confirm(ctx context.Context, g scope.Group, state *conversation.State) (held bool, err error) {
	outbox := state.Head.Outbox
	if outbox.Pending() > 0 || outbox.Events == 0 {
		return outbox.Pending() == 0, nil
	}
	proof, err := proveWithoutBlocking(ctx, g, state)
	if err != nil {
		return false, err
	}
	u := newUploader(proof, state)
	header, err := u.enroll(ctx)
	switch {
	case err != nil:
		return false, err
	case u.lacks(header):
		return false, g.Update(ctx, func(tx *conversation.Tx) error {
			if !u.overtaken(tx) {
				tx.Rewind(header.ID, header.Last)
			}
			return nil
		})
	case len(outbox.LostLinks) > 0:
		// A second restore may have brought the links back, and then the count
		// proves nothing. The Hub takes a repeated event only if it is the same.
		u.acknowledged = outbox.CursorAt(outbox.HubSequence(outbox.Events) - 1)
		err = u.sendRest(ctx)
	}
	return err == nil, err
}

func proveWithoutBlocking(ctx context.Context, g scope.Group, state *conversation.State) (*scope.Proof, error) {
	if err := cmp.Or(state.Scope.RequireBusiness(), g.Blocked(ctx, state)); err != nil {
		return nil, err
	}
	members := state.Scope.Members
	proofs, failures := make([]connection.Proof, len(members)), make([]error, len(members))
	scope.Together(scope.ForEach(members, func(i int, member conversation.Member) {
		proofs[i], failures[i] = scope.ProveMember(ctx, g.Connections, member.Binding)
	})...)
	// Another command may have stored a block while the Hub answered.
	latest, err := g.Read(ctx)
	return &scope.Proof{Group: g, State: state, Members: proofs}, cmp.Or(fault.Worst(failures...), err, latest.Head.Block.Err())
}
