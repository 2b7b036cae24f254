package sandbox_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"bailinghub/core/sandbox"
)

// readAll pages through the best hit for query, and returns its text and the last page.
func (a *agent) readAll(query string) (string, answer) {
	request, text := object{"ref": a.post("~/knowledge/search", object{"query": query}).want(200).get("hints.0.ref"), "max_bytes": 4096}, ""
	for {
		page := a.post("~/knowledge/read", request).want(200)
		if len(page.raw) > 4096 {
			a.Fatalf("a page has %d bytes", len(page.raw))
		}
		text += page.get("content")
		request["cursor"] = page.get("next_cursor")
		if request["cursor"] == "<nil>" {
			return text, page
		}
		page.want(200, "truncated=true", "budget_exhausted=false")
	}
}

func TestKnowledgePaging(t *testing.T) {
	l := newHarness(t, sandbox.Options{})
	text, last := l.login("alice").readAll("returns handbook")
	last.want(200, "truncated=false", "budget_exhausted=false", "total_content_bytes="+strconv.Itoa(len(text)))
	if len(text) <= 32768 || strings.ContainsRune(text, '\uFFFD') {
		t.Errorf("the handbook has %d bytes, or a page split a character", len(text))
	}
	text, last = l.loginTo("warehouse", "stock", "bob").readAll("safety")
	last.want(200, "truncated=true", "budget_exhausted=true")
	if len(text) > 131072 || len(text) < 131069 {
		t.Errorf("the chain gave %d bytes", len(text))
	}
}

func TestKnowledgeReferences(t *testing.T) {
	a, foreign := newHarness(t, sandbox.Options{}).login("alice"), "error=knowledge_reference_invalid"
	a.startTurn(turn("t1")).want(200, "context.knowledge.0.title=Refund policy")
	hinted := a.startTurn(with(turn("t2"), "knowledge_delivery", "on_demand")).want(200, "context.knowledge.#=0")
	blanks := with(turn("t3"), "user_input", repeat(" ", 2100)+"Returns")
	a.post("~/turns", with(blanks, "knowledge_delivery", "on_demand")).want(400, invalid)
	a.post("~/turns", blanks).want(200)
	read := object{"ref": hinted.get("context.knowledge_delivery.hints.0.ref"), "run_id": a.run}
	a.post("~/knowledge/read", read).want(200, "title=Refund policy", "run_id="+a.run)
	a.post("~/knowledge/read", with(read, "run_id", absent{})).want(400, foreign)
	a.post("~/knowledge/read", with(read, "cursor", "made-up")).want(400, foreign)
	a.post("~/knowledge/read", with(read, "max_bytes", 4095)).want(400, invalid)
	a.post("~/knowledge/read?x=1", read).want(400, invalid)
	a.get("~/knowledge/read").want(405, "error=method_not_allowed")

	for mode, refusal := range map[string]int{"unavailable": 503, "disabled": 409} {
		a.set(sandbox.Settings{Knowledge: mode})
		a.post("~/knowledge/search", object{"query": "refund"}).want(200, "status="+mode, "hints.#=0")
		a.get("~/knowledge/capabilities").want(200, "enabled="+strconv.FormatBool(mode != "disabled"))
		a.post("~/knowledge/read", read).want(refusal)
	}
	a.set(sandbox.Settings{Knowledge: "enabled", Tools: json.RawMessage(`{"apps":[{"id":"shop","workspaces":[{"route":"orders","documents":[{"title":"New","content":"Text"}]}]}]}`)})
	a.post("~/knowledge/read", read).want(409, "error=knowledge_changed")
	a.set(sandbox.Settings{AdvanceSeconds: 300})
	a.post("~/knowledge/read", read).want(410, "error=knowledge_reference_expired")
	a.complete(completion()).want(200)
	a.post("~/knowledge/read", read).want(404, "error=run_not_found")
}

const png = "\x89PNG\r\n\x1a\npixels"

func (a *agent) upload(changes ...any) answer {
	metadata := with(object{
		"name": "mug.png", "mime": "image/png", "bytes": len(png), "sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(png))),
		"client_conversation_id": "c1", "client_turn_id": "t1", "run_id": a.run,
	}, changes...)
	header := base64.RawURLEncoding.EncodeToString(must(json.Marshal(metadata)))
	return a.send(http.MethodPost, a.path("~/artifacts/"+hexID(1)), a.access, png, "Content-Type", metadata["mime"].(string), "X-Bailing-Artifact", header)
}

func TestArtifactRules(t *testing.T) {
	checkRules(t, []rule{
		{"without a run", []any{"run_id", absent{}}, 200, "state=ready"},
		{"null run", []any{"run_id", nil}, 400, "error=artifact_invalid_request"},
		{"path in the name", []any{"name", "a/b.png"}, 400, "error=artifact_invalid_request"},
		{"over 6 MiB", []any{"bytes", 6<<20 + 1}, 400, "error=artifact_invalid_request"},
		{"wrong length", []any{"bytes", 99}, 400, "error=artifact_content_mismatch"},
		{"wrong digest", []any{"sha256", hexID(0)}, 400, "error=artifact_content_mismatch"},
		{"wrong type", []any{"mime", "image/jpeg"}, 415, "error=artifact_type_not_allowed"},
		{"another turn", []any{"client_turn_id", "t2"}, 403, "error=artifact_run_turn_mismatch"},
		{"another conversation", []any{"client_conversation_id", "c2"}, 403, "error=artifact_run_mismatch"},
	}, func(l *harness, changes any) answer { return l.shopper().upload(changes.([]any)...) })
}

func TestArtifactRecovery(t *testing.T) {
	a, lookup := newHarness(t, sandbox.Options{}).shopper(), "~/artifacts/"+hexID(1)
	address := a.upload().want(200, "next_action=use_url", "run_id="+a.run).get("url")
	a.upload().want(200, "url="+address)
	a.upload("name", "other.png").want(409, "error=artifact_conflict")
	a.set(sandbox.Settings{Artifacts: new(false)})
	a.upload().want(403, "error=artifact_upload_disabled")
	a.get(lookup).want(200, "url="+address)
	a.login("alice").get(lookup).want(404, "error=artifact_not_found")
	if served := a.send(http.MethodGet, strings.TrimPrefix(address, a.URL), "", nil).want(200).raw; served != png {
		t.Errorf("the URL serves %q", served)
	}
}
