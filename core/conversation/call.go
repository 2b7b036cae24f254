package conversation

import (
	"cmp"
	"context"
	"slices"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/stores"
)

// Calls are recorded in the ledger. The head lists the open ones, from before
// their record says so until after it no longer does.

const maxOpenCalls = 1000

// OpenCall is a call that may be open. Its record decides.
type OpenCall struct {
	Record      string `json:"record"`
	Fingerprint string `json:"fingerprint"`
	// Stored means that the record was written, so that its absence is damage and
	// not a reservation that was cut short.
	Stored bool `json:"stored,omitzero"`
	// InDoubt means that the call has the Hub's last word, and awaits a person's.
	InDoubt bool `json:"in_doubt,omitzero"`
	// Unattended is set by LeaveUnattended.
	Unattended bool `json:"unattended,omitzero"`
	// Withdrawn is set by Withdraw.
	Withdrawn bool `json:"withdrawn,omitzero"`
}

// Ledger is the ledger of the conversation's store.
func (c *Conversation) Ledger() ledger.Ledger { return ledger.Ledger{Store: c.store} }

// ownCall loads a record that the conversation names. It is nil if the record was
// never written, or if its id never ran here and has moved to another conversation.
func (s *State) ownCall(record string) (*ledger.Call, error) {
	call, err := s.Ledger().Load(s.ctx, record)
	if err == nil && call == nil {
		err = s.RequireAbsent(record)
	}
	if call == nil || call.Conversation != s.ID {
		return nil, err
	}
	return call, nil
}

// RequireAbsent fails if the conversation knows of a record that the ledger lacks.
func (s *State) RequireAbsent(record string) error {
	if slices.ContainsFunc(s.Head.OpenCalls, func(open OpenCall) bool { return open.Record == record && open.Stored }) {
		return stores.Corrupt(ledger.RecordKey(record), "missing")
	}
	return s.leftBehind(func(old format1Open, _ bool) bool { return ledger.RecordName(old.ID) == record })
}

// OpenCalls loads the open calls, oldest first.
func (s *State) OpenCalls() ([]*ledger.Call, error) {
	calls, err := s.ReadableOpenCalls()
	if err != nil {
		return nil, err
	}
	return calls, nil
}

// ReadableOpenCalls is OpenCalls where a record that cannot be read hides no other.
func (s *State) ReadableOpenCalls() (calls []*ledger.Call, failure error) {
	for _, open := range s.Head.OpenCalls {
		call, err := s.ownCall(open.Record)
		if failure = cmp.Or(failure, err); call.Open() {
			calls = append(calls, call)
		}
	}
	return oldestFirst(calls), cmp.Or(failure, s.leftBehind(openCall))
}

