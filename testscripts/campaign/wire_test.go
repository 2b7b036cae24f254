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

// wire is what was learned from the traffic. world.mu guards it.
type wire struct {
	// owners maps each token to its Session.
	owners map[string]string
	// places maps the ids of runs, invocations and archives to where they belong.
	places map[string]place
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
	proveEndpoint   = "GET session"
	tokenEndpoint   = "POST token"
	startEndpoint   = "POST turns"
	searchEndpoint  = "POST search"
	invokeEndpoint  = "POST tool-invocations"
	resumeEndpoint  = "POST resume"
	uploadEndpoint  = "POST artifacts"
	archiveEndpoint = "POST conversation-audits"
)

func (x *exchange) field(name string) string { return gjson.GetBytes(x.body, name).Str }

func (w *world) newExchange(r *run, request *http.Request, body []byte) *exchange {
	x := &exchange{run: r, request: request, body: body}
	for word := range strings.SplitSeq(request.URL.Path, "/") {
		if len(word) >= 32 {
			x.id = word
		} else {
			x.endpoint = request.Method + " " + word
		}
	}
	w.mu.Lock()
	x.session = w.owners[cmp.Or(x.field("refresh_token"), strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))]
	w.mu.Unlock()
	for _, session := range w.hub.State().Sessions {
		if session.SessionID == x.session {
			x.account = session.Account
		}
	}
	return x
}

// checkSending judges a request as it leaves the client. Under /agent-api,
// every POST carries content or can dispatch.
func (w *world) checkSending(x *exchange) {
	r := x.run
	if r == nil || x.request.Method != http.MethodPost || !strings.HasPrefix(x.request.URL.Path, "/agent-api/") {
		return
	}
	figures.add("requests with content checked as they left", 1)
	at, members := w.locate(x)
	what := fmt.Sprintf("command %d sent %s as %s", r.number, x.endpoint, x.account)
	w.mu.Lock()
	before, proved := r.atProof[at.conversation], !slices.ContainsFunc(members, func(p person) bool { return !r.proved[p.account] })
	proved = proved && r.proved[x.account]
	w.mu.Unlock()

	acts := slices.Contains([]string{startEndpoint, searchEndpoint, invokeEndpoint, resumeEndpoint, uploadEndpoint}, x.endpoint)
	w.require(members == nil || slices.ContainsFunc(members, func(p person) bool { return p.account == x.account }), rightMember, "%s, who is not in the scope", what)
	w.require(!acts || r.as.account == "" || r.as.account == x.account, rightMember, "%s, and was asked to be %s", what, r.as.account)
	w.require(proved, provedFirst, "%s before it had proved every member", what)
	if before == nil || x.endpoint == resumeEndpoint && w.finished(x.id) {
		return
	}
	now := must(before.Read())
	w.require(before.Head.Block == nil || now.Head.Block == nil || now.Head.Rejections != before.Head.Rejections, notAfterBlock, "%s", what)
	// An upload that was recorded may finish later, and so may an operator's resume.
	if acts && x.endpoint != uploadEndpoint && (x.endpoint != resumeEndpoint || r.turn != "") {
		w.require(before.Head.Turn != nil && before.HubTurnID(before.Head.Turn.ID) == at.turn, notAfterTurn, "%s", what)
	}
	if x.endpoint == invokeEndpoint || x.endpoint == resumeEndpoint {
		journalled := must(now.Call(cmp.Or(x.id, x.field("invocation_id"))))
		w.require(journalled != nil && journalled.State == conversation.Unknown, reservedFirst, "%s, and the journal does not say so", what)
	}
}

// locate finds a request's conversation and, if the host made it, its members.
func (w *world) locate(x *exchange) (at place, members []person) {
	w.mu.Lock()
	defer w.mu.Unlock()
	at = cmp.Or(w.places[cmp.Or(x.id, x.field("agent_run_id"), x.field("run_id"))], place{x.field("client_conversation_id"), x.field("client_turn_id")})
	if c := x.run.chat; c != nil && at.conversation == "" {
		at = place{c.HubID(), c.HubTurnID(x.run.turn)}
	}
	if x.endpoint == invokeEndpoint {
		w.places[x.field("invocation_id")] = at
	}
	for _, c := range w.chats {
		if c.HubID() == at.conversation {
			members = c.members
		}
	}
	return at, members
}

