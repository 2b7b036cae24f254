package hub

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
)

// Limits of a business call.
const (
	MaxArgumentBytes = 1 << 20
	// Core cuts a result, and the body of a business system's refusal, without saying
	// so. It counts UTF-8 bytes, and older releases count UTF-16 units.
	ResultCut  = 8192
	RefusalCut = 2048
	// dispatchTimeout outlasts the longest business timeout, 600 s.
	dispatchTimeout = 630 * time.Second
)

// State is where a call stands.
type State string

// The Hub's states.
const (
	Executed               State = "executed"
	BusinessRejected       State = "business_rejected"
	AwaitingApproval       State = "awaiting_approval"
	Denied                 State = "denied"
	RejectedBeforeDispatch State = "rejected_before_dispatch"
	ReconciliationRequired State = "reconciliation_required"
	InProgress             State = "in_progress"
)

// Invocation is a business call. Within one Session, the Hub runs an ID once.
type Invocation struct {
	ID        string         `json:"invocation_id"`
	Route     string         `json:"route"`
	Revision  string         `json:"capability_revision"`
	RunID     string         `json:"agent_run_id"`
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
}

// Result is the Hub's answer about a call.
type Result struct {
	Schema         string `json:"schema_version"`
	ID             string `json:"invocation_id"`
	Route          string `json:"route"`
	Tool           string `json:"tool"`
	State          State  `json:"state"`
	OK             bool   `json:"ok"`
	AutoRetry      bool   `json:"auto_retry_allowed"`
	Text           string `json:"text"`
	BusinessStatus int    `json:"business_status"`
	ApprovalID     int64  `json:"approval_id"`
	RetryAfterMS   int64  `json:"retry_after_ms"`
	// RateLimit is given for a tool's or a provider's limit, and not for an app's.
	RateLimit RateLimit `json:"rate_limit"`
}

// RateLimit allows Count calls in any window of so many seconds.
type RateLimit struct {
	Count         int `json:"count"`
	WindowSeconds int `json:"window_sec"`
}

func (r Result) valid() bool {
	switch r.State {
	case Executed, BusinessRejected, AwaitingApproval, Denied, RejectedBeforeDispatch, ReconciliationRequired, InProgress:
		return r.Schema == "bailing.agent-tool-invocation.v1" && r.OK == (r.State == Executed) &&
			r.RetryAfterMS >= 0 && r.RetryAfterMS <= (24*time.Hour).Milliseconds()
	}
	return false
}

// RateLimited reports a refusal that lifts by itself.
func (r Result) RateLimited() bool { return r.State == RejectedBeforeDispatch && r.AutoRetry }

func (r Result) about(id, route, tool string) bool {
	// A locked id with no record yet has route and tool "unknown".
	return r.ID == id && (r.State == InProgress || r.Route == route && r.Tool == tool)
}

// Invoke sends a call. An error's Dispatch says whether it may have run.
func (c *Client) Invoke(ctx context.Context, invocation Invocation) (Result, error) {
	invocation.Route = c.Workspace
	return c.dispatch(ctx, "", invocation, invocation)
}

// Resume continues a call with its stored arguments, and so may run it.
func (c *Client) Resume(ctx context.Context, invocation Invocation) (Result, error) {
	return c.dispatch(ctx, "/"+invocation.ID+"/resume", struct{}{}, invocation)
}

func (c *Client) dispatch(ctx context.Context, path string, body any, invocation Invocation) (Result, error) {
	var answered bool
	result, err := fetch[Result](ctx, c, "invocation result", call{
		path: agentAPI + "/tool-invocations" + path, body: body, size: len(invocation.Arguments), timeout: dispatchTimeout, spends: true, answered: &answered,
	})
	if err != nil {
		failure := *fault.From(err)
		failure.Answered = answered
		return Result{}, &failure
	}
	if !result.about(invocation.ID, c.Workspace, invocation.Tool) {
		return Result{}, foreign("invocation").Dispatched(fault.DispatchUnknown)
	}
	if result.State == RejectedBeforeDispatch && strings.HasPrefix(result.Text, uncertainOnOldCore) {
		result.State, result.AutoRetry = ReconciliationRequired, false
	}
	return result, nil
}

