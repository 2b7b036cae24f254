// Package archive takes a conversation's saved transcript to the Hub, compares
// it with the host's own history, and exports it. It never starts, resumes or
// completes anything.
package archive

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
)

// Due reports events that an upload should try. What the Hub refused for good
// is tried again only on request, and a missing feature always.
func Due(head *conversation.Head, retryRefused bool) bool {
	refusal := head.Outbox.Refusal
	return !head.Abandoned && head.Outbox.Unsent() > 0 && (refusal == nil || refusal.Unsupported || retryRefused)
}

// Upload sends the events that state holds, in batches. The proof must have
// been admitted. The cursor is saved between batches; how the last one ended is
// left in settle, for the caller to commit with whatever else it delivered.
func Upload(ctx context.Context, proof *scope.Proof, state *conversation.State) (settle func(*conversation.Tx), err error) {
	u := newUploader(proof, state)
	err = u.upload(ctx)
	if fault.Is(err, fault.AccessWithdrawn) && u.toolsAreOff(ctx) {
		err = fault.HubRefused.New("the Hub archives only workspaces that have tools switched on")
	}
	if !hub.IsPermanent(err) {
		return u.acknowledge, proof.Observe(ctx, "", err)
	}
	refusal := refusalOf(err)
	return func(tx *conversation.Tx) {
		u.acknowledge(tx)
		if !u.overtaken(tx) {
			tx.RefuseEvents(refusal)
		}
	}, nil
}

func refusalOf(err error) conversation.Refusal {
	switch {
	case fault.Is(err, fault.HubUnsupported):
		return conversation.Refusal{Unsupported: true, Cause: "this Hub has no conversation archive"}
	case hub.RefusedWith(err, "conversation_audit_limit"):
		return conversation.Refusal{Cause: "the Hub's quota for one archive is used up (conversation_audit_limit)"}
	case hub.RefusedWith(err, conflictCode):
		return conversation.Refusal{Cause: "the Hub's archive differs from this one (conversation_audit_conflict)"}
	}
	return conversation.Refusal{Cause: fault.From(err).Message}
}

type uploader struct {
	*scope.Proof
	state *conversation.State
	// hubID is empty until every member has confirmed.
	hubID string
	// acknowledged is how far the Hub has taken this upload, and batch what it
	// is given next.
	acknowledged conversation.Cursor
	batch        []conversation.Event
	// linksAlone gives each run_link a batch of its own. It is set only once the
	// Hub has shown that it holds all that was acknowledged.
	linksAlone bool
	rewinds    int
}

func newUploader(proof *scope.Proof, state *conversation.State) *uploader {
	u := &uploader{Proof: proof}
	u.startFrom(state)
	return u
}

func (u *uploader) startFrom(state *conversation.State) {
	u.state, u.hubID, u.acknowledged = state, cmp.Or(state.Head.Outbox.HubID, u.hubID), state.Head.Outbox.Cursor
}

func (u *uploader) outbox() *conversation.Outbox { return &u.state.Head.Outbox }

// overtaken reports that another upload has corrected the outbox, so that what
// the Hub told this one may no longer hold.
func (u *uploader) overtaken(tx *conversation.Tx) bool {
	return tx.Head.Outbox.Corrections != u.outbox().Corrections
}

func (u *uploader) acknowledge(tx *conversation.Tx) {
	if u.hubID != "" && !u.overtaken(tx) {
		tx.Acknowledge(u.hubID, u.acknowledged)
	}
}

func (u *uploader) upload(ctx context.Context) error {
	if u.hubID == "" {
		created, err := u.enroll(ctx)
		if err != nil {
			return err
		}
		u.hubID = created.ID
		if err := u.Recheck(ctx); err != nil {
			return err
		}
	}
	for {
		err := u.sendRest(ctx)
		if !disagrees(err) {
			return err
		}
		if err := u.reconcile(ctx, err); err != nil {
			return err
		}
	}
}

