package hub

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// classify turns an unexpected status into a fault. Dispatch stays unknown
// unless the answer is one that Core gives only before it dispatches.
func classify(r Response) *fault.Error {
	var body struct {
		Error   string `json:"error"`
		Message string `json:"message"`
	}
	// Anything else may be a proxy's page, which is never shown or believed.
	if json.Unmarshal(r.Body, &body, lenient) != nil || !isErrorCode(body.Error) {
		body.Error, body.Message = "", ""
	}
	failure := byCode(r.Status, body.Error)
	if body.Message != "" {
		failure = failure.Detailed("%s", text.Excerpt(body.Message))
	}
	failure.RetryAfter = retryAfter(r.Header)
	if !refusedBeforeDispatch(r.Status, body.Error, failure.Code) {
		failure = failure.Dispatched(fault.DispatchUnknown)
	}
	return failure
}

func isErrorCode(s string) bool {
	return s != "" && len(s) <= 64 && only(s, lower+upper+digits+"_") && text.Redact(s) == s
}

func byCode(status int, code string) *fault.Error {
	known := func(c *fault.Code) *fault.Error {
		return c.New("%s", strings.TrimSuffix(strings.ToLower(c.Meaning[:1])+c.Meaning[1:], "."))
	}
	temporary := status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status == http.StatusTooEarly
	switch {
	case code == "" && temporary:
		return fault.HubUnavailable.New("the Hub or a proxy answered HTTP %d", status)
	case code == "":
		return fault.HubBadResponse.New("HTTP %d is not an answer that a Hub gives", status)
	case strings.HasPrefix(code, "TASK_") && fault.Named(strings.ToLower(code)) != nil:
		return known(fault.Named(strings.ToLower(code)))
	case code == "hub_paused":
		return known(fault.HubPaused)
	case code == "not_found" || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented:
		return known(fault.HubUnsupported)
	case temporary:
		failure := fault.HubUnavailable.New("the Hub answered HTTP %d, %s", status, code)
		failure.HubCode = code
		return failure
	case status == http.StatusUnauthorized:
		return fault.Unauthorized.New("the Hub does not accept this login")
	case code == "route_not_allowed" || code == "audience_not_allowed" || code == "conversation_audit_authorization_invalid":
		return fault.AccessWithdrawn.New("the Hub withdrew access (%s)", code)
	case code == "arguments_too_large":
		return fault.InputTooLarge.New("the request is larger than this Hub accepts")
	case code == "capability_changed", code == "tool_not_found", code == "invocation_not_found", code == "invocation_conflict":
		return known(fault.Named(code))
	}
	failure := fault.HubRefused.New("the Hub refused the request (%s)", code)
	failure.HubCode = code
	return failure
}

func refusedBeforeDispatch(status int, code string, as *fault.Code) bool {
	switch {
	case code == "":
		return false
	case strings.HasPrefix(code, "TASK_"):
		return strings.EqualFold(as.Name, code) && as != fault.TaskUnavailable && as != fault.TaskRecordInvalid && as != fault.TaskUncertain
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return true
	}
	switch code {
	case "invalid_request", "invalid_route", "arguments_too_large", "tool_not_found", "run_not_found", "route_unavailable",
		"hub_paused", "agent_tools_unavailable", "capability_changed", "invocation_not_found":
		return true
	}
	return false
}

// RefusedWith reports whether the Hub refused with one of its own error codes
// that has no code of ours.
func RefusedWith(err error, code string) bool {
	return err != nil && fault.From(err).HubCode == code
}

func malformed(what string) *fault.Error {
	return fault.HubBadResponse.New("the Hub's answer is not a valid %s", what).Dispatched(fault.DispatchUnknown)
}

// IsPermanent reports a refusal of the request itself, which sending it again
// cannot change.
func IsPermanent(err error) bool {
	return fault.ClassOf(err) == fault.Refused || fault.Is(err, fault.InputTooLarge)
}