// MayHideRepeat reports the refusal of an invoke or resume that an identical request
// could have passed a moment earlier. A malformed or oversized one could not.
func MayHideRepeat(err error) bool {
	return fault.From(err).Answered && !fault.Is(err, fault.InputTooLarge) && !RefusedWith(err, "invalid_request")
}

// uncertainOnOldCore means "outcome uncertain". Core 0.7 calls the timeout of an
// idempotent tool rejected_before_dispatch, and only this text tells it apart.
const uncertainOnOldCore = "调用结果不确定"

// Receipt is a reading of a call that changes nothing.
type Receipt struct {
	Schema   string         `json:"schema_version"`
	ReadOnly bool           `json:"read_only"`
	ID       string         `json:"invocation_id"`
	RunID    string         `json:"agent_run_id"`
	Route    string         `json:"route"`
	Tool     string         `json:"tool"`
	Result   *Result        `json:"result"`
	Dispatch fault.Dispatch `json:"dispatch_state"`
	Journal  string         `json:"journal_state"`
	Approval struct {
		Status string `json:"status"`
		ID     int64  `json:"approval_id"`
	} `json:"approval"`
}

const receiptSchema = "bailing.agent-invocation-receipt.v1"

func (r Receipt) valid() bool {
	return r.Schema == receiptSchema && r.ReadOnly && (r.Result == nil || r.Result.valid()) &&
		(r.Dispatch == fault.NotDispatched || r.Dispatch == fault.Attempted || r.Dispatch == fault.DispatchUnknown)
}

// Untouched reports that the Hub holds the call and has never tried to run it.
func (r Receipt) Untouched() bool { return r.Dispatch == fault.NotDispatched && r.Journal == "absent" }

// Rejected reports a call that the Hub refused for good without running it.
func (r Receipt) Rejected() bool {
	return r.Untouched() && r.Result != nil && r.Result.State == RejectedBeforeDispatch && !r.Result.AutoRetry
}

// InFlight reports a dispatch with no recorded end. Core shows it as
// reconciliation_required even while the call is healthy.
func (r Receipt) InFlight() bool {
	return r.Journal == "dispatching" || r.Journal == "response_recorded"
}

// Receipt reads a call. Before Core 0.8 it fails with HubUnsupported. If the Hub
// has the id under another run or tool, that receipt comes with InvocationConflict.
func (c *Client) Receipt(ctx context.Context, invocation Invocation) (Receipt, error) {
	r, err := fetch[Receipt](ctx, c, "receipt", call{path: agentAPI + "/tool-invocations/" + invocation.ID + "/receipt"})
	switch {
	case err != nil:
		return Receipt{}, err
	case r.ID != invocation.ID || r.Route != c.Workspace || !IsUUID(r.RunID) || r.Result != nil && !r.Result.about(r.ID, r.Route, r.Tool):
		return Receipt{}, foreign("receipt")
	case r.RunID != invocation.RunID || r.Tool != invocation.Tool:
		return r, fault.InvocationConflict.New("the Hub holds an earlier call under this invocation id")
	}
	return r, nil
}

type inspection struct {
	Schema        string `json:"schema_version"`
	ReceiptSchema string `json:"receipt_schema"`
	ReadOnly      bool   `json:"read_only"`
}

func (i inspection) valid() bool { return i.Schema != "" }

// HasReceipts asks whether the Hub serves receipts.
func (c *Client) HasReceipts(ctx context.Context) (bool, error) {
	i, err := fetch[inspection](ctx, c, "capability list", call{path: agentAPI + "/tool-invocations/inspection-capabilities"})
	return i == inspection{"bailing.agent-invocation-inspection-capabilities.v1", receiptSchema, true}, unlessUnsupported(err)
}

func unlessUnsupported(err error) error {
	if fault.Is(err, fault.HubUnsupported, fault.TaskUnsupported) {
		return nil
	}
	return err
}
