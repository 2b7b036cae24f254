package sandbox

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	maxHints          = 3
	maxHintBytes      = 4096
	readDefaultBytes  = 16384
	readMaxBytes      = 32768
	readChainMaxBytes = 131072
	referenceLifetime = 300 * time.Second

	knowledgeEnabled     = "enabled"
	knowledgeDisabled    = "disabled"
	knowledgeUnavailable = "unavailable"
)

type document struct {
	Document
	revision               string
	titleWords, proseWords wordSet
}

func newDocument(d Document) *document {
	return &document{Document: d, revision: digest(d), titleWords: words(d.Title), proseWords: words(d.Content)}
}

// reference is a hint's permission to read one document for a while.
type reference struct {
	session             *session
	route, runID, scope string
	document            *document
	expires             time.Time
	cursors             map[string]int // to a byte offset
}

type hit struct {
	*document
	id    int
	score float64
}

func (h *Hub) hasKnowledge(w *workspace) bool {
	return h.switches.knowledge != knowledgeDisabled && len(w.documents) > 0
}

func (h *Hub) knowledgeScope(w *workspace) string {
	return digest("knowledge", w.Route, h.hasKnowledge(w))
}

// retrieve returns the search status and all matching documents, best first.
func (h *Hub) retrieve(w *workspace, query string) (string, []hit) {
	if !h.hasKnowledge(w) {
		return knowledgeDisabled, nil
	}
	if h.switches.knowledge == knowledgeUnavailable {
		return knowledgeUnavailable, nil
	}
	var hits []hit
	asked := words(query)
	for i, d := range w.documents {
		if n := 3*d.titleWords.shared(asked) + asked.shared(d.proseWords); n > 0 {
			hits = append(hits, hit{d, i + 1, float64(100*n/(n+2)) / 100})
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(b.score, a.score) })
	return "ok", hits
}

// addHints fills in a reply's status and hints, within its size limit, and says whether hits were left out.
func (h *Hub) addHints(reply object, w *workspace, s *session, runID, query string, limit int) bool {
	status, hits := h.retrieve(w, query)
	hints := mapped(hits[:min(limit, len(hits))], func(found hit) object {
		ref, expires := newSecret("kref_"), h.now().Add(referenceLifetime)
		h.references[ref] = &reference{s, w.Route, runID, h.knowledgeScope(w), found.document, expires, map[string]int{}}
		return object{
			"ref": ref, "title": cut(found.Title, 100), "summary": cut(found.Content, 200),
			"revision": found.revision, "score": found.score, "expires_at": stamp(expires),
		}
	})
	reply["status"], reply["knowledge_scope_revision"], reply["hints"] = status, h.knowledgeScope(w), hints
	for len(encode(reply)) > maxHintBytes {
		hints = hints[:len(hints)-1]
		reply["hints"] = hints
	}
	return len(hints) < len(hits)
}

// addKnowledge gives a turn's context either text or hints.
func (h *Hub) addKnowledge(context object, w *workspace, r *run, onDemand bool) {
	texts, refs := []object{}, []object{}
	if onDemand {
		delivery := object{"schema_version": schema("agent-knowledge-delivery"), "mode": "on_demand", "protocol": schema("agent-knowledge")}
		h.addHints(delivery, w, r.session, r.RunID, r.UserInput, maxHints)
		context["knowledge_delivery"] = delivery
	} else {
		_, hits := h.retrieve(w, r.UserInput)
		for i, found := range hits[:min(maxHints, len(hits))] {
			ref, title := "knowledge:"+strconv.Itoa(i+1), cut(found.Title, 300)
			texts = append(texts, object{"ref": ref, "title": title, "content": cut(found.Content, 3000)})
			refs = append(refs, object{"ref": ref, "doc_id": found.id, "title": title, "score": found.score})
		}
	}
	context["knowledge"], context["knowledge_refs"] = texts, refs
}

func (h *Hub) knowledgeCapabilities(x *exchange) (any, error) {
	if err := x.refuseQuery(); err != nil {
		return nil, err
	}
	w, err := h.openWorkspace(x.session, x.route, needRuntime)
	if err != nil {
		return nil, err
	}
	return object{
		"schema_version": schema("agent-knowledge-capabilities"), "protocol": schema("agent-knowledge"),
		"supported": true, "route": w.Route, "enabled": h.hasKnowledge(w), "knowledge_scope_revision": h.knowledgeScope(w),
		"delivery_modes": []string{"inline", "on_demand"},
		"limits": object{
			"search_max_results": maxHints, "search_max_bytes": maxHintBytes, "read_default_bytes": readDefaultBytes,
			"read_max_bytes": readMaxBytes, "reference_ttl_seconds": int(referenceLifetime.Seconds()), "read_chain_max_bytes": readChainMaxBytes,
		},
	}, nil
}

