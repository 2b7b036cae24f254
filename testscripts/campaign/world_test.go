package campaign

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"bailinghub/core/sandbox"
	"bailinghub/stores"
)

// check names one promise. docs/reliability.md explains each.
type check string

const (
	atMostOnce     check = "at most once"
	executedIsTrue check = "executed is true"
	notSentIsTrue  check = "not sent is true"
	noLostWrite    check = "no forgotten write"
	reservedFirst  check = "reserved before sent"
	rightMember    check = "right member"
	provedFirst    check = "proved before sent"
	notAfterBlock  check = "nothing after a block"
	notAfterTurn   check = "nothing in an ended turn"
	textKept       check = "text kept"
	loginKept      check = "login kept"
	noLeak         check = "no leak"
	soundExit      check = "sound exit"
	repeatFinishes check = "a repeat finishes"
)

type violation struct {
	check  check
	detail string
}

// Every argument and every result holds a marker, so a leak can be searched for.
const (
	argumentMarker = "ARGUMENT-"
	resultMarker   = "RESULT-"
)

// The tools of both systems. The last does not fit into a turn's first window.
const (
	noteTool   = "note"
	refundTool = "refund"
	rareTool   = "seldom"
)

func toolsFile(description string) []byte {
	tool := func(name, risk string) sandbox.ToolSpec {
		return sandbox.ToolSpec{
			Name: name, Risk: risk, Description: description,
			InputSchema: map[string]any{"properties": map[string]any{"ticket": map[string]any{"type": "string"}}, "required": []string{"ticket"}},
			Response:    &sandbox.Response{Body: []byte(`{"receipt":"` + resultMarker + name + `"}`)},
		}
	}
	file := sandbox.ToolsFile{Demo: new(false)}
	for _, p := range []person{alice, carol} {
		file.Apps = append(file.Apps, sandbox.AppSpec{ID: p.app, Workspaces: []sandbox.WorkspaceSpec{{
			Route: p.workspace, ActiveLimit: 2, Tools: []sandbox.ToolSpec{tool(noteTool, "low"), tool(refundTool, "high"), tool(rareTool, "low")},
		}}})
	}
	return must(json.Marshal(file))
}

type person struct{ account, app, workspace string }

var (
	alice = person{"alice", "shop", "orders"}
	bob   = person{"bob", "shop", "orders"}
	carol = person{"carol", "warehouse", "stock"}
)

func (p person) alias() string { return "alias-of-" + p.account }

// shape is who a conversation acts as.
type shape struct {
	name    string
	members []person
}

var shapes = []shape{{"one member", []person{alice}}, {"a pair", []person{alice, bob}}, {"two systems", []person{alice, carol}}}

func (s shape) crossSystem() bool { return slices.Contains(s.members, carol) }

// world is one Hub, one home, and all that is known of what happened in them.
type world struct {
	core    string
	hub     *sandbox.Hub
	control sandbox.Control
	store   stores.Backend
	// home is empty if the store is in memory.
	home string
	// keys holds each person's first connection key.
	keys map[person]string

	mu         sync.Mutex
	transcript []string
	violations []violation
	ledger
	wire
}

// newWorld makes a world in memory. Its URL is never dialled.
func newWorld(core string) *world {
	w := &world{core: core, store: stores.NewMemory(), keys: map[person]string{}}
	w.hub = must(sandbox.New(sandbox.Options{Core: core, Tools: toolsFile("Acts on a ticket.")}))
	w.control = sandbox.Control{URL: "http://127.0.0.1:8080", HTTP: &http.Client{Transport: w}}
	w.wire = wire{owners: map[string]string{}, places: map[string]place{}, grants: map[string]grant{}, final: map[string]bool{}, ended: map[string]bool{}}
	return w
}

// RoundTrip goes straight into the Hub, unwatched.
func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	return w.serve(request, must(io.ReadAll(request.Body))).Result(), nil
}

func (w *world) serve(request *http.Request, body []byte) *httptest.ResponseRecorder {
	request = request.WithContext(context.Background())
	request.Body = io.NopCloser(bytes.NewReader(body))
	answer := httptest.NewRecorder()
	w.hub.ServeHTTP(answer, request)
	return answer
}

// must is for the campaign's own set-up, which no fault touches.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.transcript = append(w.transcript, fmt.Sprintf(format, args...))
}

// require records a violation unless the promise holds.
func (w *world) require(holds bool, c check, format string, args ...any) {
	if holds {
		return
	}
	detail := fmt.Sprintf(format, args...)
	w.note("VIOLATION of %q: %s", c, detail)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.violations = append(w.violations, violation{c, detail})
}

func (w *world) logIn(people ...person) {
	for _, p := range people {
		added := w.run(w.add(p))
		w.require(added.exit == 0, soundExit, "%s could not log in", p.account)
		w.keys[p] = added.get("key").Str
	}
}

// What follows is what the other parties do.

func (w *world) set(what string, settings sandbox.Settings) {
	w.note("hub: %s", what)
	must(w.control.Set(context.Background(), settings))
}

func (w *world) expireTokens() { w.set("access tokens expire", sandbox.Settings{ExpireTokens: true}) }

func (w *world) switchApp(p person, on bool) {
	w.set(fmt.Sprintf("%s enabled=%t", p.app, on), sandbox.Settings{Apps: map[string]bool{p.app: on}})
}

// storeBlock has the Hub reject a member for just long enough for one command
// to notice. Afterwards only the client's own record stops a request.
func (w *world) storeBlock(c *chat, p person) {
	w.switchApp(p, false)
	w.run(c.line("scope", "restore"))
	w.switchApp(p, true)
}

func (w *world) decide(approve bool) {
	w.note("hub: pending approvals approved=%t", approve)
	// With nothing pending there is nothing to decide.
	_, _ = w.control.Decide(context.Background(), "", approve)
}

func (w *world) revoke(p person) {
	w.note("hub: %s is revoked", p.account)
	for _, session := range must(w.control.Revoke(context.Background(), p.account)) {
		w.excuse(session.SessionID)
	}
}

// misbehave arms one of the sandbox's own faults, for the next dispatch.
func (w *world) misbehave(kind string) {
	w.note("hub: the next dispatch meets %s", kind)
	must(w.control.AddFault(context.Background(), sandbox.Fault{Kind: kind}))
}
