package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"bailinghub/core/archive"
	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/text"
	"bailinghub/core/words"
)

const (
	// quietTurn is how long a turn may be idle before its host is presumed gone.
	quietTurn = time.Hour
	// longestReason is enough to recognise a message.
	longestReason = 300
)

// Status is what an operator watches.
type Status struct {
	OK     bool    `json:"ok"`
	Items  []Item  `json:"items"`
	Logins []Login `json:"logins"`
	Gaps   []Gap   `json:"archive_gaps"`
}

// Item is one thing that needs a person, and the command that deals with it.
type Item struct {
	Kind         string `json:"kind"`
	Severity     string `json:"severity"`
	Conversation string `json:"conversation,omitempty"`
	Connection   string `json:"connection,omitempty"`
	// Person has the display names of those that the item concerns.
	Person string `json:"person,omitempty"`
	Tool   string `json:"tool,omitempty"`
	// ID is the host's own id of the call.
	ID           string       `json:"id,omitempty"`
	Reason       string       `json:"reason,omitempty"`
	InvocationID string       `json:"invocation_id,omitempty"`
	ApprovalID   int64        `json:"approval_id,omitzero"`
	Summary      string       `json:"summary"`
	Command      fault.Advice `json:"command"`
	Otherwise    Otherwise    `json:"otherwise,omitzero"`
	Since        time.Time    `json:"since,omitzero"`
}

// Otherwise is the way out of an item whose command cannot succeed.
type Otherwise struct {
	If      string       `json:"if"`
	Command fault.Advice `json:"command"`
}

// The severities of items.
const (
	// Critical means that a write is in doubt, or that work cannot go on.
	Critical = "critical"
	// Warning means that work is late, or will soon stop.
	Warning = "warning"
	// Info means that work waits as it was meant to.
	Info = "info"
)

// Class is a kind of item at one severity.
type Class struct{ Kind, Severity string }

// Classes lists what an item can be, the worst first. An item has the last severity
// of its kind unless it sets another.
func Classes() []Class {
	return []Class{
		{"damaged", Critical}, {"unknown_outcome", Critical}, {"blocked_scope", Critical}, {"undeliverable", Critical}, {"unreachable", Critical},
		{"login", Critical}, {"login", Warning}, {"approval", Warning}, {"approval", Info},
		{"rate_limited", Warning}, {"in_progress", Warning}, {"undelivered", Warning}, {"open_turn", Warning},
	}
}

// rank gives each item its severity, and puts the worst first.
func rank(items []Item) {
	classes, usual := Classes(), map[string]string{}
	for _, class := range classes {
		usual[class.Kind] = class.Severity
	}
	for i := range items {
		items[i].Severity = cmp.Or(items[i].Severity, usual[items[i].Kind])
	}
	slices.SortStableFunc(items, func(a, b Item) int {
		return slices.Index(classes, Class{a.Kind, a.Severity}) - slices.Index(classes, Class{b.Kind, b.Severity})
	})
}

// Status lists everything that needs a person. It reads only local records, unless
// live also has it ask the Hub about each login.
func (h Home) Status(ctx context.Context, live bool) (*Status, error) {
	logins, items, err := h.logins(ctx, live)
	if err != nil {
		return nil, err
	}
	gaps, err := h.gaps(ctx)
	if err != nil {
		return nil, err
	}
	type found struct{ Items []Item }
	rows, err := Sweep(ctx, h, OnlyPending, func(g scope.Group) (found, error) {
		state, err := g.ReadListed(ctx)
		if err != nil {
			return found{}, err
		}
		items, err := openItems(ctx, g, state, false)
		return found{items}, err
	})
	if rows == nil && err != nil || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	for _, row := range rows {
		items = append(items, row.Result.Items...)
		if row.Err != nil {
			items = append(items, unreadable(row.Conversation, row.Folder, row.Err))
		}
	}
	rank(items)
	return &Status{OK: len(items) == 0, Items: items, Logins: logins, Gaps: gaps}, nil
}

func unreadable(id, folder string, err error) Item {
	item := Item{Kind: "damaged", Conversation: cmp.Or(id, folder), Summary: fault.From(err).Message, Command: remedy(fault.CheckStore)}
	if fault.Is(err, fault.StorageCorrupt) {
		item.Otherwise = Otherwise{"there is no backup, and you have checked the Hub's audit", writeOff(id, folder)}
	}
	return item
}

