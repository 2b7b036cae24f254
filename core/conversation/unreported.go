package conversation

import (
	"context"
	"slices"
	"time"

	"bailinghub/core/ledger"
	"bailinghub/stores"
)

// A call is unreported when it got its outcome with no model there to hear it, and
// the user has not been told since. That is not open work: it holds nothing up, and
// has an index of its own, which only a watcher reads.

const (
	unreportedDir = "unreported"
	// A host need never report, so the list is bounded in time and in length.
	unreportedLifetime = 30 * 24 * time.Hour
	maxUnreported      = maxOpenCalls
	// remindingAnswers is for how many answered turns a model is told of an outcome.
	remindingAnswers = 3
)

// LateOutcome notes that a call is unreported.
type LateOutcome struct {
	Record string    `json:"record"`
	At     time.Time `json:"at"`
	// Heard means that the open turn's model got the outcome as a tool result, so
	// that the turn's answer will report it.
	Heard bool `json:"heard,omitzero"`
}

func (l LateOutcome) expired() bool { return time.Since(l.At) > unreportedLifetime }

// UnreportedCall is a call whose outcome its user has not been told.
type UnreportedCall struct {
	Call *ledger.Call
	LateOutcome
}

// UnreportedCalls loads the conversation's unreported calls, earliest outcome first.
// A record that cannot be read gives the error, and hides none of the others.
func (s *State) UnreportedCalls() (calls []UnreportedCall, failure error) {
	late := slices.Clone(s.Head.Unreported)
	for _, open := range s.Head.OpenCalls {
		// A command may have been killed between the record and the head.
		if call, _ := s.ownCall(open.Record); call != nil && !call.Open() && s.endsUnheard(open, call) {
			late = withOutcome(late, call)
		}
	}
	for _, outcome := range slices.DeleteFunc(late, LateOutcome.expired) {
		switch call, err := s.ownCall(outcome.Record); {
		case err != nil:
			failure = err
		case call != nil && !call.Unfinished():
			calls = append(calls, UnreportedCall{call, outcome})
		}
	}
	return calls, failure
}

// endsUnheard reports that call has an outcome which its entry among the open calls
// does not know of, and which no model was waiting for.
func (s *State) endsUnheard(open OpenCall, call *ledger.Call) bool {
	if call.Unfinished() || open.InDoubt && call.Open() || call.NeverRan() && !open.Stored {
		return false
	}
	// An MCP turn stays open long after its model has moved on.
	return open.Unattended || !s.IsOpen(call.Turn) || s.Owner() == ledger.ByMCP && call.ApprovalID != 0
}

func withOutcome(late []LateOutcome, call *ledger.Call) []LateOutcome {
	late = slices.DeleteFunc(late, func(l LateOutcome) bool { return l.Record == call.Name() || l.expired() })
	return lastOf(append(late, LateOutcome{Record: call.Name(), At: now()}), maxUnreported)
}

func lastOf[T any](list []T, most int) []T { return list[max(0, len(list)-most):] }

// noteOutcome must come before the call's entry among the open calls changes.
func (tx *Tx) noteOutcome(call *ledger.Call) {
	if i := tx.Head.openIndex(call.Name()); i >= 0 && tx.endsUnheard(tx.Head.OpenCalls[i], call) {
		tx.Head.Unreported, tx.changed = withOutcome(tx.Head.Unreported, call), true
	}
}

// LeaveUnattended says that something other than the call's own turn may finish
// it. Its outcome is then unreported even if that turn is still open.
func (s *State) LeaveUnattended(ctx context.Context, call *ledger.Call) error {
	if i := s.Head.openIndex(call.Name()); i < 0 || s.Head.OpenCalls[i].Unattended || !s.IsOpen(call.Turn) {
		return nil
	}
	return s.Update(ctx, func(tx *Tx) error {
		if i := tx.Head.openIndex(call.Name()); i >= 0 {
			tx.Head.OpenCalls[i].Unattended, tx.changed, tx.keepsTime = true, true, true
		}
		return nil
	})
}

// MarkReported notes that the user knows the outcome which call shows. If the call
// has got another since it was read, that one stays unreported.
func (c *Conversation) MarkReported(ctx context.Context, call *ledger.Call) error {
	return c.Record(ctx, func(tx *Tx) error { return tx.MarkReported(call) })
}

