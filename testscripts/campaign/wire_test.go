package campaign

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"bailinghub/core/conversation"
	"bailinghub/core/sandbox"
)

// wire is what was learned from the traffic. harness.mu guards it.
type wire struct {
	// owners maps each token to its Session.
	owners map[string]string
	// places maps the ids of runs, invocations and archives to where they belong.
	places map[string]place
	// tickets maps each invocation to the ticket that it was sent with.
	tickets map[string]string
	// turns lists the ids of the turns whose start has been sent, in order.
	turns []string
	// unsureTurns holds the turns in which a command met a fault, so that a start may be lost.
	unsureTurns map[string]bool
	// grants holds each Session's newest refresh token.
	grants map[string]grant
	// final holds the invocations for which the Hub has given a final result.
	final map[string]bool
	// ended holds the Sessions that may rightly be unusable.
	ended   map[string]bool
	delayed []*exchange
}

// place is a conversation and a turn, by their ids on the Hub.
type place struct{ conversation, turn string }

type grant struct {
	refreshToken string
	to           *run
}

// proofs is what a run has heard of its members.
type proofs struct {
	proved map[string]bool
	// atProof is the stored conversations, by their ids on the Hub, as they were
	// when the run's proof arrived. Whatever the run admits, it admits later.
	atProof map[string]*conversation.State
	// turnsAtProof is the turns that had been started by then.
	turnsAtProof []string
}

// exchange is one request. Its run is nil if the sender is not known.
type exchange struct {
	run     *run
	request *http.Request
	body    []byte
	// endpoint is the method and the last word of the path, and id an id in the path.
	endpoint, id     string
	session, account string
}

const (
	proveEndpoint     = "GET session"
	tokenEndpoint     = "POST token"
	startEndpoint     = "POST turns"
	searchEndpoint    = "POST search"
	invokeEndpoint    = "POST tool-invocations"
	resumeEndpoint    = "POST resume"
	uploadEndpoint    = "POST artifacts"
	authorizeEndpoint = "POST authorizations"
	archiveEndpoint   = "POST conversation-audits"
)

func (x *exchange) field(name string) string { return gjson.GetBytes(x.body, name).Str }

func (h *harness) newExchange(r *run, request *http.Request, body []byte) *exchange {
	x := &exchange{run: r, request: request, body: body}
	for word := range strings.SplitSeq(request.URL.Path, "/") {
		if len(word) >= 32 {
			x.id = word
		} else {
			x.endpoint = request.Method + " " + word
		}
	}
	h.mu.Lock()
	x.session = h.owners[cmp.Or(x.field("refresh_token"), strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))]
	h.mu.Unlock()
	for _, session := range h.hub.State().Sessions {
		if session.SessionID == x.session {
			x.account = session.Account
		}
	}
	return x
}

// checkSending judges a request as it leaves the client. Under /agent-api,
// every POST carries content or can dispatch.
func (h *harness) checkSending(x *exchange) {
	r := x.run
	if r == nil || x.request.Method != http.MethodPost || !strings.HasPrefix(x.request.URL.Path, "/agent-api/") {
		return
	}
	figures.add("requests with content checked as they left", 1)
	at, members := h.locate(x)
	what := fmt.Sprintf("command %d sent %s as %s", r.number, x.endpoint, x.account)
	h.mu.Lock()
	before, proved := r.atProof[at.conversation], !slices.ContainsFunc(members, func(p person) bool { return !r.proved[p.account] })
	proved = proved && r.proved[x.account]
	// `call` and an MCP server open their own turns, and may do so after the proof.
	openedSince := r.chat == nil && !slices.Contains(r.turnsAtProof, at.turn)
	// A start whose answer was lost may be repeated later, to learn its run.
	learnsRun := x.endpoint == startEndpoint && (h.unsureTurns[at.turn] || members == nil)
	if x.endpoint == startEndpoint {
		h.turns = append(h.turns, at.turn)
	}
	h.mu.Unlock()

	acts := slices.Contains([]string{startEndpoint, searchEndpoint, invokeEndpoint, resumeEndpoint, uploadEndpoint}, x.endpoint)
	h.require(members == nil || slices.ContainsFunc(members, func(p person) bool { return p.account == x.account }), rightMember, "%s, who is not in the scope", what)
	h.require(!acts || r.as.account == "" || r.as.account == x.account, rightMember, "%s, and was asked to be %s", what, r.as.account)
	h.require(proved, provedFirst, "%s before it had proved every member", what)
	h.require(x.endpoint != invokeEndpoint || !r.mustBeRefused, guardHolds, "%s, though an equal write was open or had just been applied", what)
	if x.endpoint == resumeEndpoint && h.finished(x.id) {
		return
	}
	if x.endpoint == invokeEndpoint || x.endpoint == resumeEndpoint {
		h.require(slices.Contains(h.listed("unknown"), cmp.Or(x.id, x.field("invocation_id"))), reservedFirst, "%s, and `invocation list` does not call it unknown", what)
	}
	if before == nil {
		return
	}
	now, err := before.Read(context.Background())
	if err != nil {
		return
	}
	h.require(before.Head.Block == nil || now.Head.Block == nil || now.Head.Rejections != before.Head.Rejections, notAfterBlock, "%s", what)
	// An upload that was recorded may finish later, and so may an operator's resume.
	if acts && !openedSince && !learnsRun && x.endpoint != uploadEndpoint && (x.endpoint != resumeEndpoint || r.turn != "") {
		h.require(before.Head.Turn != nil && before.HubTurnID(before.Head.Turn.ID) == at.turn, notAfterTurn, "%s", what)
	}
}

// doubtStarts notes that this run may not learn of a run that it starts on the Hub.
func (h *harness) doubtStarts(r *run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.chat != nil {
		h.unsureTurns[r.chat.HubTurnID(r.turn)] = true
	}
}

