package ledger

import (
	"time"

	"bailinghub/core/digests"
)

// State is where a call stands.
type State string

// The states that the Hub reports.
const (
	Executed               State = "executed"
	BusinessRejected       State = "business_rejected"
	AwaitingApproval       State = "awaiting_approval"
	Denied                 State = "denied"
	RejectedBeforeDispatch State = "rejected_before_dispatch"
	ReconciliationRequired State = "reconciliation_required"
	InProgress             State = "in_progress"
)

// The states that are the client's own.
const (
	// Unknown is stored before every request that can dispatch.
	Unknown State = "unknown"
	// NotDispatched means that the call provably never ran.
	NotDispatched State = "not_dispatched"
	// Unexpected means that the Hub executed the call, and its result missed the call's Expect.
	Unexpected State = "unexpected"
)

// A person's verdicts.
const (
	Applied    = "applied"
	NotApplied = "not-applied"
	Abandoned  = "abandoned"
	// Cancelled withdraws a call that has provably not run.
	Cancelled = "cancelled"
)

// Call is the record of a business call: what it is bound to and where it stands.
type Call struct {
	// ID is the invocation id of the latest attempt.
	ID string `json:"id"`
	// Owner, Space and CallID are the host's id, and Key is that id's Key.
	Owner  Owner  `json:"owner,omitempty"`
	Space  string `json:"space,omitempty"`
	CallID string `json:"call_id"`
	Key    string `json:"key"`

	Conversation string `json:"conversation"`
	Turn         string `json:"turn"`
	RunID        string `json:"run_id"`
	Actor        Actor  `json:"actor"`

	Tool string `json:"tool"`
	// Alias is the tool's scoped name, across systems.
	Alias       string `json:"alias,omitempty"`
	Declaration string `json:"declaration"`
	Revision    string `json:"revision"`
	ReadOnly    bool   `json:"readonly,omitzero"`
	Idempotent  bool   `json:"idempotent,omitzero"`
	// Fingerprint is a digest of member, tool and arguments under DigestKey. Typed
	// lets a repeat be compared with it after the schema is gone.
	DigestKey   string   `json:"digest_key"`
	Fingerprint string   `json:"fingerprint"`
	Typed       []string `json:"typed,omitempty"`
	// LeftOut has the arguments for which a model's null stood for no value.
	LeftOut []string `json:"left_out,omitempty"`
	// Expect is the host's condition on the result.
	Expect string `json:"expect,omitempty"`
	// Reason is that of a batch's row, until its conversation is pruned.
	Reason string `json:"reason,omitempty"`
	// Guard names a write's entry in the index of open writes.
	Guard     string    `json:"guard,omitempty"`
	CreatedAt time.Time `json:"created_at"`

	State  State     `json:"state"`
	SentAt time.Time `json:"sent_at"`
	// Acknowledged means that the Hub has shown a record of the call.
	Acknowledged bool `json:"acknowledged,omitzero"`
	// Refused marks an Unknown call whose only request was refused. It never ran,
	// unless a proxy sent that request twice, which only the Hub can rule out.
	Refused bool `json:"refused,omitzero"`
	// InTransitUntil is how long a request that got no answer may yet reach the Hub and
	// run the call, whatever its receipt says now.
	InTransitUntil time.Time `json:"in_transit_until,omitzero"`
	// ToolChanged means that the Hub last refused to go on with a waiting call, since its tool had changed.
	ToolChanged bool `json:"tool_changed,omitzero"`
	// Contested means that the Hub has an earlier request under this ID, which is
	// not yet known to have had the same arguments.
	Contested      bool  `json:"contested,omitzero"`
	BusinessStatus int   `json:"business_status,omitzero"`
	ApprovalID     int64 `json:"approval_id,omitzero"`
	// A rate limit lasts from LimitedAt to RetryAt.
	LimitedAt time.Time `json:"limited_at,omitzero"`
	RetryAt   time.Time `json:"retry_at,omitzero"`
	Settled   string    `json:"settled,omitempty"`
}