// MarkReported is Conversation.MarkReported within a step.
func (tx *Tx) MarkReported(call *ledger.Call) error {
	current, err := tx.ownCall(call.Name())
	if current == nil || current.Unfinished() || outcomeOf(current) != outcomeOf(call) {
		return err
	}
	tx.DropClosedCalls()
	tx.dropOutcomes(func(l LateOutcome) bool { return l.Record == call.Name() })
	return nil
}

func outcomeOf(call *ledger.Call) string {
	if call.Unfinished() {
		return "unfinished"
	}
	return string(call.State) + " " + call.Settled
}

func (tx *Tx) dropOutcomes(drop func(LateOutcome) bool) {
	before := len(tx.Head.Unreported)
	tx.Head.Unreported = slices.DeleteFunc(tx.Head.Unreported, drop)
	tx.changed = tx.changed || len(tx.Head.Unreported) < before
}

// MarkHeard notes that the model of an open turn is being given a call's outcome.
func (c *Conversation) MarkHeard(ctx context.Context, turnID, invocationID string) error {
	find := func(s *State) int {
		if !s.IsOpen(turnID) {
			return -1
		}
		return slices.IndexFunc(s.Head.Unreported, func(l LateOutcome) bool { return l.Record == ledger.RecordName(invocationID) && !l.Heard })
	}
	if state, err := c.Read(ctx); err != nil || find(state) < 0 {
		return err
	}
	return c.Record(ctx, func(tx *Tx) error {
		if i := find(tx.State); i >= 0 {
			tx.Head.Unreported[i].Heard, tx.changed = true, true
		}
		return nil
	})
}

// noteAnswer applies the end of a turn to the unreported calls.
func (tx *Tx) noteAnswer(turn *Turn) {
	answered := turn.Status == Completed && turn.Answered
	tx.dropOutcomes(func(l LateOutcome) bool { return answered && l.Heard || l.expired() })
	for i := range tx.Head.Unreported {
		tx.Head.Unreported[i].Heard = false
	}
	if answered && (len(tx.Head.Unreported) > 0 || tx.Head.Continues != nil) {
		tx.Head.AnsweredAt = lastOf(append(tx.Head.AnsweredAt, now()), remindingAnswers)
	}
}

// Reminds reports whether this conversation's model should still be told of an
// outcome. Otherwise a host that never reports would have it announced for ever.
func (h *Head) Reminds(outcome LateOutcome) bool {
	return len(h.AnsweredAt) < remindingAnswers || !outcome.At.Before(h.AnsweredAt[0])
}

func (c *Conversation) unreportedKey() string { return unreportedDir + "/" + c.hash }

// indexUnreported keeps the index as the pending one is kept: stale perhaps, but never missing.
func (tx *Tx) indexUnreported() {
	switch has := len(tx.Head.Unreported) > 0; {
	case has && !tx.listedUnreported:
		tx.parts = append(tx.parts, func() error { return markKind.Replace(tx.ctx, tx.store, tx.unreportedKey(), mark{tx.ID}) })
	case !has && tx.listedUnreported:
		tx.after = append(tx.after, func() error {
			_ = tx.store.Remove(tx.ctx, tx.unreportedKey()) // a watcher clears a stale mark
			return nil
		})
	}
}

func (h *Head) hasUnreported() bool {
	return slices.ContainsFunc(h.Unreported, func(l LateOutcome) bool { return !l.expired() })
}

// ForgetExpired takes a conversation with nothing left to report out of the index.
func (s *State) ForgetExpired(ctx context.Context) {
	if s.Head.hasUnreported() {
		return
	}
	if _, err := s.store.Read(ctx, s.unreportedKey(), markKind.Limit); err != nil {
		return
	}
	_ = s.Update(ctx, func(tx *Tx) error {
		tx.dropOutcomes(LateOutcome.expired)
		tx.keepsTime, tx.listedUnreported = true, tx.listedUnreported || len(tx.Head.Unreported) == 0
		return nil
	})
}

// Watched lists the conversations that may have an open or an unreported call.
func Watched(ctx context.Context, store stores.Backend) ([]Listed, error) {
	// In this order, a conversation that is moving from one index to the other is found.
	pending, err := Pending(ctx, store)
	if err != nil {
		return nil, err
	}
	unreported, err := list(ctx, store, unreportedDir)
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(pending, unreported), func(l Listed) bool {
		repeated := seen[l.hash]
		seen[l.hash] = true
		return repeated
	}), err
}
