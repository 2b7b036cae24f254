// Package knowledge searches and reads a workspace's reference documents within a turn.
package knowledge

import (
	"cmp"
	"context"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/invocation"
	"bailinghub/core/scope"
	"bailinghub/core/text"
)

// Query is a knowledge search, as the meta-tool takes it.
type Query struct {
	Query string `json:"query"`
	Ref   string `json:"authorization_ref"`
	Limit int    `json:"limit"`
}

// Page names a page, as the meta-tool takes it.
type Page struct {
	Document string `json:"ref"`
	Cursor   string `json:"cursor"`
	Ref      string `json:"authorization_ref"`
}

// Answer is hints or a page, marked with whose it is and how far to trust it.
type Answer[T any] struct {
	Ref     string `json:"authorization_ref"`
	Trust   string `json:"trust"`
	Content T      `json:",embed"`
}

// Search searches one member's documents.
func Search(ctx context.Context, g scope.Group, turnID string, q Query) (*Answer[hub.Hints], error) {
	return inTurn(ctx, g, turnID, q.Ref, func(s conversation.Scope) error {
		return s.Audience(false).CheckSearch(q.Query, q.Limit, hub.MaxKnowledgeHints)
	}, func(client *hub.Client, runID string) (hub.Hints, error) {
		hints, err := client.SearchKnowledge(ctx, runID, text.ShowControls(q.Query), cmp.Or(q.Limit, hub.MaxKnowledgeHints))
		for i, hint := range hints.Hints {
			hints.Hints[i].Title, hints.Hints[i].Summary = text.Redact(hint.Title), text.Redact(hint.Summary)
		}
		if hub.RefusedWith(err, "knowledge_scope_changed") {
			err = fault.KnowledgeUnavailable.New("the workspace's knowledge changed during the search")
		}
		return hints, err
	})
}

// Read reads a page of a document that this turn's search found.
func Read(ctx context.Context, g scope.Group, turnID string, r Page) (*Answer[hub.Page], error) {
	return inTurn(ctx, g, turnID, r.Ref, func(conversation.Scope) error {
		if !text.IsLine(r.Document, 2048) || r.Cursor != "" && !text.IsLine(r.Cursor, 4096) {
			return fault.InvalidInput.New("ref and cursor must be exactly as they were returned")
		}
		return nil
	}, func(client *hub.Client, runID string) (hub.Page, error) {
		page, err := client.ReadKnowledge(ctx, runID, r.Document, r.Cursor)
		page.Title, page.Content = text.Redact(page.Title), text.Redact(page.Content)
		return page, err
	})
}

func inTurn[T any](ctx context.Context, g scope.Group, turnID, ref string, check func(conversation.Scope) error, ask func(*hub.Client, string) (T, error)) (*Answer[T], error) {
	state, turn, err := g.ReadOpen(ctx, turnID)
	if err != nil {
		return nil, err
	}
	member, err := state.Scope.Member(ref)
	if err := cmp.Or(err, check(state.Scope)); err != nil {
		return nil, err
	}
	runID, err := invocation.RunOf(state, turn, member)
	if err != nil {
		return nil, err
	}
	var support hub.KnowledgeSupport
	var negotiation error
	proof, err := g.Prove(ctx, state, scope.ToAct, func() { support, negotiation = g.Client(member).KnowledgeSupport(ctx) })
	if err == nil && negotiation == nil && !support.Supported {
		err = fault.HubUnsupported.New("this Hub cannot search knowledge").Next("Use the knowledge in the turn's context. This does not mean that nothing was found.")
	}
	if err != nil || negotiation != nil {
		return nil, cmp.Or(err, g.Observe(ctx, member.Ref, negotiation))
	}
	stillOpen := func(tx *conversation.Tx) error {
		_, err := tx.OpenTurn(turnID)
		return err
	}
	if err := proof.Admit(ctx, stillOpen); err != nil {
		return nil, err
	}
	answer, err := ask(g.Client(member), runID)
	if err != nil {
		return nil, g.Observe(ctx, member.Ref, err)
	}
	// An answer that outlived its turn or its access is dropped.
	if err := proof.Admit(ctx, stillOpen); err != nil {
		return nil, err
	}
	return &Answer[T]{member.Ref, "reference_only", answer}, nil
}
