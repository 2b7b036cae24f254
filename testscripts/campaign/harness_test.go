package campaign

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"bailinghub/core/sandbox"
	"bailinghub/stores"
	"bailinghub/testscripts/disk"
)

// check names one promise. docs/reliability.md explains each.
type check string

const (
	atMostOnce     check = "at most once"
	executedIsTrue check = "executed is true"
	notSentIsTrue  check = "not sent is true"
	noLostWrite    check = "no forgotten write"
	guardHolds     check = "the guard holds"
	reservedFirst  check = "reserved before sent"
	rightMember    check = "right member"
	provedFirst    check = "proved before sent"
	notAfterBlock  check = "nothing after a block"
	notAfterTurn   check = "nothing in an ended turn"
	textKept       check = "text kept"
	lateIsTold     check = "a late outcome is told"
	loginKept      check = "login kept"
	nameKept       check = "name kept"
	roomMade       check = "room made"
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

// harness is one Hub, one home, and all that is known of what happened in them.
type harness struct {
	core    string
	hub     *sandbox.Hub
	control sandbox.Control
	store   stores.Backend
	// Either disk is the store, or the store is the folder home and the Hub listens on loopback.
	disk *disk.Disk
	home string
	// database, if set, is the URL of a store that stands in for the folder.
	database string
	loopback
	// keys holds each person's first connection key.
	keys map[person]string

	// random decides what a power cut undoes.
	random *rand.Rand
	// operating makes each store operation, death and power cut one step. It guards processes and their runs' faults.
	operating sync.Mutex
	processes map[*process]bool
	// unreadable is a record or folder that no command can read.
	unreadable  string
	hubRestored bool
	// completedRuns holds the runs that had been completed when the Hub was restored.
	completedRuns []string

	mu sync.Mutex
	// waived holds the promises that nobody could keep after what has happened.
	waived     []check
	transcript []string
	violations []violation
	hostLog
	wire
}

// newHarness makes a harness in memory. Its URL is never dialled.
func newHarness(core string) *harness {
	h := &harness{core: core, disk: disk.New(nil), keys: map[person]string{}, random: rand.New(rand.NewPCG(seed, 0)), processes: map[*process]bool{}}
	h.store, h.newestLogin = h.disk, map[person]string{}
	h.hub = must(sandbox.New(sandbox.Options{Core: core, Tools: toolsFile("Acts on a ticket.")}))
	h.control = sandbox.Control{URL: "http://127.0.0.1:8080", HTTP: &http.Client{Transport: h}}
	h.wire = wire{
		owners: map[string]string{}, places: map[string]place{}, grants: map[string]grant{}, final: map[string]bool{}, ended: map[string]bool{}, tickets: map[string]string{},
		unsureTurns: map[string]bool{},
	}
	return h
}

// RoundTrip goes straight into the Hub, unwatched.
func (h *harness) RoundTrip(request *http.Request) (*http.Response, error) {
	return h.serve(request, must(io.ReadAll(request.Body))).Result(), nil
}

func (h *harness) serve(request *http.Request, body []byte) *httptest.ResponseRecorder {
	request = request.WithContext(context.Background())
	request.Body = io.NopCloser(bytes.NewReader(body))
	answer := httptest.NewRecorder()
	h.hub.ServeHTTP(answer, request)
	return answer
}

// must is for the campaign's own set-up, which no fault touches.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (h *harness) note(format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.transcript = append(h.transcript, fmt.Sprintf(format, args...))
}

// require records a violation unless the promise holds.
func (h *harness) require(holds bool, c check, format string, args ...any) {
	if holds {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if detail := fmt.Sprintf(format, args...); !slices.Contains(h.waived, c) {
		h.transcript = append(h.transcript, fmt.Sprintf("VIOLATION of %q: %s", c, detail))
		h.violations = append(h.violations, violation{c, detail})
	}
}

func (h *harness) waive(checks ...check) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waived = append(h.waived, checks...)
}

func (h *harness) logIn(people ...person) {
	for _, p := range people {
		added := h.run(h.add(p))
		h.require(added.exit == 0, soundExit, "%s could not log in", p.account)
		h.keys[p] = added.get("key").Str
	}
}
