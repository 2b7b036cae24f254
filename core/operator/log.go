package operator

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/words"
)

// LogFilter selects writes. Its zero value takes them all.
type LogFilter struct {
	// A write counts from when it was made until it was last sent, which an approval can put days apart.
	Since, Until time.Time
	// Connection takes the writes of its person in its workspace, under any of their logins.
	Connection string
	Tool       string
	// Text is looked for in the reason, the ids, the tool and the person, in either letter case.
	Text string
}

// LogEntry is one write, as the local records last knew it.
type LogEntry struct {
	Time         time.Time    `json:"time"`
	Person       string       `json:"person"`
	Tool         string       `json:"tool"`
	ID           string       `json:"id"`
	Reason       string       `json:"reason"`
	State        ledger.State `json:"state"`
	InvocationID string       `json:"invocation_id"`
	ApprovalID   int64        `json:"approval_id,omitzero"`
	Settled      string       `json:"settled,omitempty"`
	Open         bool         `json:"open"`
	SentAt       time.Time    `json:"sent_at,omitzero"`
	Conversation string       `json:"conversation"`
	App          string       `json:"client_app_id"`
	Workspace    string       `json:"workspace"`
	// SessionID is how the Hub's audit names the login. Two people can share a display name.
	SessionID string `json:"session_id"`
}

// Log lists the writes that pass the filter, oldest first. What cannot be read
// never stops the rest, but is an error, so that nobody takes the list for complete.
func (h Home) Log(ctx context.Context, filter LogFilter) ([]LogEntry, error) {
	byConversation, failures, err := h.loggedWrites(ctx, filter)
	if err != nil {
		return nil, err
	}
	entries := []LogEntry{}
	var mu sync.Mutex
	var readers errgroup.Group
	readers.SetLimit(parallelism)
	for id, calls := range byConversation {
		readers.Go(func() error {
			found, err := h.logEntries(ctx, id, calls)
			found = slices.DeleteFunc(found, func(entry LogEntry) bool { return !entry.mentions(filter.Text) })
			mu.Lock()
			defer mu.Unlock()
			entries = append(entries, found...)
			if err != nil {
				failures = append(failures, err)
			}
			return ctx.Err()
		})
		if ctx.Err() != nil {
			break
		}
	}
	if err := cmp.Or(readers.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b LogEntry) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID), cmp.Compare(a.InvocationID, b.InvocationID))
	})
	if worst := fault.From(fault.Worst(failures...)); worst != nil {
		return entries, worst.Code.New("the log is incomplete, since %s cannot be read", words.Count(len(failures), "record")).Because(worst).NextAs(worst)
	}
	return entries, nil
}

func (h Home) loggedWrites(ctx context.Context, filter LogFilter) (byConversation map[string][]*ledger.Call, failures []error, err error) {
	store := h.Connections.Store
	var login connection.Connection
	var unknownName error
	if filter.Connection != "" {
		login, unknownName = h.Connections.Resolve(ctx, filter.Connection)
		if unknownName != nil && !fault.Is(unknownName, fault.ConnectionNotFound) {
			return nil, nil, unknownName
		}
	}
	byConversation = map[string][]*ledger.Call{}
	for call, err := range (ledger.Ledger{Store: store}).All(ctx) {
		switch {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case err != nil:
			failures = append(failures, err)
		case filter.Connection == "" || madeThrough(call.Actor, filter.Connection, login):
			// The name of a removed connection is still known to its calls.
			unknownName = nil
			if filter.takes(call) {
				byConversation[call.Conversation] = append(byConversation[call.Conversation], call)
			}
		}
	}
	return byConversation, append(failures, conversation.NotUpgraded(ctx, store)...), unknownName
}

func madeThrough(actor ledger.Actor, name string, login connection.Connection) bool {
	samePerson := login.Identity != "" && actor.Person == login.Identity && actor.Workspace == login.Workspace
	return samePerson || actor.Connection == name || actor.ConnectionKey == name
}

func (f LogFilter) takes(call *ledger.Call) bool {
	return !call.ReadOnly && (f.Tool == "" || f.Tool == call.Tool || f.Tool == call.Alias) &&
		(!call.CreatedAt.Before(f.Since) || !call.SentAt.Before(f.Since)) &&
		(f.Until.IsZero() || call.CreatedAt.Before(f.Until))
}

func (e LogEntry) mentions(text string) bool {
	text = strings.ToLower(text)
	return text == "" || slices.ContainsFunc([]string{e.Reason, e.ID, e.InvocationID, e.Conversation, e.Tool, e.Person}, func(field string) bool {
		return strings.Contains(strings.ToLower(field), text)
	})
}

// logEntries has an entry for each call even if the conversation's text cannot be read.
func (h Home) logEntries(ctx context.Context, conversationID string, calls []*ledger.Call) (entries []LogEntry, err error) {
	for _, call := range calls {
		entries = append(entries, LogEntry{
			Time: call.CreatedAt, Person: call.Actor.Label, Tool: call.Tool, ID: call.CallID, Reason: call.Reason, State: call.State,
			InvocationID: call.ID, ApprovalID: call.ApprovalID, Settled: call.Settled, Open: call.Open(), SentAt: call.SentAt,
			Conversation: call.Conversation, App: call.Actor.App, Workspace: call.Actor.Workspace, SessionID: call.Actor.SessionID,
		})
	}
	if conversationID == "" {
		// These stand in for damaged records.
		return entries, nil
	}
	c, err := conversation.Open(h.Connections.Store, conversationID)
	if err != nil {
		return entries, err
	}
	state, err := c.Read(ctx)
	if err == nil {
		why := reasonsIn(state)
		for i, call := range calls {
			reason, failure := why.of(call)
			entries[i].Reason, err = reason, cmp.Or(err, failure)
		}
	}
	if err != nil && textGivenUp(ctx, c) {
		return entries, nil
	}
	return entries, err
}

// textGivenUp reports a conversation whose damage a person has accepted, or that was
// pruned while it was being read.
func textGivenUp(ctx context.Context, c *conversation.Conversation) bool {
	state, err := c.Read(ctx)
	return err == nil && (state.Head.Closed() || state.Scope.State == conversation.Unselected) || c.Listed().WrittenOff(ctx)
}
