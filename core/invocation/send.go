package invocation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
)

// send makes the first real attempt at a call: one that is new, or provably
// never ran. If the catalog has moved on, it tries once more with the new revision.
func (d *driver) send(ctx context.Context, state *conversation.State) error {
	err := d.attempt(ctx, state, false)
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
	return d.attempt(ctx, state, true)
}

func (d *driver) attempt(ctx context.Context, state *conversation.State, refresh bool) error {
	turnID := d.request.Turn
	if d.call != nil {
		turnID = d.call.Turn
	}
	turn, err := state.OpenTurn(turnID)
	if err != nil {
		return err
	}
	if err := d.Usable(ctx, state); err != nil {
		return err
	}
	var call *conversation.Call
	if d.call != nil && !refresh {
		// The Hub may hold an unfinished record, which only its own revision matches.
		repeat := *d.call
		call = &repeat
	} else if call, err = d.prepare(state, turn); refresh || fault.Is(err, fault.ToolNotFound) {
		call, err = nil, nil
	}
	if err == nil && call != nil {
		err = d.guard(state, call)
	}
	if err != nil {
		return err
	}

	var lookup *lookup
	if call == nil {
		lookup = d.newLookup(state, turn)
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
	err = proof.Admit(ctx, func(tx *conversation.Tx) error {
		turn, err := tx.OpenTurn(turnID)
		if err != nil {
			return err
		}
		if err := d.guard(tx.State, call); err != nil {
			return err
		}
		return tx.Reserve(turn, call)
	})
	if err != nil {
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
	call.Fingerprint = fingerprint(state, call, d.arguments)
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
		return "", fault.TaskUnverified.New("binding this conversation to a task has not succeeded")
	}
	return "", fault.RunNotStarted.New("%s has no run in this turn", member.Ref)
}

func (d *driver) guard(state *conversation.State, call *conversation.Call) (err error) {
	if d.request.AllowDuplicate {
		return nil
	}
	if d.duplicateOf, err = state.Duplicate(call); err == nil && d.duplicateOf != "" {
		err = fault.DuplicateWrite.New("this would repeat the write %s", d.duplicateOf)
	}
	return err
}

// lookup finds a tool by name in the members' catalogs. It sends no content,
// and so rides in the proof's round.
type lookup struct {
	scope.Group
	name     string
	turn     string
	members  []conversation.Member
	catalogs []hub.ToolList
	failures []error
}

func (d *driver) newLookup(state *conversation.State, turn *conversation.Turn) *lookup {
	name, ref := d.request.Tool, d.request.Ref
	if d.call != nil {
		name, ref = d.call.Tool, d.call.Ref
	}
	// In one system every member has a say in whether a name is in conflict.
	members := slices.DeleteFunc(slices.Clone(state.Scope.Members), func(m conversation.Member) bool {
		return turn.Runs[m.Ref].ID == "" || state.Scope.CrossSystem() && m.Ref != ref
	})
	return &lookup{d.Group, name, turn.ID, members, make([]hub.ToolList, len(members)), make([]error, len(members))}
}

func (l *lookup) round(ctx context.Context) []func() {
	if l == nil {
		return nil
	}
	return scope.ForEach(l.members, func(i int, member conversation.Member) {
		l.catalogs[i], l.failures[i] = l.Client(member).Catalog(ctx)
	})
}

func (d *driver) prepareLookedUp(ctx context.Context, proof *scope.Proof, l *lookup) (*conversation.Call, error) {
	for i, failure := range l.failures {
		if failure != nil {
			return nil, d.Observe(ctx, l.members[i].Ref, failure)
		}
	}
	var state *conversation.State
	err := proof.Admit(ctx, func(tx *conversation.Tx) error {
		turn, err := tx.OpenTurn(l.turn)
		if err != nil {
			return err
		}
		window, err := tx.Window(turn)
		if err != nil {
			return err
		}
		for i, member := range l.members {
			l.merge(window, tx.Scope.Found(member, l.catalogs[i].Revision, l.catalogs[i].Tools))
		}
		state = tx.State
		tx.StoreWindow(turn, window)
		return nil
	})
	if err != nil {
		return nil, err
	}
	call, err := d.prepare(state, state.Head.Turn)
	if d.call != nil && fault.Is(err, fault.ToolNotFound) {
		err = errChanged(d.call)
	}
	return call, err
}

// merge loads the one tool. Under a new revision it also reloads what the
// member had, so that one stale call does not take away the model's tools.
func (l *lookup) merge(window *catalog.Window, found catalog.Found) {
	wanted := []string{l.name}
	if window.Members[found.Ref].Revision != found.Revision {
		for _, entry := range window.Entries {
			if slices.Contains(entry.Refs, found.Ref) {
				wanted = append(wanted, entry.Tool.Name)
			}
		}
		window.Forget(found.Ref)
	}
	found.Tools = slices.DeleteFunc(found.Tools, func(t hub.Tool) bool { return !slices.Contains(wanted, t.Name) })
	slices.SortFunc(found.Tools, func(a, b hub.Tool) int { return slices.Index(wanted, a.Name) - slices.Index(wanted, b.Name) })
	window.Merge(found)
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
	if invocation.Arguments = d.arguments; resume {
		result, err = client.Resume(ctx, invocation)
	} else {
		result, err = client.Invoke(ctx, invocation)
	}
	switch {
	case err == nil:
		d.learnAnswer(before, result)
	case fault.From(err).Dispatch == fault.NotDispatched:
		d.call = &before
	default:
		return err
	}
	return cmp.Or(d.save(ctx), d.Observe(ctx, member.Ref, err))
}

// learnAnswer applies the answer to an invoke or resume.
func (d *driver) learnAnswer(before conversation.Call, result hub.Result) {
	switch {
	case result.State == hub.InProgress && before.State == conversation.Unknown:
		d.call.Acknowledged = true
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
	// Core 0.7 may keep no record of a call that it rate-limited, and names no delay.
	call.Acknowledged = call.Acknowledged || !result.RateLimited() || result.RetryAfterMS > 0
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
