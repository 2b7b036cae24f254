package hub

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Limits of a capability search.
const (
	MaxSearchResults = 12
	MaxQueryUnits    = 2000
)

// Tool is a declaration: what a tool takes, and how it is governed.
type Tool struct {
	Name             string         `json:"name"`
	Description      string         `json:"description"`
	InputSchema      jsontext.Value `json:"input_schema"`
	Scope            string         `json:"scope"`
	Risk             string         `json:"risk"`
	ApprovalRequired bool           `json:"approval_required"`
	ReadOnly         bool           `json:"readonly"`
	Idempotent       bool           `json:"idempotent"`
	// GuidanceAvailable says that UsageGuidance has text for it.
	GuidanceAvailable bool `json:"usage_guidance_available,omitzero"`
}

// UnmarshalJSONFrom refuses a declaration that leaves its governance unsaid, and
// mends a schema that Core cut inside a character.
func (t *Tool) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type fields Tool
	declared := struct {
		Fields           *fields `json:",embed"`
		ApprovalRequired *bool   `json:"approval_required"`
		ReadOnly         *bool   `json:"readonly"`
		Idempotent       *bool   `json:"idempotent"`
	}{Fields: (*fields)(t)}
	if err := json.UnmarshalDecode(decoder, &declared); err != nil {
		return err
	}
	if declared.ApprovalRequired == nil || declared.ReadOnly == nil || declared.Idempotent == nil {
		return malformed("tool declaration")
	}
	t.ApprovalRequired, t.ReadOnly, t.Idempotent = *declared.ApprovalRequired, *declared.ReadOnly, *declared.Idempotent
	return t.InputSchema.Format(lenient)
}

// validTools allows a name twice, since Core passes on an operationId that a document repeats.
func validTools(tools []Tool) bool {
	for _, t := range tools {
		if !IsToolName(t.Name) || t.Risk != "low" && t.Risk != "medium" && t.Risk != "high" ||
			gjson.GetBytes(t.InputSchema, "type").Str != "object" {
			return false
		}
	}
	return true
}

// DuplicateNames returns the names that more than one of tools has.
func DuplicateNames(tools []Tool) (names []string) {
	count := make(map[string]int, len(tools))
	for _, t := range tools {
		if count[t.Name]++; count[t.Name] == 2 {
			names = append(names, t.Name)
		}
	}
	return names
}

// ToolList is some or all of a catalog, as of one revision.
type ToolList struct {
	Schema    string `json:"schema_version"`
	Route     string `json:"route"`
	Revision  string `json:"capability_revision"`
	Tools     []Tool `json:"tools"`
	Discovery struct {
		HasMore bool `json:"has_more"`
	} `json:"discovery"`
}

func (l ToolList) valid() bool { return IsDigest(l.Revision) && validTools(l.Tools) }

// Search ranks the catalog for a query. It never filters.
func (c *Client) Search(ctx context.Context, runID, query string, limit int) (ToolList, error) {
	body := map[string]any{"query": query, "limit": limit}
	if runID != "" {
		body["run_id"] = runID
	}
	list, err := fetch[ToolList](ctx, c, "search result", call{path: c.workspacePath("/capabilities/search"), body: body})
	if err == nil && (list.Schema != "bailing.agent-capability-search.v1" || list.Route != c.Workspace || len(list.Tools) > MaxSearchResults) {
		return ToolList{}, foreign("search result")
	}
	return list, err
}

// maxCatalogBytes has room for some thousands of verbose tools. Core does not page its catalog.
const maxCatalogBytes = 64 << 20

// Catalog reads every authorized tool. The request carries no content.
func (c *Client) Catalog(ctx context.Context) (ToolList, error) {
	list, err := fetch[ToolList](ctx, c, "catalog", call{path: agentAPI + "/tools?route=" + c.Workspace, maxBytes: maxCatalogBytes, timeout: 2 * time.Minute})
	if err == nil && (list.Schema != "bailing.agent-tool-catalog.v1" || list.Route != c.Workspace) {
		return ToolList{}, foreign("catalog")
	}
	return list, err
}