// listed returns the ids of the invocations that the home has in a state.
func (h *harness) listed(state string) (ids []string) {
	for _, id := range h.look("invocation", "list", "--all", "--state", state).Get("invocations.#.invocation_id").Array() {
		ids = append(ids, id.Str)
	}
	return ids
}

// locate finds a request's conversation and, if the host made it, its members.
func (h *harness) locate(x *exchange) (at place, members []person) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at = cmp.Or(h.places[cmp.Or(x.id, x.field("agent_run_id"), x.field("run_id"))], place{x.field("client_conversation_id"), x.field("client_turn_id")})
	if c := x.run.chat; c != nil && at.conversation == "" {
		at = place{c.HubID(), c.HubTurnID(x.run.turn)}
	}
	if x.endpoint == invokeEndpoint {
		h.places[x.field("invocation_id")], h.tickets[x.field("invocation_id")] = at, x.field("arguments.ticket")
	}
	for _, c := range h.chats {
		if c.HubID() == at.conversation {
			members = c.members
		}
	}
	return at, members
}

// finished reports a call that a resume can only read.
func (h *harness) finished(invocation string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.final[invocation] ||
		slices.ContainsFunc(h.hub.State().Approvals, func(a sandbox.Approval) bool { return a.InvocationID == invocation && a.Status == "denied" })
}

// deliver has the Hub process a request, and learns from the answer.
func (h *harness) deliver(x *exchange) *httptest.ResponseRecorder {
	answer := h.serve(x.request, x.body)
	if answer.Code >= http.StatusMultipleChoices {
		return answer
	}
	field := func(name string) string { return gjson.GetBytes(answer.Body.Bytes(), name).Str }
	if x.endpoint == authorizeEndpoint {
		// The person consents at once, and pastes the address that their browser ends on.
		callback := must(h.control.Consent(context.Background(), field("authorization_url"), sandbox.ConsentOptions{Account: x.run.as.account, NoFollow: true}))
		_, _ = io.WriteString(x.run.keyboard, callback+"\n")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch session := field("session_id"); x.endpoint {
	case tokenEndpoint:
		h.owners[field("access_token")], h.owners[field("refresh_token")] = session, session
		h.grants[session] = grant{field("refresh_token"), x.run}
	case "POST revoke":
		h.ended[x.session] = true
	case invokeEndpoint, resumeEndpoint:
		if field("state") != "awaiting_approval" && !gjson.GetBytes(answer.Body.Bytes(), "auto_retry_allowed").Bool() {
			h.final[field("invocation_id")] = true
		}
	case startEndpoint:
		h.places[field("run_id")] = place{x.field("client_conversation_id"), x.field("client_turn_id")}
	case archiveEndpoint:
		h.places[field("conversation_id")] = place{conversation: x.field("client_conversation_id")}
	}
	return answer
}

// answered notes an answer just before its client gets it.
func (h *harness) answered(x *exchange, status int) {
	r := x.run
	if r == nil || x.endpoint != proveEndpoint || status != http.StatusOK {
		return
	}
	var conversations []*conversation.Conversation
	if r.chat != nil {
		conversations = append(conversations, r.chat.Conversation)
	} else {
		for _, listed := range must(conversation.All(context.Background(), h.store)) {
			if c, _ := listed.Open(context.Background()); c != nil {
				conversations = append(conversations, c)
			}
		}
	}
	states := map[string]*conversation.State{}
	for _, c := range conversations {
		// The commands' exit codes show damage that the test has not done itself.
		if state, err := c.Read(context.Background()); err == nil {
			states[c.HubID()] = state
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// In a sweep, a later proof may be another conversation's.
	if r.proved[x.account] = true; r.atProof == nil || !r.sweeps() {
		r.atProof, r.turnsAtProof = states, h.turns
	}
}

// delay keeps a request whose client has given up, for deliverDelayed.
func (h *harness) delay(x *exchange) {
	if x.endpoint == tokenEndpoint {
		// Whenever it arrives, it spends a token whose successor nobody gets.
		h.excuse(x.session)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.delayed = append(h.delayed, x)
}

func (h *harness) deliverDelayed() {
	h.mu.Lock()
	delayed := h.delayed
	h.delayed = nil
	h.mu.Unlock()
	for _, x := range delayed {
		h.note("hub: %s of command %d arrives late, and gets %d", x.endpoint, x.run.number, h.serve(x.request, x.body).Code)
		if x.endpoint == "POST revoke" {
			h.excuse(x.session)
		}
	}
}

func (h *harness) refreshedBy(r *run, session string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.grants[session].to == r
}

func (h *harness) excuse(session string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ended[session] = true
}

// excused reports a Session that was revoked on purpose, or lost in the one way
// that the protocol forces: a fault kept its newest token off the disk.
func (h *harness) excused(session string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	newest := h.grants[session]
	if h.ended[session] || newest.refreshToken == "" {
		return true
	}
	// The client can see to it beforehand that the disk has room.
	return newest.to != nil && newest.to.struck && newest.to.fault.mishap != nearlyFull && newest.to.fault.mishap != diskFull && !slices.ContainsFunc(must(h.store.List(context.Background(), "credentials")), func(name string) bool {
		stored, _ := h.store.Read(context.Background(), path.Join("credentials", name), 1<<20)
		return bytes.Contains(stored, []byte(newest.refreshToken))
	})
}

// gone reports a person whose first Session, the one in every scope, is excused.
func (h *harness) gone(p person) bool {
	sessions := h.hub.State().Sessions
	first := slices.IndexFunc(sessions, func(s sandbox.Session) bool { return s.Account == p.account })
	return first < 0 || h.excused(sessions[first].SessionID)
}
