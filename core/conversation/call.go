package conversation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
	"bailinghub/stores"
)

// The states that are ours rather than the Hub's.
const (
	// Unknown is stored before every request that can dispatch.
	Unknown hub.State = "unknown"
	// NotDispatched means that the call provably never ran.
	NotDispatched hub.State = "not_dispatched"
)

// A person's verdicts.
const (
	Applied    = "applied"
	NotApplied = "not-applied"
	Abandoned  = "abandoned"
)

const maxOpenCalls = 1000

// Call is the journal's record of a business call: what it is bound to and
// where it stands. Never its arguments or result.
type Call struct {
	ID     string `json:"id"`
	Turn   string `json:"turn"`
	CallID string `json:"call_id"`
	Ref    string `json:"ref"`
	RunID  string `json:"run_id"`
	Tool   string `json:"tool"`
	// Alias is the tool's scoped name, across systems.
	Alias       string `json:"alias,omitempty"`
	Declaration string `json:"declaration"`
	Revision    string `json:"revision"`
	ReadOnly    bool   `json:"readonly,omitzero"`
	Idempotent  bool   `json:"idempotent,omitzero"`
	// Fingerprint is a keyed digest of member, tool and arguments. Typed lets a
	// repeat be compared with it after the schema is gone.
	Fingerprint string   `json:"fingerprint"`
	Typed       []string `json:"typed,omitempty"`
	// Previous is the call before this one in its run.
	Previous  string    `json:"previous,omitempty"`
	CreatedAt time.Time `json:"created_at"`

	State  hub.State `json:"state"`
	SentAt time.Time `json:"sent_at"`
	// Acknowledged means that the Hub has shown a record of the call.
	Acknowledged   bool  `json:"acknowledged,omitzero"`
	BusinessStatus int   `json:"business_status,omitzero"`
	ApprovalID     int64 `json:"approval_id,omitzero"`
	// RetryAt is the deadline of a rate limit.
	RetryAt time.Time `json:"retry_at,omitzero"`
	Settled string    `json:"settled,omitempty"`
}

