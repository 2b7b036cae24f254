package sandbox

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"
)

// exchange is one request to the Hub's API on its way through faults, checks and its handler.
type exchange struct {
	request   *http.Request
	endpoint  endpoint
	route, id string // from the path
	raw       []byte // the body, cut just past the endpoint's cap
	size      int    // how much the client sent
	body      any    // raw decoded; nil if it is not JSON
	malformed bool
	bearer    string
	account   string   // whose request it is, even if its token is dead
	session   *session // set once the bearer is accepted
	logged    *Request // its entry in the request log
	crashed   bool     // the Hub died while it worked on this request

	wake    chan struct{} // closed to end a hold
	settled chan struct{} // closed when a released request has finished or is held again
}

// reply is an answer. Status 0 closes the connection instead.
type reply struct {
	status     int
	value      any
	raw        string
	retryAfter string
}

// ServeHTTP serves the Hub's API, the pages and the control API.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if onSite(r.URL.Path) {
		h.site.ServeHTTP(w, r)
		return
	}
	x := &exchange{request: r, bearer: bearerOf(r)}
	h.resolve(x)
	if err := x.readBody(); err != nil {
		panic(http.ErrAbortHandler)
	}
	answer := h.answer(x)
	if answer.status == 0 {
		panic(http.ErrAbortHandler)
	}
	if x.endpoint.name == "token" {
		w.Header().Set("Pragma", "no-cache")
	}
	if answer.retryAfter != "" {
		w.Header().Set("Retry-After", answer.retryAfter)
	}
	if body, _ := answer.value.(object); body["error"] == "internal_error" && body["request_id"] != nil {
		w.Header().Set("X-Request-Id", stringAt(body, "request_id"))
	}
	if answer.value == nil {
		writeBody(w, answer.status, http.DetectContentType([]byte(answer.raw)), []byte(answer.raw))
		return
	}
	writeJSON(w, answer.status, answer.value)
}

func bearerOf(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") || strings.ContainsAny(token, " \t") {
		return ""
	}
	return token
}

func (x *exchange) readBody() (err error) {
	body := x.request.Body
	if body == nil {
		body = http.NoBody
	}
	if x.raw, err = io.ReadAll(io.LimitReader(body, int64(x.endpoint.bodyCap)+1)); err != nil {
		return err
	}
	// Reading on lets a client that sent too much see the refusal instead of a reset.
	rest, err := io.Copy(io.Discard, io.LimitReader(body, 32*mebibyte))
	x.size = len(x.raw) + int(rest)
	if x.size == 0 {
		x.body = object{}
	} else if x.oversized() || json.Unmarshal(x.raw, &x.body) != nil {
		x.body, x.malformed = nil, true
	}
	return err
}

func (x *exchange) oversized() bool { return x.endpoint.bodyCap > 0 && x.size > x.endpoint.bodyCap }

func (x *exchange) origin() string {
	if x.request.TLS != nil {
		return "https://" + x.request.Host
	}
	return "http://" + x.request.Host
}

func (x *exchange) refuseQuery() error {
	if x.request.URL.RawQuery != "" {
		return invalid("this call takes no query string")
	}
	return nil
}

func (h *Hub) answer(x *exchange) reply {
	x.logged = newLogEntry(x)
	h.mu.Lock()
	defer h.mu.Unlock()
	defer x.markSettled()
	x.account = h.accountOf(x)
	x.logged.Account = x.account
	h.log.add(x.logged)

	if h.options.Latency > 0 {
		h.unlocked(func() {
			select {
			case <-time.After(h.options.Latency):
			case <-h.closed:
			}
		})
	}
	answer, replaced := h.interfere(x, beforeProcessing)
	if !replaced {
		answer = h.process(x)
		if other, replaced := h.interfere(x, afterProcessing); replaced {
			answer = other
		}
	}
	x.logged.Status = answer.status
	return answer
}

// logSecondCopy logs the request once more. The first entry keeps status 0, since nobody got its answer.
func (h *Hub) logSecondCopy(x *exchange) {
	second := *x.logged
	x.logged = &second
	h.log.add(x.logged)
}

// unlocked runs wait without the Hub's mutex, which the caller holds.
func (h *Hub) unlocked(wait func()) {
	h.mu.Unlock()
	defer h.mu.Lock()
	wait()
}

func (h *Hub) process(x *exchange) reply {
	var value any
	err := h.precheck(x)
	if err == nil {
		value, err = x.endpoint.handle(x)
	}
	if x.crashed {
		x.crashed = false
		return reply{}
	}
	if err == nil {
		return reply{status: cmp.Or(x.endpoint.success, http.StatusOK), value: value}
	}
	status, body := errorReply(err)
	if x.endpoint.family == authAPI || x.endpoint.family == archiveAPI && x.malformed {
		delete(body, "message")
	}
	return reply{status: status, value: body}
}

// precheck is what every call under /agent-api passes before its handler.
func (h *Hub) precheck(x *exchange) (err error) {
	e := x.endpoint
	if e.family == clientAPI || e.family == authAPI {
		return nil
	}
	if x.session, err = h.authenticate(x.bearer); err != nil {
		return err
	}
	switch {
	case e.recent && h.oldCore(), e.family == archiveAPI && !h.switches.archive:
		return notFound()
	case e.pausable && h.switches.paused:
		return &refusal{status: http.StatusServiceUnavailable, code: "hub_paused", extra: object{"status": "paused"}}
	case !x.oversized() || e.name == uploadName:
		return nil
	case e.family == archiveAPI:
		return archiveLimit()
	}
	return h.tooLarge("request_body", "observed_bytes", x.size, e.bodyCap)
}

func (h *Hub) tooLarge(scope, sizeField string, size, limit int) error {
	r := &refusal{status: http.StatusRequestEntityTooLarge, code: "arguments_too_large", message: "the request is over its size limit"}
	if !h.oldCore() {
		r.extra = object{"origin": "core", "dispatch": "not_dispatched", "max_bytes": limit, "limit_scope": scope, sizeField: size}
	}
	return r
}
