// Package archive takes a conversation's saved transcript to the Hub, compares
// it with the host's own history, and exports it. It never starts, resumes or
// completes anything.
package archive

import (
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
	return !head.Abandoned && head.Outbox.Pending() > 0 && (refusal == nil || refusal.Unsupported || retryRefused)
}

// Upload sends the events that state holds, in batches. The proof must have
// been admitted. The cursor is saved between batches; how the last one ended is
// left in settle, for the caller to commit with whatever else it delivered.
func Upload(ctx context.Context, proof *scope.Proof, state *conversation.State) (settle func(*conversation.Tx), err error) {
	u := uploader{Proof: proof, state: state, hubID: state.Head.Outbox.HubID}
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
		tx.RefuseEvents(refusal)
	}, nil
}

func refusalOf(err error) conversation.Refusal {
	switch {
	case fault.Is(err, fault.HubUnsupported):
		return conversation.Refusal{Unsupported: true, Cause: "this Hub has no conversation archive"}
	case hub.RefusedWith(err, "conversation_audit_limit"):
		return conversation.Refusal{Cause: "the Hub's quota for one archive is used up (conversation_audit_limit)"}
	case hub.RefusedWith(err, "conversation_audit_conflict"):
		return conversation.Refusal{Cause: "the Hub's archive differs from this one (conversation_audit_conflict)"}
	}
	return conversation.Refusal{Cause: fault.From(err).Message}
}

type uploader struct {
	*scope.Proof
	state *conversation.State
	// hubID is empty until every member has confirmed.
	hubID string
	// acknowledged is how far the Hub has taken this upload.
	acknowledged conversation.Cursor
}

func (u *uploader) acknowledge(tx *conversation.Tx) {
	if u.hubID != "" {
		tx.Acknowledge(u.hubID, u.acknowledged)
	}
}

func (u *uploader) upload(ctx context.Context) error {
	if u.hubID == "" {
		if err := u.enroll(ctx); err != nil {
			return err
		}
		if err := u.Recheck(ctx); err != nil {
			return err
		}
	}
	var batch []hub.Event
	var end conversation.Cursor
	size := 0
	for event, err := range u.state.Events(u.state.Head.Outbox.Cursor) {
		if err != nil {
			return err
		}
		if len(batch) == hub.MaxBatchEvents || size+len(event.Content) > hub.MaxBatchBytes {
			if err := u.send(ctx, batch, end); err != nil {
				return err
			}
			// Saving the cursor is also the recheck before the next batch.
			if err := u.Admit(ctx, func(tx *conversation.Tx) error { u.acknowledge(tx); return nil }); err != nil {
				return err
			}
			batch, size = nil, 0
		}
		batch = append(batch, u.onWire(event))
		size += len(event.Content)
		end = event.Resume
	}
	if len(batch) == 0 {
		return nil
	}
	return u.send(ctx, batch, end)
}

// enroll creates the archive and has every other member confirm it. Both are
// idempotent, and needed once.
func (u *uploader) enroll(ctx context.Context) error {
	members := u.state.Scope.Members
	request := hub.ArchiveRequest{ClientID: u.state.Head.Outbox.ClientID, ConversationID: u.HubID(), CrossSystem: u.state.Scope.CrossSystem()}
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
	if err == nil {
		u.hubID = created.ID
	}
	return err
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
		ID: fmt.Sprintf("%s.%d", u.state.Head.Outbox.ClientID, event.Sequence), Sequence: event.Sequence,
		TurnID: u.HubTurnID(event.Turn), Kind: event.Kind, Content: event.Content, RunID: event.RunID, Status: event.Status,
	}
	if member, err := u.state.Scope.Member(event.Ref); err == nil && event.Kind == hub.RunLink {
		sent.SessionID = member.SessionID
	}
	return sent
}

func (u *uploader) send(ctx context.Context, batch []hub.Event, end conversation.Cursor) error {
	last, err := u.Client(u.state.Scope.Members[0]).AppendEvents(ctx, u.hubID, batch)
	if err != nil {
		return err
	}
	if last > u.state.Head.Outbox.Events {
		// Another command may have saved and delivered more meanwhile.
		latest, err := u.Read()
		if err != nil {
			return err
		}
		if saved := latest.Head.Outbox.Events; last > saved {
			return fault.HubBadResponse.New("the Hub holds %d events and this home only %d, as after a restore from an older backup", last, saved)
		}
	}
	u.acknowledged = end
	return nil
}