func (u *uploader) sendRest(ctx context.Context) error {
	end, size := u.acknowledged, 0
	u.batch = nil
	for event, err := range u.state.Events(u.acknowledged) {
		if err != nil {
			return err
		}
		if !u.outbox().LostRun(event.RunID) {
			if u.endsBefore(event, size) {
				if err := u.send(ctx, end); err != nil {
					return err
				}
				// Saving the cursor is also the recheck before the next batch.
				if err := u.Admit(ctx, func(tx *conversation.Tx) error { u.acknowledge(tx); return nil }); err != nil {
					return err
				}
				u.batch, size = nil, 0
			}
			u.batch = append(u.batch, event)
			size += len(event.Content)
		}
		end = event.Resume
	}
	if len(u.batch) == 0 {
		u.acknowledged = end
		return nil
	}
	return u.send(ctx, end)
}

// endsBefore reports that the batch, which has size bytes of text, must be sent without next.
func (u *uploader) endsBefore(next conversation.Event, size int) bool {
	if len(u.batch) == 0 {
		return false
	}
	return len(u.batch) == hub.MaxBatchEvents || size+len(next.Content) > hub.MaxBatchBytes ||
		u.linksAlone && (next.Kind == hub.RunLink || u.batch[0].Kind == hub.RunLink)
}

// enroll creates the archive and has every other member confirm it. Both are
// idempotent, and needed once unless the Hub loses them.
func (u *uploader) enroll(ctx context.Context) (hub.Archive, error) {
	members := u.state.Scope.Members
	request := hub.ArchiveRequest{ClientID: u.outbox().ClientID, ConversationID: u.HubID(), CrossSystem: u.state.Scope.CrossSystem()}
	for _, m := range members {
		request.Members = append(request.Members, hub.ArchiveMember{SessionID: m.SessionID, App: m.App, Route: m.Workspace, Label: m.Label})
	}
	created, err := u.Client(members[0]).CreateArchive(ctx, request)
	if err == nil && created.State != "ready" && len(members) > 1 {
		failures := make([]error, len(members)-1)
		scope.Together(scope.ForEach(members[1:], func(i int, member conversation.Member) {
			failures[i] = u.Client(member).ConfirmArchive(ctx, created.ID)
		})...)
		err = fault.Worst(failures...)
	}
	return created, err
}

// toolsAreOff tells a workspace that serves only knowledge from a member that
// lost access. The archive refuses both alike, and only the second must block.
func (u *uploader) toolsAreOff(ctx context.Context) bool {
	members := u.state.Scope.Members
	off, failures := make([]bool, len(members)), make([]error, len(members))
	scope.Together(scope.ForEach(members, func(i int, member conversation.Member) {
		info, err := u.Client(member).SystemInfo(ctx)
		off[i], failures[i] = info.Availability == "unavailable", err
	})...)
	return fault.Worst(failures...) == nil && slices.Contains(off, true)
}

func (u *uploader) onWire(event conversation.Event) hub.Event {
	sent := hub.Event{
		ID: fmt.Sprintf("%s.%d", u.outbox().ClientID, event.Sequence), Sequence: u.outbox().HubSequence(event.Sequence),
		TurnID: u.HubTurnOf(event), Kind: event.Kind, Content: event.Content, RunID: event.RunID, Status: event.Status,
	}
	if member, err := u.state.Scope.Member(event.Ref); err == nil && event.Kind == hub.RunLink {
		sent.SessionID = member.SessionID
	}
	return sent
}

func (u *uploader) send(ctx context.Context, end conversation.Cursor) error {
	batch := make([]hub.Event, len(u.batch))
	for i, event := range u.batch {
		batch[i] = u.onWire(event)
	}
	last, err := u.Client(u.state.Scope.Members[0]).AppendEvents(ctx, u.hubID, batch)
	if err != nil {
		return err
	}
	if last > u.outbox().HubSequence(u.outbox().Events) {
		// Another command may have saved and delivered more meanwhile.
		latest, err := u.Read(ctx)
		if err != nil {
			return err
		}
		if saved := latest.Head.Outbox.HubSequence(latest.Head.Outbox.Events); last > saved {
			return fault.HubBadResponse.New("the Hub holds %d events and this home only %d, as after a restore from an older backup", last, saved)
		}
	}
	u.acknowledged = end
	return nil
}
