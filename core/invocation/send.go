package invocation

import (
	"cmp"
	"context"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
)

// send makes the first real attempt at a call: one that is new, or provably
// never ran. If the catalog has moved on, it tries once more with the new revision.
func (d *driver) send(ctx context.Context, state *conversation.State) error {
	err := d.attemptAfterTwins(ctx, state, false)
	if fault.Is(err, fault.CapabilityChanged) && d.call != nil && d.call.NeverRan() {
		return d.sendRefreshed(ctx)
	}
	return err
}

func (d *driver) sendRefreshed(ctx context.Context) error {
	state, err := d.Read()
	if err != nil {
		return err
	}
	return d.attemptAfterTwins(ctx, state, true)
}

// attempt proves, reserves and sends. With refresh it first reads the catalog again.
func (d *driver) attempt(ctx context.Context, state *conversation.State, refresh bool) error {
	turn, err := state.OpenTurn(d.request.Turn)
	if err != nil {
		return err
	}
	if err := d.Usable(ctx, state); err != nil {
		return err
	}
	var call *conversation.Call
	switch {
	case refresh:
	case d.call != nil:
		// The Hub may hold an unfinished record, which only its own revision matches.
		call = new(*d.call)
	default:
		if call, err = d.prepare(state, turn); err != nil && !fault.Is(err, fault.ToolNotFound) {
			return err
		}
	}
	var lookup *lookup
	if call == nil {
		lookup = d.newLookup(state, turn)
	} else if err := d.guard(state, call); err != nil {
		return err
	}
	proof, err := d.Prove(ctx, state, scope.ToAct, lookup.round(ctx)...)
	if err != nil {
		return err
	}
	if lookup != nil {
		if call, err = d.prepareLookedUp(ctx, proof, lookup); err != nil {
			return err
		}
	}
	// The duplicate check and the reservation share one hold of the lock.
	reserve := func(tx *conversation.Tx) error {
		turn, err := tx.OpenTurn(turn.ID)
		if err != nil {
			return err
		}
		if err := d.guard(tx.State, call); err != nil {
			return err
		}
		return tx.Reserve(turn, call)
	}
	if err := d.withoutTwin(ctx, state, call, func() error { return proof.Admit(ctx, reserve) }); err != nil {
		return err
	}
	before := *call
	before.State = conversation.NotDispatched
	d.call, d.mayDispatch, d.replayed = call, true, false
	return d.post(ctx, state, before, false)
}

// prepare binds the request to a member, a run and a loaded declaration.
func (d *driver) prepare(state *conversation.State, turn *conversation.Turn) (*conversation.Call, error) {
	r := *d.request
	if d.call != nil {
		r.Tool, r.Ref = d.call.Tool, d.call.Ref
	}
	member, err := state.Scope.Member(r.Ref)
	if err != nil {
		return nil, err
	}
	runID, err := RunOf(state, turn, member)
	if err != nil {
		return nil, err
	}
	window, err := state.Window(turn)
	if err != nil {
		return nil, err
	}
	entry, err := window.Find(r.Tool, member.Ref)
	if err != nil {
		return nil, err
	}
	revision := window.Members[member.Ref].Revision
	if d.call != nil {
		if entry.Digest != d.call.Declaration {
			return nil, errChanged(d.call)
		}
		repeat := *d.call
		repeat.Revision = revision
		return &repeat, nil
	}
	if (r.CallID == "" || r.OnlyRead) && !entry.Tool.ReadOnly {
		return nil, fault.CallIDRequired.New("%s is not read-only, so it needs a call id", entry.Tool.Name)
	}
	call := &conversation.Call{
		ID: d.id, Turn: turn.ID, CallID: d.callID, Ref: member.Ref, RunID: runID, Tool: entry.Tool.Name,
		Declaration: entry.Digest, Revision: revision, ReadOnly: entry.Tool.ReadOnly, Idempotent: entry.Tool.Idempotent,
	}
	if entry.Name != call.Tool {
		call.Alias = entry.Name
	}
	if d.arguments, call.Typed, err = r.Arguments.Encode(entry.Tool.Typing()); err != nil {
		return nil, err
	}
	call.Fingerprint = state.Head.Fingerprint(call.Ref, call.Tool, d.arguments)
	return call, nil
}

func errChanged(call *conversation.Call) error {
	return fault.CapabilityChanged.New("%s was changed or withdrawn, so the call did not run", call.Tool).
		Next("Search the capabilities again. If the tool still fits, call it with a new call id.")
}

