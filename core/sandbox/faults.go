package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Fault makes the Hub misbehave for matching requests. Where several match at the same point of a
// request, the one added first applies.
type Fault struct {
	// Kind is one of:
	//
	//	down, drop-request  the connection is closed and nothing is processed
	//	drop-response       the request is processed, then the connection is closed
	//	status              nothing is processed; the answer is Status with {"error":Code} or Body
	//	deadlock            nothing is processed; the answer is the 500 that Core gives for a database fault
	//	garble              the request is processed; the answer is as for status
	//	repeat              a proxy loses the answer and sends the request again; the second copy is
	//	                    answered as for status if Status, Code or Body is set, and else processed
	//	hold                the request waits for Release, then is processed even if its client has left
	//	hold-response       the request is processed; the answer waits for Release
	//	hold-dispatch       the business system waits for Release; meanwhile the call is in_progress
	//	gather              requests wait until Times of them are waiting at once
	//	rate-limit          the tool's rate limit refuses the call
	//	reconcile           the business system acts, but the Hub never hears its answer
	//	crash               the business system acts, and the Hub dies before it records the answer
	//	business-500        the business system answers 500 and does nothing
	Kind string `json:"kind"`
	// On lists endpoint names, separated by commas. The default is every endpoint for down, invoke and
	// resume for the last four kinds and hold-dispatch, and invoke for the rest.
	On      string `json:"on,omitempty"`
	Account string `json:"account,omitempty"`
	// Times is how many requests are hit. Zero is once, except for down; that, and any negative
	// number, lasts until the faults are cleared.
	Times int `json:"times,omitempty"`
	// Skip lets this many matching requests through first.
	Skip         int    `json:"skip,omitempty"`
	Status       int    `json:"status,omitempty"` // default 503 for status and repeat, 200 for garble
	Code         string `json:"code,omitempty"`
	Body         string `json:"body,omitempty"`
	RetryAfterMS int    `json:"retry_after_ms,omitempty"`
}

// phase is the point in a request at which a fault acts.
type phase int

const (
	beforeProcessing phase = iota
	atRateLimit
	atDispatch
	afterProcessing
)

type fault struct {
	Fault
	phase    phase
	on       []string // empty means every endpoint
	gathered map[*exchange]struct{}
}

func phaseOf(kind string) (phase, error) {
	switch kind {
	case "down", "drop-request", "status", "deadlock", "hold", "gather":
		return beforeProcessing, nil
	case "rate-limit":
		return atRateLimit, nil
	case "reconcile", "crash", "business-500", "hold-dispatch":
		return atDispatch, nil
	case "drop-response", "garble", "repeat", "hold-response":
		return afterProcessing, nil
	}
	return 0, fmt.Errorf("unknown fault %q: choose from down, drop-request, drop-response, reconcile, crash, rate-limit, "+
		"business-500, deadlock, status, garble, repeat, hold, hold-response, hold-dispatch, gather", kind)
}

func (h *Hub) addFault(spec Fault) (Fault, error) {
	at, err := phaseOf(spec.Kind)
	if err != nil {
		return spec, err
	}
	names := slices.Compact(mapped(h.endpoints, func(e endpoint) string { return e.name }))
	switch {
	case at == atRateLimit || at == atDispatch:
		names = []string{"invoke", "resume"}
		spec.On = cmp.Or(spec.On, "invoke,resume")
	case spec.Kind == "down":
		spec.Times = cmp.Or(spec.Times, -1)
	default:
		spec.On = cmp.Or(spec.On, "invoke")
	}
	spec.Times = cmp.Or(spec.Times, 1)
	switch {
	case spec.Skip < 0:
		return spec, errors.New("skip cannot be negative")
	case spec.RetryAfterMS < 0 || spec.RetryAfterMS > 86_400_000:
		return spec, errors.New("retry_after_ms must be between 0 and 86400000")
	case spec.Status != 0 && (spec.Status < 200 || spec.Status > 599):
		return spec, errors.New("status must be between 200 and 599")
	case spec.Kind == "gather" && spec.Times < 0:
		return spec, errors.New("gather needs the number of requests to wait for")
	}
	f := &fault{phase: at, Fault: spec, gathered: map[*exchange]struct{}{}}
	if spec.On != "" {
		f.on = mapped(strings.Split(spec.On, ","), strings.TrimSpace)
	}
	for _, name := range f.on {
		if !slices.Contains(names, name) {
			return spec, fmt.Errorf("%s cannot act on %q: choose from %s", spec.Kind, name, strings.Join(names, ", "))
		}
	}
	h.faults = append(h.faults, f)
	return spec, nil
}