func people(state *conversation.State) string {
	var labels []string
	for _, member := range state.Scope.Members {
		labels = append(labels, member.Label)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(labels))), ", ")
}

// openItems lists a conversation's items. A turn that was active within quietTurn
// counts only if strict is set.
func openItems(ctx context.Context, g scope.Group, state *conversation.State, strict bool) (items []Item, err error) {
	head := &state.Head
	blocked := g.Blocked(ctx, state)
	if state.Scope.State == conversation.Lost {
		blocked = state.Scope.RequireBusiness()
	}
	if fault.ClassOf(blocked) == fault.Storage {
		return nil, blocked
	}
	if head.Undelivered() {
		// Damage shows even while a block keeps every delivery from meeting it.
		if err := archive.Readable(state); err != nil {
			return nil, err
		}
	}
	active := head.Turn != nil && !strict && time.Since(head.UpdatedAt) < quietTurn
	add := func(item Item) {
		if item.Kind != "" {
			item.Conversation, item.Person, item.Since = g.ID, people(state), head.UpdatedAt
			items = append(items, item)
		}
	}
	calls, err := state.OpenCalls()
	add(deliveryItem(state, blocked, active))
	if head.Turn != nil && !active && blocked == nil {
		add(turnItem(state, len(calls) > 0))
	}
	unreachable := blocked != nil && head.Closed() || state.Scope.State == conversation.Lost || loginEnded(ctx, g, state)
	why := reasonsIn(state)
	for _, call := range calls {
		item := callItem(g.ID, call, unreachable, blocked != nil || loginRejected(ctx, g, state))
		item.Conversation, item.InvocationID, item.Since = g.ID, call.ID, call.CreatedAt
		// Damaged text must not hide an open call.
		reason, _ := why.of(call)
		item.Reason = text.Abridge(reason, longestReason)
		items = append(items, item)
	}
	return items, err
}

// deliveryItem says what keeps saved work from the Hub. It has no Kind if nothing does.
func deliveryItem(state *conversation.State, blocked error, active bool) Item {
	head := &state.Head
	refusal := head.Refusal()
	saved, abandon := undelivered(head), remedy(fault.Abandon, state.ID)
	switch {
	case head.Closed(), !head.Busy() && state.Owner() != ledger.ByHost:
	case fault.Is(blocked, fault.BindingChanged, fault.ScopeLost):
		return Item{Kind: "blocked_scope", Summary: "a member or the scope is gone for good; " + saved, Command: abandon}
	case blocked != nil:
		return Item{
			Kind: "blocked_scope", Summary: "the Hub rejected a member; " + saved,
			Command: remedy(fault.RestoreScope, state.ID), Otherwise: Otherwise{"the login was revoked", abandon},
		}
	case refusal != nil && refusal.Unsupported:
		return Item{
			Kind: "undeliverable", Summary: refusal.Cause + "; " + saved,
			Command: remedy(fault.Deliver, state.ID), Otherwise: Otherwise{"the Hub will not be upgraded", abandon},
		}
	case refusal != nil:
		return Item{
			Kind: "undeliverable", Summary: refusal.Cause + "; " + saved,
			Command: remedy(fault.DeliverRefused, state.ID), Otherwise: Otherwise{"the Hub refuses again", abandon},
		}
	case active && onlyOpenTurnWaits(state):
	case head.Undelivered():
		return Item{Kind: "undelivered", Summary: saved, Command: remedy(fault.Deliver, state.ID)}
	}
	return Item{}
}

// onlyOpenTurnWaits reports that the only undelivered events are those of a turn
// that started normally. They are sent when it completes.
func onlyOpenTurnWaits(state *conversation.State) bool {
	head := &state.Head
	earlierArrived := len(head.Owed) == 0 && head.Outbox.Cursor.Sequence+1 >= head.Turn.FirstEvent
	return earlierArrived && (head.Turn.Started() || state.Scope.CrossSystem())
}

// turnItem is for a turn that was left open. It has no Kind if the client runs
// the turn and it only waits for a call, since that call has an item of its own.
func turnItem(state *conversation.State, hasOpenCalls bool) Item {
	id, owner := state.Head.Turn.ID, state.Scope.Owner.Command
	switch {
	case owner == "":
		message, _ := state.UserMessage(id)
		return Item{
			Kind: "open_turn", Summary: fmt.Sprintf("turn %q is still open", id), Reason: text.Abridge(message, longestReason),
			Command: remedy(fault.CancelTurn, id, state.ID),
		}
	case !hasOpenCalls:
		return Item{Kind: "open_turn", Summary: "the turn of `" + owner + "` is still open", Command: remedy(fault.Deliver, state.ID)}
	}
	return Item{}
}

