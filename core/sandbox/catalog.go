package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// declaration is a tool as the Hub shows it.
type declaration struct {
	Name                 string `json:"name"`
	Description          string `json:"description"`
	InputSchema          object `json:"input_schema"`
	Scope                string `json:"scope"`
	Risk                 string `json:"risk"`
	ApprovalRequired     bool   `json:"approval_required"`
	Readonly             bool   `json:"readonly"`
	Idempotent           bool   `json:"idempotent"`
	DescriptionTruncated bool   `json:"description_truncated,omitempty"`
	GuidanceAvailable    bool   `json:"usage_guidance_available,omitempty"`
}

type tool struct {
	declaration
	wire                              json.RawMessage
	contract                          string // changes with the schema or governance, not with the wording
	spec                              *ToolSpec
	nameWords, scopeWords, proseWords wordSet
}

// catalog is the tools that one account may use on one route.
type catalog struct {
	table[string, *tool]
	digest string
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func (h *Hub) newTool(w *workspace, spec *ToolSpec) *tool {
	spec.Forward = cmp.Or(spec.Forward, w.Forward)
	t := &tool{spec: spec}
	published, _ := publishSchema(spec.InputSchema)
	t.declaration = declaration{
		Name:             spec.Name,
		Description:      cut(cmp.Or(spec.Description, spec.Name), 1200),
		InputSchema:      published,
		Scope:            cmp.Or(spec.Scope, w.Route+".use"),
		Risk:             cmp.Or(spec.Risk, "low"),
		ApprovalRequired: isTrue(spec.ApprovalRequired) || spec.Risk == "high",
		Readonly:         isTrue(spec.Readonly),
		Idempotent:       isTrue(cmp.Or(spec.Idempotent, spec.Readonly)),
	}
	if !h.oldCore() {
		t.DescriptionTruncated, t.GuidanceAvailable = len(t.Description) < len(spec.Description), t.spec.UsageGuidance != ""
	}
	t.wire = encode(t.declaration)
	t.contract = digest(t.InputSchema, t.Scope, t.Risk, t.ApprovalRequired, t.Readonly, t.Idempotent)
	t.nameWords, t.scopeWords, t.proseWords = words(t.Name), words(t.Scope), words(t.Description)
	return t
}

func (h *Hub) catalogOf(w *workspace, s *session) *catalog {
	if h.switches.workspaces[w.Route] == modeToolsOff {
		return &catalog{}
	}
	account := s.account
	if !w.singled[account] {
		account = ""
	}
	if c := w.catalogs[account]; c != nil {
		return c
	}
	var specs table[string, *ToolSpec]
	for _, spec := range w.Tools {
		if len(spec.Accounts) > 0 && !slices.Contains(spec.Accounts, account) {
			continue
		}
		if earlier := specs.get(spec.Name); earlier != nil && !spec.Duplicate {
			earlier.overlay(spec)
		} else {
			specs.add(spec.Name, &spec)
		}
	}
	c := &catalog{}
	for _, spec := range specs.all {
		if !spec.Remove {
			c.add(spec.Name, h.newTool(w, spec))
		}
	}
	c.digest = digest(w.Route, declarations(c.all))
	w.catalogs[account] = c
	return c
}

func (h *Hub) revisionOf(c *catalog) string { return digest(c.digest, h.switches.revisionBumps) }

func declarations(tools []*tool) []json.RawMessage {
	return mapped(tools, func(t *tool) json.RawMessage { return t.wire })
}

// rank orders and never filters. Ties keep the order of declaration.
func (c *catalog) rank(query string, limit int) []json.RawMessage {
	asked, scores := words(query), make(map[*tool]int, len(c.all))
	for _, t := range c.all {
		scores[t] = 100*t.nameWords.shared(asked) + 10*t.scopeWords.shared(asked) + t.proseWords.shared(asked)
	}
	if named := c.get(trim(query)); named != nil {
		scores[named] += 1_000_000
	}
	ranked := slices.Clone(c.all)
	slices.SortStableFunc(ranked, func(a, b *tool) int { return scores[b] - scores[a] })
	return declarations(ranked[:min(limit, len(ranked))])
}

func capabilityChanged() error {
	return conflict("capability_changed", "the authorized tools have changed; search again")
}

// lookup finds a tool for a caller who knows the catalog at this revision.
func (h *Hub) lookup(c *catalog, revision, name string) (*tool, error) {
	if revision != h.revisionOf(c) {
		return nil, capabilityChanged()
	}
	if c.get(name) == nil {
		return nil, refuse(http.StatusNotFound, "tool_not_found", "no authorized tool has this name")
	}
	return c.get(name), nil
}

func (h *Hub) searchTools(x *exchange) (any, error) {
	f := readFields(x.body, "query", "limit", "run_id")
	query, limit, runID := trim(f.optionalText("query", textUpTo(2000))), f.optionalInteger("limit", 1, maxActiveTools, 0), f.optionalUUID("run_id")
	f.require(query != "" || runID != "", "a blank query needs run_id")
	if f.failed() {
		return nil, f.err()
	}
	w, err := h.openWorkspace(x.session, x.route, needRuntime|needTools)
	if err != nil {
		return nil, err
	}
	r, err := h.runForSearch(x, runID)
	if err != nil {
		return nil, err
	}
	if query == "" {
		query = r.UserInput
	}
	c, limit := h.catalogOf(w, x.session), cmp.Or(limit, w.ActiveLimit)
	tools := c.rank(query, limit)
	answer := object{
		"schema_version": schema("agent-capability-search"), "route": w.Route,
		"capability_revision": h.revisionOf(c), "query": query, "tools": tools,
	}
	if more := len(c.all) > len(tools); !h.oldCore() {
		answer["discovery"] = object{
			"mode": "ranked_candidates", "scope": "current_authorization", "returned_count": len(tools),
			"authorized_total": len(c.all), "matched_total": nil, "matched_total_exact": false, "limit": limit,
			"truncated": more, "has_more": more, "truncation_scope": "authorized_catalog", "pagination": "unsupported",
		}
	}
	return answer, nil
}

func (h *Hub) listTools(x *exchange) (any, error) {
	w, err := h.openWorkspace(x.session, x.request.URL.Query().Get("route"), needTools)
	if err != nil {
		return nil, err
	}
	c := h.catalogOf(w, x.session)
	sorted := slices.SortedFunc(slices.Values(c.all), func(a, b *tool) int { return strings.Compare(a.Name, b.Name) })
	return object{
		"schema_version": schema("agent-tool-catalog"), "route": w.Route,
		"capability_revision": h.revisionOf(c), "tools": declarations(sorted),
	}, nil
}

// exactQuery returns the values of two parameters if the query has each once and no others.
func (x *exchange) exactQuery(first, second string) (string, string, bool) {
	query := x.request.URL.Query()
	return query.Get(first), query.Get(second), len(query) == 2 && len(query[first]) == 1 && len(query[second]) == 1
}

func (h *Hub) describeTool(x *exchange) (any, error) {
	const maxChars, maxBytes = 32768, 65536
	route, revision, ok := x.exactQuery("route", "capability_revision")
	if !ok || !isHex64(revision) {
		return nil, invalid("the query must be exactly route and capability_revision")
	}
	w, err := h.openWorkspace(x.session, route, needTools)
	if err != nil {
		return nil, err
	}
	t, err := h.lookup(h.catalogOf(w, x.session), revision, x.id)
	if err != nil {
		return nil, err
	}
	chars := []rune(t.spec.UsageGuidance)
	text := cutBytes(string(chars[:min(len(chars), maxChars)]), maxBytes)
	return object{
		"schema_version": schema("agent-tool-detail"), "route": route, "capability_revision": revision, "tool": t.wire,
		"usage_guidance": object{
			"text": text, "truncated": len(text) < len(t.spec.UsageGuidance),
			"source_chars": len(chars), "max_chars": maxChars, "source_bytes": len(t.spec.UsageGuidance), "max_bytes": maxBytes,
		},
	}, nil
}
