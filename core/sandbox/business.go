package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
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
		for name := range response.When {
			if properties, _ := t.spec.InputSchema["properties"].(object); properties[name] == nil && inv.arguments[name] == nil {
				h.options.Warn(fmt.Sprintf("a response of %s is for the argument %q, which that tool does not declare", t.Name, name))
			}
		}
		if response.matches(inv.arguments) {
			return response.answer()
		}
	}
	switch spec := t.spec; {
	case spec.Response != nil:
		return spec.Response.answer()
	case spec.Forward != nil:
		answer = h.forward(inv, t)
	case spec.behaviour != nil:
		answer.status, answer.body = spec.behaviour(h.bookOf(inv.session.account, inv.route), inv.arguments)
	default:
		answer = businessAnswer{status: http.StatusOK, body: `{"ok":true}`}
	}
	return answer
}

func (h *Hub) forward(inv *invocation, t *tool) (answer businessAnswer) {
	for _, placeholder := range t.spec.Forward.unfilled(inv.arguments) {
		h.options.Warn(fmt.Sprintf("this call of %s has no argument for %s in its forward URL", t.Name, placeholder))
	}
	var err error
	inv.locked = true
	h.unlocked(func() { answer, err = t.spec.Forward.send(h.closed, inv, t) })
	inv.locked = false
	if err != nil {
		h.options.Warn(fmt.Sprintf("your server gave %s no answer: %v", t.Name, err))
	}
	return answer
}