func undelivered(head *conversation.Head) string {
	switch events, owed := head.Outbox.Pending(), len(head.Owed); {
	case events == 0 && owed == 0:
		return "everything is delivered"
	case owed == 0:
		return words.Count(events, "event") + " undelivered"
	case events == 0:
		return words.Count(owed, "completion") + " undelivered"
	default:
		return words.Count(events, "event") + " and " + words.Count(owed, "completion") + " undelivered"
	}
}

func callItem(conversationID string, call *ledger.Call, unreachable, rejected bool) Item {
	resume := remedy(fault.Resume, call.ID, conversationID)
	// Only a person can say which, so the line is left for them to finish.
	judge := remedy(fault.Settle, call.ID, conversationID, ledger.Applied+"|"+ledger.NotApplied)
	item := Item{Kind: "unknown_outcome", Person: call.Actor.Label, Tool: call.Tool, ID: call.CallID, ApprovalID: call.ApprovalID, Command: resume}
	switch {
	case call.MayHaveApplied():
		item.Summary, item.Command = "may have been applied; check the business system", judge
	case call.Contested:
		item.Summary, item.Command = "has the id of an earlier call on the Hub, as after a restore; check the business system", judge
	case call.State == ledger.Unknown:
		item.Summary = "got no answer"
	case call.State == ledger.InProgress:
		item.Kind, item.Summary = "in_progress", "was still running"
	case call.RateLimited():
		item.Kind, item.Summary = "rate_limited", "is rate-limited until "+retryAt(call).UTC().Format(time.RFC3339)
	default:
		item.Kind, item.Summary = "approval", fmt.Sprintf("awaits approval %d", call.ApprovalID)
	}
	switch {
	case call.Contested:
	case unreachable && (item.Kind == "approval" || item.Kind == "rate_limited"):
		item.Summary, item.Command = item.Summary+", and can no longer be resumed", remedy(fault.Settle, call.ID, conversationID, ledger.Abandoned)
	case call.ToolChanged && call.Waiting():
		item.Summary, item.Severity = "cannot run, since that tool was changed or withdrawn while the call waited", Warning
		item.Command, item.Otherwise = remedy(fault.Settle, call.ID, conversationID, ledger.NotApplied), Otherwise{"the tool is as it was again", resume}
	case unreachable:
		item.Summary, item.Command = "may have been applied; check the business system", judge
	case rejected && !call.MayHaveApplied():
		// A resume would only exit 4.
		item.Summary, item.Command = item.Summary+", and the Hub rejects a login that it needs", remedy(fault.RestoreScope, conversationID)
		item.Otherwise = Otherwise{"the login was revoked, and you have checked the business system", judge}
	case call.State == ledger.Unknown:
		item.Otherwise = Otherwise{"the Hub has no record of it, and you have checked the business system", judge}
	}
	item.Summary = call.Tool + " " + item.Summary
	return item
}

// loginEnded reports a member that was logged out, replaced, or has run out of time.
func loginEnded(ctx context.Context, g scope.Group, state *conversation.State) bool {
	return anyLogin(ctx, g, state, func(login connection.Connection) bool { return !login.LoggedIn() || time.Now().After(login.ExpiresAt) })
}

// loginRejected reports a member whose last token refresh the Hub refused.
func loginRejected(ctx context.Context, g scope.Group, state *conversation.State) bool {
	return anyLogin(ctx, g, state, func(login connection.Connection) bool { return login.Rejected != "" })
}

func anyLogin(ctx context.Context, g scope.Group, state *conversation.State, is func(connection.Connection) bool) bool {
	registry, err := g.Logins(ctx, state.Scope.Members)
	return err == nil && slices.ContainsFunc(state.Scope.Members, func(m conversation.Member) bool {
		login, _ := registry.ByKey(m.Key)
		return is(login)
	})
}

// retryAt leaves out a deadline that was stored while the clock was wrong.
func retryAt(call *ledger.Call) time.Time {
	if call.RateLimitLeft() == 0 && time.Now().Before(call.RetryAt) {
		return time.Now()
	}
	return call.RetryAt
}
