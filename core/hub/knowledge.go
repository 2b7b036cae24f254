package hub

import (
	"context"
	"slices"

	"bailinghub/core/fault"
)

// MaxKnowledgeHints is the most hits that a knowledge search returns.
const MaxKnowledgeHints = 3

// KnowledgeSupport says whether a workspace serves knowledge on demand, and
// whether it has any.
type KnowledgeSupport struct {
	Schema    string   `json:"schema_version"`
	Protocol  string   `json:"protocol"`
	Route     string   `json:"route"`
	Supported bool     `json:"supported"`
	Enabled   bool     `json:"enabled"`
	Modes     []string `json:"delivery_modes"`
}

func (k KnowledgeSupport) valid() bool {
	return k.Schema == "bailing.agent-knowledge-capabilities.v1" && k.Protocol == "bailing.agent-knowledge.v1" &&
		k.Supported && slices.Contains(k.Modes, "on_demand")
}

// KnowledgeSupport negotiates. An older Hub gives the zero value.
func (c *Client) KnowledgeSupport(ctx context.Context) (KnowledgeSupport, error) {
	support, err := fetch[KnowledgeSupport](ctx, c, "capability list", call{path: c.workspacePath("/knowledge/capabilities")})
	if err == nil && support.Route != c.Workspace {
		return KnowledgeSupport{}, foreign("workspace")
	}
	return support, unlessUnsupported(err)
}

// knowledgeEcho is what every knowledge answer repeats of its request.
type knowledgeEcho struct {
	Schema string `json:"schema_version"`
	Route  string `json:"route"`
	RunID  string `json:"run_id"`
	Trust  string `json:"trust"`
}

// Hint is a document that a search found. Its ref lasts five minutes.
type Hint struct {
	Ref       string  `json:"ref"`
	Title     string  `json:"title"`
	Summary   string  `json:"summary"`
	Score     float64 `json:"score"`
	ExpiresAt string  `json:"expires_at"`
}

// Hints is the answer to a knowledge search. Status is ok or partial.
type Hints struct {
	Status    string `json:"status"`
	Hints     []Hint `json:"hints"`
	Truncated bool   `json:"truncated"`
}

type hintsAnswer struct {
	knowledgeEcho
	Hints
}

func (a hintsAnswer) valid() bool {
	return a.Schema == "bailing.agent-knowledge-search.v1" && a.Trust == "reference_only" && len(a.Hints.Hints) <= MaxKnowledgeHints &&
		slices.Contains([]string{"ok", "partial", "unavailable", "disabled"}, a.Status)
}

// SearchKnowledge finds documents. The Hub reports a failed retrieval with a
// 200 and no hits; here that is an error, so it can never read as "nothing found".
func (c *Client) SearchKnowledge(ctx context.Context, runID, query string, limit int) (Hints, error) {
	body := map[string]any{"query": query, "limit": limit, "run_id": runID}
	a, err := fetch[hintsAnswer](ctx, c, "knowledge result", call{path: c.workspacePath("/knowledge/search"), body: body})
	switch {
	case err != nil:
		return Hints{}, err
	case a.Route != c.Workspace || a.RunID != runID:
		return Hints{}, foreign("knowledge result")
	case a.Status == "disabled":
		return Hints{}, fault.KnowledgeDisabled.New("this workspace has no knowledge to search")
	case a.Status == "unavailable" || a.Status == "partial" && len(a.Hints.Hints) == 0:
		return Hints{}, fault.KnowledgeUnavailable.New("the knowledge search failed")
	}
	return a.Hints, nil
}

// Page is part of a document. Truncated without a cursor means that the rest
// cannot be read.
type Page struct {
	Ref             string  `json:"ref"`
	Title           string  `json:"title"`
	Content         string  `json:"content"`
	Truncated       bool    `json:"truncated"`
	NextCursor      *string `json:"next_cursor"`
	BudgetExhausted bool    `json:"budget_exhausted"`
}

type pageAnswer struct {
	knowledgeEcho
	Page
}

func (a pageAnswer) valid() bool {
	more := a.NextCursor != nil
	return a.Schema == "bailing.agent-knowledge-read.v1" && a.Trust == "reference_only" &&
		a.Truncated == (more || a.BudgetExhausted) && (!more || !a.BudgetExhausted)
}

// ReadKnowledge reads the page of a document after cursor, "" for the first.
func (c *Client) ReadKnowledge(ctx context.Context, runID, ref, cursor string) (Page, error) {
	body := map[string]any{"ref": ref, "run_id": runID}
	if cursor != "" {
		body["cursor"] = cursor
	}
	a, err := fetch[pageAnswer](ctx, c, "knowledge page", call{path: c.workspacePath("/knowledge/read"), body: body})
	for _, stale := range []string{"knowledge_reference_invalid", "knowledge_reference_expired", "knowledge_changed", "knowledge_scope_changed"} {
		if RefusedWith(err, stale) {
			return Page{}, fault.KnowledgeStale.New("the reference cannot be read any more (%s)", stale)
		}
	}
	if err == nil && (a.Route != c.Workspace || a.RunID != runID || a.Ref != ref) {
		return Page{}, foreign("knowledge page")
	}
	return a.Page, err
}