func oldestFirst(calls []*ledger.Call) []*ledger.Call {
	slices.SortStableFunc(calls, func(a, b *ledger.Call) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return calls
}

const appliedPrefix = "applied-"

// appliedName names the note that a write took effect in the open turn.
func (h *Head) appliedName(fingerprint string) string {
	return appliedPrefix + digests.Of(h.guardTurn(), fingerprint)[:32]
}

func repeatWouldHarm(call *ledger.Call) bool {
	return call != nil && call.Applied() && !call.ReadOnly && !call.Idempotent
}

// Duplicate returns the invocation id of an earlier write that call would repeat:
// one that is open, or that was applied in the open turn and is not idempotent.
// A batch's rows are separate writes, so only the ledger's guard applies to them.
func (s *State) Duplicate(call *ledger.Call) (string, error) {
	if call.ReadOnly || s.Owner() == ledger.ByBatch {
		return "", nil
	}
	for _, open := range s.Head.OpenCalls {
		if open.Fingerprint != call.Fingerprint || open.Record == call.Name() {
			continue
		}
		// One that is applied and still listed has only just ended, or its command was killed.
		switch other, err := s.ownCall(open.Record); {
		case err != nil:
			return "", err
		case other.Open() || repeatWouldHarm(other):
			return other.ID, nil
		}
	}
	if err := s.leftBehind(func(old format1Open, _ bool) bool { return old.Fingerprint == call.Fingerprint }); err != nil {
		return "", err
	}
	applied, err := s.entry(s.Head.appliedName(call.Fingerprint))
	return applied.Note, err
}

// Reserve stores a call as Unknown, which must happen before it is first sent.
// For a write, the caller is within the ledger's WithGuard. isNew is false for a
// call that this run has counted already.
func (tx *Tx) Reserve(ctx context.Context, turn *Turn, call *ledger.Call, isNew bool) error {
	if len(tx.Head.OpenCalls) >= maxOpenCalls {
		return fault.TooManyOpenCalls.New("this conversation has %d open calls", maxOpenCalls)
	}
	if tx.Owner() == ledger.ByBatch && len(tx.Head.Calls.Newest) == 0 {
		tx.dropClosed(func(open OpenCall) bool { return !open.Stored })
	}
	if isNew {
		run := turn.Runs[call.Actor.Ref]
		run.Calls++
		turn.setRun(call.Actor.Ref, run)
		tx.listCall(call)
	}
	if call.CreatedAt.IsZero() {
		call.CreatedAt = now()
	}
	tx.useTool(turn, cmp.Or(call.Alias, call.Tool))
	tx.changed = true
	tx.Sending(call)
	tx.beside = append(tx.beside, func() error { return tx.Ledger().AddAlias(ctx, call) })
	if !call.ReadOnly {
		tx.listOpen(call, false)
		tx.beside = append(tx.beside, func() error { return tx.Ledger().AddGuard(ctx, call) })
	}
	return nil
}

// Sending stores that a request which can dispatch the call is about to leave.
func (tx *Tx) Sending(call *ledger.Call) {
	call.State, call.SentAt, call.Refused = ledger.Unknown, now(), false
	tx.putAfter(call)
}

func (tx *Tx) putAfter(call *ledger.Call) {
	tx.after = append(tx.after, func() error { return tx.Ledger().Put(tx.ctx, call) })
}

// SaveCall stores where one of the conversation's calls stands, even if ctx has
// ended. The caller holds the call's lock.
func (c *Conversation) SaveCall(ctx context.Context, call *ledger.Call) error {
	if !call.Open() {
		if err := c.Ledger().Put(ctx, call); err != nil || call.PlainRead() {
			return err
		}
	}
	err := c.Record(ctx, func(tx *Tx) error {
		if call.Open() {
			tx.putAfter(call)
		}
		// The conversation of a finished `call` may have been pruned.
		if tx.Scope.Business() {
			tx.noteCall(call)
		}
		return nil
	})
	if err == nil {
		_ = c.Ledger().UpdateGuard(context.WithoutCancel(ctx), call) // a stale entry is harmless
	}
	return err
}

// SaveClosedRow is SaveCall for a batch's row that was closed by its first answer.
// It leaves the head to Reserve, which clears such rows once for each page of calls.
func (c *Conversation) SaveClosedRow(ctx context.Context, call *ledger.Call) error {
	err := c.Ledger().Put(ctx, call)
	if err == nil {
		_ = c.Ledger().UpdateGuard(context.WithoutCancel(ctx), call) // a stale entry is harmless
	}
	return err
}

func (tx *Tx) noteCall(call *ledger.Call) {
	tx.noteOutcome(call)
	if call.Open() {
		tx.listOpen(call, true)
		return
	}
	tx.unlistOpen(call.Name())
	if repeatWouldHarm(call) && tx.Head.guardTurn() != "" && call.DigestKey == tx.Head.DigestKey && tx.Owner() != ledger.ByBatch {
		// An approval from an earlier turn counts for the turn in which it runs.
		tx.journal(tx.Head.appliedName(call.Fingerprint), entry{Note: call.ID})
	}
}

func (tx *Tx) listOpen(call *ledger.Call, stored bool) {
	open := OpenCall{Record: call.Name(), Fingerprint: call.Fingerprint, Stored: stored, InDoubt: !call.Unfinished()}
	if i := tx.Head.openIndex(open.Record); i >= 0 {
		open.Unattended, open.Withdrawn = tx.Head.OpenCalls[i].Unattended, tx.Head.OpenCalls[i].Withdrawn
	}
	if !slices.Contains(tx.Head.OpenCalls, open) {
		tx.unlistOpen(call.Name())
		tx.Head.OpenCalls, tx.changed = append(tx.Head.OpenCalls, open), true
	}
}

func (h *Head) openIndex(record string) int {
	return slices.IndexFunc(h.OpenCalls, func(open OpenCall) bool { return open.Record == record })
}

// Withdraw notes that the user has cancelled an open call, so that nothing more is sent which
// could run it. The note is in the head, since another process may hold the call's lock.
func (tx *Tx) Withdraw(call *ledger.Call) {
	if i := tx.Head.openIndex(call.Name()); i >= 0 && !tx.Head.OpenCalls[i].Withdrawn {
		tx.Head.OpenCalls[i].Withdrawn, tx.changed = true, true
	}
}

// Withdrawn reports an open call that its user has cancelled.
func (h *Head) Withdrawn(call *ledger.Call) bool {
	i := h.openIndex(call.Name())
	return i >= 0 && h.OpenCalls[i].Withdrawn
}

func (tx *Tx) unlistOpen(record string) {
	if i := tx.Head.openIndex(record); i >= 0 {
		tx.Head.OpenCalls, tx.changed = slices.Delete(tx.Head.OpenCalls, i, i+1), true
	}
}

// DropClosedCalls takes the calls off the head's list that a killed command left
// on it. One whose record cannot be read stays.
func (tx *Tx) DropClosedCalls() { tx.dropClosed(func(OpenCall) bool { return true }) }

func (tx *Tx) dropClosed(among func(OpenCall) bool) {
	for _, open := range slices.Clone(tx.Head.OpenCalls) {
		if !among(open) {
			continue
		}
		switch call, err := tx.ownCall(open.Record); {
		case err != nil || call.Open():
		case call == nil:
			tx.unlistOpen(open.Record)
		default:
			tx.noteCall(call)
		}
	}
}