// OpenCall is what the duplicate guard needs of an open call.
type OpenCall struct {
	ID          string `json:"id"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

// RateLimited reports a call that has not run, and may after RetryAt.
func (c *Call) RateLimited() bool {
	return c.State == hub.RejectedBeforeDispatch && !c.RetryAt.IsZero()
}

// Applied reports a call that took effect, by the Hub's word or a person's.
func (c *Call) Applied() bool { return c.State == hub.Executed || c.Settled == Applied }

// MayHaveApplied reports a final answer that leaves a write in doubt.
func (c *Call) MayHaveApplied() bool {
	return c.State == hub.ReconciliationRequired || c.State == hub.BusinessRejected && c.BusinessStatus >= 500 && !c.ReadOnly
}

// Unfinished reports a call that the Hub may yet run or answer for.
func (c *Call) Unfinished() bool {
	return c.Settled == "" && (c.State == Unknown || c.State == hub.InProgress || c.State == hub.AwaitingApproval || c.RateLimited())
}

// Open reports a call that somebody must come back to. A read changes nothing,
// so only an approval keeps one open.
func (c *Call) Open() bool {
	if c.ReadOnly && c.ApprovalID == 0 {
		return false
	}
	return c.Unfinished() || c.Settled == "" && c.MayHaveApplied()
}

// NeverRan reports a call that is absent or provably was not dispatched.
func (c *Call) NeverRan() bool { return c == nil || c.State == NotDispatched }

// Invocation is the call as the Hub knows it, without arguments.
func (c *Call) Invocation() hub.Invocation {
	return hub.Invocation{ID: c.ID, Revision: c.Revision, RunID: c.RunID, Tool: c.Tool}
}

const (
	callPrefix    = "call-"
	appliedPrefix = "applied-"
)

// Call finds a call by invocation id, or returns nil.
func (s *State) Call(id string) (*Call, error) {
	if !hub.IsDigest(id) || !s.Scope.Business() {
		return nil, nil
	}
	found, err := s.entry(callPrefix + id)
	if err == nil && found.Call == nil && slices.ContainsFunc(s.Head.OpenCalls, func(open OpenCall) bool { return open.ID == id }) {
		err = stores.Corrupt(s.key("journal/"+callPrefix+id), "missing")
	}
	return found.Call, err
}

// LinkedCall loads a call that another record names, and so must exist.
func (s *State) LinkedCall(id string) (*Call, error) {
	call, err := s.Call(id)
	if err == nil && call == nil {
		err = stores.Corrupt(s.key("journal/"+callPrefix+id), "missing")
	}
	return call, err
}

// OpenCalls loads the open calls, oldest first.
func (s *State) OpenCalls() ([]*Call, error) {
	var ids []string
	for _, open := range s.Head.OpenCalls {
		ids = append(ids, open.ID)
	}
	return s.calls(ids)
}

// AllCalls loads the whole journal of calls, oldest first.
func (s *State) AllCalls() ([]*Call, error) {
	names, err := s.entryNames()
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, name := range names {
		if id, ok := strings.CutPrefix(name, callPrefix); ok {
			ids = append(ids, id)
		}
	}
	return s.calls(ids)
}

func (s *State) calls(ids []string) (calls []*Call, err error) {
	for _, id := range ids {
		call, err := s.LinkedCall(id)
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	slices.SortStableFunc(calls, func(a, b *Call) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return calls, nil
}

func appliedName(turn, fingerprint string) string {
	return appliedPrefix + text.Hash(turn, fingerprint)[:32]
}

// Duplicate returns the id of an earlier write that call would repeat: one that
// is open, or that was applied in this turn and is not idempotent.
func (s *State) Duplicate(call *Call) (string, error) {
	if call.ReadOnly {
		return "", nil
	}
	for _, open := range s.Head.OpenCalls {
		if open.Fingerprint == call.Fingerprint && open.ID != call.ID {
			return open.ID, nil
		}
	}
	applied, err := s.entry(appliedName(call.Turn, call.Fingerprint))
	return applied.Note, err
}

// Reserve journals a call as Unknown, which must happen before it is first sent.
func (tx *Tx) Reserve(turn *Turn, call *Call) error {
	if len(tx.Head.OpenCalls) >= maxOpenCalls {
		return fault.TooManyOpenCalls.New("this conversation has %d open calls", maxOpenCalls)
	}
	if call.CreatedAt.IsZero() {
		run := turn.Runs[call.Ref]
		call.CreatedAt, call.Previous = now(), run.LastCall
		run.LastCall, run.Calls = call.ID, run.Calls+1
		turn.setRun(call.Ref, run)
	}
	turn.use(cmp.Or(call.Alias, call.Tool))
	tx.Sending(call)
	return nil
}

// Sending journals that a request which can dispatch the call is about to leave.
func (tx *Tx) Sending(call *Call) {
	call.State, call.SentAt = Unknown, now()
	tx.PutCall(call)
}

// PutCall stores where a call stands. The caller holds the call's lock.
func (tx *Tx) PutCall(call *Call) {
	stored := *call
	tx.journal(callPrefix+call.ID, entry{Call: &stored})
	head := &tx.Head
	head.OpenCalls = slices.DeleteFunc(head.OpenCalls, func(open OpenCall) bool { return open.ID == call.ID })
	if call.Open() {
		head.OpenCalls = append(head.OpenCalls, OpenCall{call.ID, call.Fingerprint})
	}
	if call.Applied() && !call.ReadOnly && !call.Idempotent && head.Turn != nil {
		// An approval from an earlier turn counts for the turn in which it runs.
		tx.journal(appliedName(head.Turn.ID, call.Fingerprint), entry{Note: call.ID})
	}
}