// openKnowledge makes the checks that search and read share, and starts their reply.
func (h *Hub) openKnowledge(x *exchange, f fields, replySchema string) (*workspace, object, error) {
	runID := f.optionalUUID("run_id")
	if err := cmp.Or(x.refuseQuery(), f.err()); err != nil {
		return nil, nil, err
	}
	w, err := h.openWorkspace(x.session, x.route, needRuntime)
	if err != nil {
		return nil, nil, err
	}
	if r := h.runs.get(runID); r != nil && !r.open() {
		return nil, nil, runNotFound()
	}
	if _, err := h.runForSearch(x, runID); err != nil {
		return nil, nil, err
	}
	reply := object{"schema_version": schema(replySchema), "route": w.Route, "trust": "reference_only", "truncated": false}
	if runID != "" {
		reply["run_id"] = runID
	}
	return w, reply, nil
}

func (h *Hub) searchKnowledge(x *exchange) (any, error) {
	f := readFields(x.body, "query", "limit", "run_id")
	query, limit := f.text("query", filledText(2000)), f.optionalInteger("limit", 1, maxHints, maxHints)
	w, reply, err := h.openKnowledge(x, f, "agent-knowledge-search")
	if err != nil {
		return nil, err
	}
	reply["truncated"] = h.addHints(reply, w, x.session, stringAt(reply, "run_id"), query, limit)
	return reply, nil
}

func (h *Hub) readKnowledge(x *exchange) (any, error) {
	f := readFields(x.body, "ref", "run_id", "cursor", "max_bytes")
	name, cursor := f.text("ref", filledText(2048)), f.optionalText("cursor", filledText(2048))
	limit := f.optionalInteger("max_bytes", 4096, readMaxBytes, readDefaultBytes)
	w, reply, err := h.openKnowledge(x, f, "agent-knowledge-read")
	if err != nil {
		return nil, err
	}
	ref := h.references[name]
	switch {
	case ref == nil || ref.session != x.session || ref.route != w.Route || ref.runID != stringAt(reply, "run_id") ||
		cursor != "" && ref.cursors[cursor] == 0:
		return nil, refuse(http.StatusBadRequest, "knowledge_reference_invalid", "the reference or cursor was not issued for this session and run")
	case !h.now().Before(ref.expires):
		return nil, refuse(http.StatusGone, "knowledge_reference_expired", "the reference has expired; search again")
	case ref.scope != h.knowledgeScope(w):
		return nil, conflict("knowledge_scope_changed", "the route's knowledge settings have changed; search again")
	case h.switches.knowledge == knowledgeUnavailable:
		return nil, refuse(http.StatusServiceUnavailable, "knowledge_unavailable", "the knowledge service is down")
	case !slices.ContainsFunc(w.documents, func(d *document) bool { return d.revision == ref.document.revision }):
		return nil, conflict("knowledge_changed", "the document has changed; search again")
	}
	reply["ref"] = name
	ref.addPage(reply, ref.cursors[cursor], limit)
	return reply, nil
}

// addPage fills reply with as much text from offset as keeps the whole reply within limit bytes.
func (ref *reference) addPage(reply object, offset, limit int) {
	d, next := ref.document, newSecret("kcur_")
	readable := cutBytes(d.Content, readChainMaxBytes)
	reply["knowledge_scope_revision"], reply["revision"], reply["title"] = ref.scope, d.revision, cut(d.Title, 300)
	reply["total_content_bytes"], reply["read_chain_max_bytes"] = len(d.Content), readChainMaxBytes
	reply["next_cursor"], reply["budget_exhausted"] = next, false
	page := cutBytes(readable[offset:], limit)
	for {
		reply["content"] = page
		excess := len(encode(reply)) - limit
		if excess <= 0 {
			break
		}
		page = cutBytes(page, len(page)-min(excess, len(page)/2))
	}
	end := offset + len(page)
	reply["truncated"] = end < len(d.Content)
	if end < len(readable) {
		ref.cursors[next] = end
	} else {
		reply["next_cursor"], reply["budget_exhausted"] = nil, end < len(d.Content)
	}
}
