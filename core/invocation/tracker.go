package invocation

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// tracker is one call within one command.
type tracker struct {
	// Group is the call's conversation.
	scope.Group
	report
	// arguments is nil unless the caller brought them, since they are never stored.
	arguments jsontext.Value
	// noReceipts is learned from a Core older than 0.8.
	noReceipts bool
	// refusal is why this command's request did not run, while that is being confirmed.
	refusal error
	// newRow marks a batch's row from its reservation until its first answer is stored.
	newRow bool
}

// lockWait is how long a repeat waits for the process that is sending the call,
// before it reports where the call stands.
const lockWait = 30 * time.Second

// withCall runs work on the call's current record, holding its lock.
func (t *tracker) withCall(ctx context.Context, id string, work func(context.Context) error) error {
	// Only the record says which lock is the call's.
	if t.call == nil {
		if err := t.load(ctx, id); err != nil {
			return err
		}
	}
	held, unlock, lockErr := t.Ledger().Lock(ctx, t.call.Key, lockWait)
	if lockErr == nil {
		defer unlock()
	}
	if err := t.load(ctx, id); err != nil {
		return err
	}
	if lockErr != nil {
		return lockErr
	}
	return work(held)
}

// load reads a call of this conversation by its invocation id.
func (t *tracker) load(ctx context.Context, id string) error {
	call, err := t.Ledger().ByInvocation(ctx, id)
	if err == nil && call == nil && hub.IsDigest(id) {
		call, err = t.loadIfListed(ctx, id)
	}
	if call != nil && call.Conversation == t.ID {
		t.call = call
		return nil
	}
	if err != nil {
		t.undetermined = true
		return err
	}
	t.call = nil
	return fault.InvocationUnbound.New("this conversation has no such invocation").Dispatched(fault.DispatchUnknown)
}

// loadIfListed fails if the conversation lists a record that is missing. It reads the
// record again first, since another process may have stored both in the meantime.
func (t *tracker) loadIfListed(ctx context.Context, id string) (*ledger.Call, error) {
	state, err := t.Read(ctx)
	if err != nil {
		return nil, err
	}
	missing := state.RequireAbsent(ledger.RecordName(id))
	if missing == nil {
		return nil, nil
	}
	if call, err := t.Ledger().ByInvocation(ctx, id); call != nil || err != nil {
		return call, err
	}
	return nil, missing
}

func (t *tracker) client() *hub.Client { return t.Client(conversation.MemberOf(t.call.Actor)) }

// onWire is the call as the Hub knows it.
func (t *tracker) onWire() hub.Invocation {
	return hub.Invocation{ID: t.call.ID, Revision: t.call.Revision, RunID: t.call.RunID, Tool: t.call.Tool, Arguments: t.arguments}
}

// save stores what was learned. If it cannot, the record still says Unknown or
// something older, which a repeat recovers from.
func (t *tracker) save(ctx context.Context) error {
	t.applyWithdrawal()
	save := t.SaveCall
	if t.newRow && !t.call.Open() {
		save = t.SaveClosedRow
	}
	err := save(ctx, t.call)
	t.newRow = false
	if fault.ClassOf(err) == fault.Storage {
		t.overriding = fault.From(err).Dispatched(dispatchOf(t.call)).
			Next(fault.RepairThenRepeat)
	}
	return err
}