// Actor is the login that a call was sent under. It outlives the conversation.
type Actor struct {
	// Person is a digest of who logged in, the same for all their logins.
	Person string `json:"person"`
	// Label is their display name when the conversation began.
	Label     string `json:"label,omitempty"`
	Workspace string `json:"workspace"`
	Ref       string `json:"ref"`
	// Connection is the name that `call` was given.
	Connection    string `json:"connection,omitempty"`
	ConnectionKey string `json:"connection_key"`
	HubURL        string `json:"hub_url"`
	App           string `json:"client_app_id"`
	SessionID     string `json:"session_id"`
}

// Fingerprint digests a call without copying its arguments.
func Fingerprint(key, ref, tool string, arguments []byte) string {
	return digests.Keyed(key, []byte(ref), []byte(tool), arguments)[:32]
}

// Lost reports a record that only stands in for a damaged one.
func (c *Call) Lost() bool { return c.Tool == "" }

// Name is the name of the call's record.
func (c *Call) Name() string { return RecordName(c.ID) }

// HasArguments reports whether the call was made with these canonical arguments.
func (c *Call) HasArguments(arguments []byte) bool {
	return c.Fingerprint == Fingerprint(c.DigestKey, c.Actor.Ref, c.Tool, arguments)
}

// RateLimited reports a call that has not run, and may after its RateLimitLeft.
func (c *Call) RateLimited() bool { return c.State == RejectedBeforeDispatch && !c.RetryAt.IsZero() }

// RateLimitLeft is how long the call must still wait. If the clock was set back
// the deadline means nothing, and the Hub is asked again.
func (c *Call) RateLimitLeft() time.Duration {
	if !c.RateLimited() || time.Now().Before(c.LimitedAt) {
		return 0
	}
	return max(0, time.Until(c.RetryAt))
}

// HubState is the state as the Hub knows it.
func (c *Call) HubState() State {
	if c.State == Unexpected {
		return Executed
	}
	return c.State
}

// Rejected reports a call that the Hub refused for good without running it.
func (c *Call) Rejected() bool {
	return c.State == RejectedBeforeDispatch && !c.RateLimited() && c.Settled == ""
}

// Applied reports a call that took effect, by the Hub's word or a person's.
func (c *Call) Applied() bool { return c.State == Executed || c.Settled == Applied }

// MayHaveApplied reports a final answer that leaves a write in doubt.
func (c *Call) MayHaveApplied() bool {
	return !c.ReadOnly && (c.State == ReconciliationRequired || c.State == BusinessRejected && c.BusinessStatus >= 500)
}

// Unfinished reports a call that the Hub may yet run or answer for.
func (c *Call) Unfinished() bool {
	return c.Settled == "" && (c.State == Unknown || c.State == InProgress || c.State == AwaitingApproval || c.RateLimited())
}

// Open reports a call that somebody must come back to. A read changes nothing,
// so only an approval keeps one open.
func (c *Call) Open() bool {
	if c == nil || c.PlainRead() {
		return false
	}
	return c.Unfinished() || c.Settled == "" && c.MayHaveApplied()
}

// PlainRead reports a read that needed no approval.
func (c *Call) PlainRead() bool { return c.ReadOnly && c.ApprovalID == 0 }

// NeverRan reports a call that is absent or provably was not dispatched.
func (c *Call) NeverRan() bool { return c == nil || c.State == NotDispatched && c.Settled == "" }

// Waiting reports a call that the Hub holds back for an approval or a rate limit.
func (c *Call) Waiting() bool {
	return c.Settled == "" && (c.State == AwaitingApproval || c.RateLimited())
}

// Cancellable reports a call that has provably not run, and cannot unless it is sent again.
func (c *Call) Cancellable() bool {
	return c.NeverRan() || c.Waiting() && time.Now().After(c.InTransitUntil)
}