// takeFault returns the fault that hits this request at this point, if any, and counts the hit.
func (h *Hub) takeFault(x *exchange, at phase) *fault {
	for _, f := range h.faults {
		if f.phase != at || f.Account != "" && f.Account != x.account || f.on != nil && !slices.Contains(f.on, x.endpoint.name) {
			continue
		}
		if f.Skip > 0 {
			f.Skip--
			continue
		}
		if f.Kind != "gather" && f.Times > 0 {
			f.Times--
			if f.Times == 0 {
				h.removeFault(f)
			}
		}
		return f
	}
	return nil
}

func (h *Hub) removeFault(f *fault) {
	h.faults = slices.DeleteFunc(h.faults, func(other *fault) bool { return other == f })
}

// interfere applies a fault before or after processing, and says whether it replaces the answer.
func (h *Hub) interfere(x *exchange, at phase) (reply, bool) {
	f := h.takeFault(x, at)
	if f == nil {
		return reply{}, false
	}
	switch f.Kind {
	case "hold", "hold-response":
		return reply{}, !h.hold(x, nil)
	case "gather":
		return reply{}, !h.gather(x, f)
	case "status":
		return f.refusal(), true
	case "deadlock":
		return f.reply(http.StatusInternalServerError, object{"error": internalError(x.endpoint.family)}), true
	case "repeat":
		h.logSecondCopy(x)
		if f.Status != 0 || f.Code != "" || f.Body != "" {
			return f.refusal(), true
		}
		return h.process(x), true
	case "garble":
		return f.reply(http.StatusOK, object{"error": cmp.Or(f.Code, "agent_tool_internal_error")}), true
	}
	return reply{}, true
}

func (f *fault) refusal() reply {
	return f.reply(http.StatusServiceUnavailable, object{"error": cmp.Or(f.Code, "agent_runtime_unavailable")})
}

func (f *fault) reply(defaultStatus int, defaultBody object) reply {
	r := reply{status: cmp.Or(f.Status, defaultStatus), raw: f.Body}
	if f.Body == "" {
		r.value = defaultBody
	}
	if f.RetryAfterMS > 0 {
		r.retryAfter = strconv.Itoa((f.RetryAfterMS + 999) / 1000)
	}
	return r
}

// hold parks a request without the mutex, and says whether it was released rather than given up.
func (h *Hub) hold(x *exchange, giveUp <-chan struct{}) (released bool) {
	x.markSettled()
	wake := make(chan struct{})
	x.wake = wake
	h.held[x] = struct{}{}
	h.notify()
	h.unlocked(func() {
		select {
		case <-wake:
			released = true
		case <-giveUp:
		case <-h.closed:
		}
	})
	delete(h.held, x)
	return released
}

// gather does not count a request whose client has left, or sequential timeouts would pass for parallelism.
func (h *Hub) gather(x *exchange, f *fault) bool {
	if len(f.gathered)+1 < f.Times {
		f.gathered[x] = struct{}{}
		defer delete(f.gathered, x)
		return h.hold(x, x.request.Context().Done())
	}
	h.removeFault(f)
	for other := range f.gathered {
		h.wakeUp(other)
	}
	return true
}

func (h *Hub) wakeUp(x *exchange) {
	if _, held := h.held[x]; held {
		delete(h.held, x)
		close(x.wake)
	}
}

func (x *exchange) markSettled() {
	if x.settled != nil {
		close(x.settled)
		x.settled = nil
	}
}

// release returns once the released requests have been processed, so the next look at the state shows them.
func (h *Hub) release() Count {
	var settled []chan struct{}
	for x := range h.held {
		x.settled = make(chan struct{})
		settled = append(settled, x.settled)
		h.wakeUp(x)
	}
	h.unlocked(func() {
		for _, done := range settled {
			<-done
		}
	})
	return Count{len(settled)}
}

// Await names how many requests must be held and how many approvals pending, at least.
type Await struct {
	Held      int `json:"held"`
	Approvals int `json:"approvals"`
}

func (h *Hub) await(ctx context.Context, want Await) (Await, error) {
	for len(h.held) < want.Held || len(h.pending) < want.Approvals {
		var err error
		changed := h.changed
		h.unlocked(func() {
			select {
			case <-changed:
			case <-ctx.Done():
				err = ctx.Err()
			case <-h.closed:
				err = errors.New("the sandbox has stopped")
			}
		})
		if err != nil {
			return Await{}, err
		}
	}
	return Await{Held: len(h.held), Approvals: len(h.pending)}, nil
}

func (h *Hub) clearFaults() Count {
	cleared := len(h.faults)
	h.faults = nil
	return Count{cleared}
}
