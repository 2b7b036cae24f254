package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
)

// Response is what the business system answers.
type Response struct {
	When   map[string]any  `json:"when,omitempty"`   // in Responses, the arguments that a call must have
	Status int             `json:"status,omitempty"` // default 200
	Body   json.RawMessage `json:"body,omitempty"`   // a string is sent as its text, any other value as JSON
	Crash  bool            `json:"crash,omitempty"`  // the system does its work, and dies before it answers
}

// businessAnswer is how a call to a business system ended. Without a status it did nothing that is known.
type businessAnswer struct {
	status int
	body   string
	// lost means that the Hub did not hear it.
	lost bool
}

func (a businessAnswer) succeeded() bool {
	return a.status >= http.StatusOK && a.status < http.StatusMultipleChoices
}

func (r *Response) matches(arguments object) bool {
	for name, want := range r.When {
		if !reflect.DeepEqual(arguments[name], want) {
			return false
		}
	}
	return true
}

func (r *Response) answer() businessAnswer {
	var text string
	if json.Unmarshal(r.Body, &text) != nil && len(r.Body) > 0 {
		text = string(encode(r.Body))
	}
	return businessAnswer{status: cmp.Or(r.Status, http.StatusOK), body: text, lost: r.Crash}
}

// callBusiness plays the business system, or waits without the mutex for the user's own.
func (h *Hub) callBusiness(inv *invocation, t *tool) (answer businessAnswer) {
	for _, response := range t.spec.Responses {
		if response.matches(inv.arguments) {
			return response.answer()
		}
	}
	switch spec := t.spec; {
	case spec.Response != nil:
		return spec.Response.answer()
	case spec.Forward != nil:
		inv.locked = true
		h.unlocked(func() { answer = spec.Forward.send(h.closed, inv, t) })
		inv.locked = false
	case spec.behaviour != nil:
		answer.status, answer.body = spec.behaviour(h.bookOf(inv.session.account, inv.route), inv.arguments)
	default:
		answer = businessAnswer{status: http.StatusOK, body: `{"ok":true}`}
	}
	return answer
}