// RunOf returns a member's run in a turn, or says how to start one.
func RunOf(state *conversation.State, turn *conversation.Turn, member conversation.Member) (string, error) {
	switch id := turn.Runs[member.Ref].ID; {
	case id != "":
		return id, nil
	case state.Scope.CrossSystem():
		return "", fault.TargetNotOpen.New("%s has not been searched in this turn", member.Ref)
	case state.Head.Task != nil && state.Head.Task.Binding == nil:
		return "", scope.UnverifiedTask()
	}
	return "", fault.RunNotStarted.New("%s has no run in this turn", member.Ref)
}

// guard refuses a write that an earlier call has made, or still may.
func (d *driver) guard(state *conversation.State, call *conversation.Call) error {
	original, err := state.Duplicate(call)
	switch {
	case original == call.ID:
		d.undetermined = true
		return fault.StorageCorrupt.New("this call has run, and its record is missing")
	case err != nil || original == "" || d.request.AllowDuplicate:
		return err
	}
	d.duplicateOf = original
	return fault.DuplicateWrite.New("this would repeat the write %s", original)
}

// post sends a call that is journalled as Unknown, and journals the answer.
// before is what to go back to if this request provably did nothing.
func (d *driver) post(ctx context.Context, state *conversation.State, before conversation.Call, resume bool) error {
	member, err := state.Scope.Member(d.call.Ref)
	if err != nil {
		return err
	}
	client, invocation := d.Client(member), d.call.Invocation()
	var result hub.Result
	invocation.Arguments = d.arguments
	if resume {
		result, err = client.Resume(ctx, invocation)
	} else {
		result, err = client.Invoke(ctx, invocation)
	}
	switch {
	case err == nil:
		d.learnAnswer(before, result, resume)
	case fault.From(err).Dispatch == fault.NotDispatched:
		d.call = &before
	default:
		return err
	}
	return cmp.Or(d.save(ctx), d.Observe(ctx, member.Ref, err))
}

// learnAnswer applies the answer to an invoke or resume.
func (d *driver) learnAnswer(before conversation.Call, result hub.Result, resumed bool) {
	mayHaveRun := before.State == conversation.Unknown || before.State == hub.InProgress
	switch {
	case result.State == hub.InProgress && before.State == conversation.Unknown:
		// That says only that some request holds the lock.
	case d.noReceipts && resumed && mayHaveRun && !before.ReadOnly && result.State == hub.RejectedBeforeDispatch && !result.RateLimited():
		// Core 0.7 answers so for any call whose arguments it did not keep, even one that it dispatched.
		d.learn(hub.Result{State: hub.ReconciliationRequired})
	case result.RateLimited() && result.RetryAfterMS == 0 && !before.NeverRan() && !before.RateLimited():
		// The app's own limit turned this request away unread.
		d.call = &before
	default:
		d.call.RetryAt = time.Time{}
		d.learn(result)
	}
}

// defaultRetryDelay is for a Core that names none.
const defaultRetryDelay = time.Second

func (d *driver) learn(result hub.Result) {
	call := d.call
	call.State, call.BusinessStatus, call.ApprovalID = result.State, result.BusinessStatus, cmp.Or(result.ApprovalID, call.ApprovalID)
	// in_progress can come before there is a record, and so can a rate limit that names no delay.
	call.Acknowledged = call.Acknowledged || result.State != hub.InProgress && (!result.RateLimited() || result.RetryAfterMS > 0)
	switch {
	case !result.RateLimited():
		call.RetryAt = time.Time{}
	case call.RetryAt.IsZero():
		call.RetryAt = time.Now().UTC().Add(cmp.Or(time.Duration(result.RetryAfterMS)*time.Millisecond, defaultRetryDelay))
	}
	d.text = result.Text
}

// save journals what was learned. If it cannot, the journal still says
// Unknown or something older, which a repeat recovers from.
func (d *driver) save(ctx context.Context) error {
	err := d.Record(ctx, func(tx *conversation.Tx) error {
		tx.PutCall(d.call)
		return nil
	})
	if fault.ClassOf(err) == fault.Storage {
		d.overriding = fault.From(err).Dispatched(dispatchOf(d.call)).
			Next("The state shown is true but was not saved. Never use a new call id: an operator must run `bailinghub doctor`, then repeat the same command.")
	}
	return err
}