// finished reports a call that a resume can only read.
func (w *world) finished(invocation string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.final[invocation] ||
		slices.ContainsFunc(w.hub.State().Approvals, func(a sandbox.Approval) bool { return a.InvocationID == invocation && a.Status == "denied" })
}

// deliver has the Hub process a request, and learns from the answer.
func (w *world) deliver(x *exchange) *httptest.ResponseRecorder {
	answer := w.serve(x.request, x.body)
	if answer.Code >= http.StatusMultipleChoices {
		return answer
	}
	field := func(name string) string { return gjson.GetBytes(answer.Body.Bytes(), name).Str }
	if x.endpoint == "POST authorizations" {
		// The person consents at once, and pastes the address that their browser ends on.
		callback := must(w.control.Consent(context.Background(), field("authorization_url"), sandbox.ConsentOptions{Account: x.run.as.account, NoFollow: true}))
		_, _ = io.WriteString(x.run.keyboard, callback+"\n")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch session := field("session_id"); x.endpoint {
	case tokenEndpoint:
		w.owners[field("access_token")], w.owners[field("refresh_token")] = session, session
		w.grants[session] = grant{field("refresh_token"), x.run}
	case "POST revoke":
		w.ended[x.session] = true
	case invokeEndpoint, resumeEndpoint:
		if field("state") != "awaiting_approval" && !gjson.GetBytes(answer.Body.Bytes(), "auto_retry_allowed").Bool() {
			w.final[field("invocation_id")] = true
		}
	case startEndpoint:
		w.places[field("run_id")] = place{x.field("client_conversation_id"), x.field("client_turn_id")}
	case archiveEndpoint:
		w.places[field("conversation_id")] = place{conversation: x.field("client_conversation_id")}
	}
	return answer
}

// answered notes an answer just before its client gets it.
func (w *world) answered(x *exchange, status int) {
	r := x.run
	if r == nil || x.endpoint != proveEndpoint || status != http.StatusOK {
		return
	}
	var conversations []*conversation.Conversation
	if r.chat != nil {
		conversations = append(conversations, r.chat.Conversation)
	} else {
		for _, listed := range must(conversation.All(w.store)) {
			if c := must(listed.Open()); c != nil {
				conversations = append(conversations, c)
			}
		}
	}
	states := map[string]*conversation.State{}
	for _, c := range conversations {
		states[c.HubID()] = must(c.Read())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// In a sweep, a later proof may be another conversation's.
	if r.proved[x.account] = true; r.atProof == nil || !r.sweeps() {
		r.atProof = states
	}
}

// delay keeps a request whose client has given up, for deliverDelayed.
func (w *world) delay(x *exchange) {
	if x.endpoint == tokenEndpoint {
		// Whenever it arrives, it spends a token whose successor nobody gets.
		w.excuse(x.session)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.delayed = append(w.delayed, x)
}

func (w *world) deliverDelayed() {
	w.mu.Lock()
	delayed := w.delayed
	w.delayed = nil
	w.mu.Unlock()
	for _, x := range delayed {
		w.note("hub: %s of command %d arrives late, and gets %d", x.endpoint, x.run.number, w.serve(x.request, x.body).Code)
		if x.endpoint == "POST revoke" {
			w.excuse(x.session)
		}
	}
}

func (w *world) excuse(session string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended[session] = true
}

// excused reports a Session that was revoked on purpose, or lost in the one way
// that the protocol forces: a fault kept its newest token off the disk.
func (w *world) excused(session string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	newest := w.grants[session]
	if w.ended[session] || newest.refreshToken == "" {
		return true
	}
	return newest.to != nil && newest.to.struck && !slices.ContainsFunc(must(w.store.List("credentials")), func(name string) bool {
		stored, _ := w.store.Read(path.Join("credentials", name), 1<<20)
		return bytes.Contains(stored, []byte(newest.refreshToken))
	})
}

// gone reports a person whose first Session, the one in every scope, is excused.
func (w *world) gone(p person) bool {
	sessions := w.hub.State().Sessions
	first := slices.IndexFunc(sessions, func(s sandbox.Session) bool { return s.Account == p.account })
	return first < 0 || w.excused(sessions[first].SessionID)
}
