package hub

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
)

// lenient accepts a lone surrogate: Core cuts text by UTF-16 units, and half
// an emoji must not hide the result of a write.
var lenient = jsontext.AllowInvalidUTF8(true)

// Tokens supplies one Session's access token.
type Tokens interface {
	// Token is asked before every request.
	Token(ctx context.Context) (string, error)
	// Renew returns a token to use in place of one that the Hub rejected. Unless
	// this call refreshed it, that token may have expired too.
	Renew(ctx context.Context, rejected string) (token string, refreshed bool, err error)
}

// maxRenewals bounds how many tokens one request tries after its first.
const maxRenewals = 5

// Client speaks to one Hub for one app and workspace. Only the login
// endpoints work without Tokens and SessionID.
type Client struct {
	Transport *Transport
	URL       string
	App       string
	Workspace string
	SessionID string
	Tokens    Tokens
}

// call is one request to an endpoint. A body or file makes it a POST.
type call struct {
	path string
	// body is encoded as JSON, to about size bytes if it is large, unless it is
	// a sharedBody. A file takes its place.
	body   any
	size   int
	file   *io.SectionReader
	header http.Header
	// status is the one that means success, 200 by default.
	status    int
	timeout   time.Duration
	anonymous bool
	// spends marks a request whose effect matters even if its answer is lost:
	// a business action or a refresh token. Only then can Dispatch be unknown.
	spends bool
	// replays marks one that may be sent again all the same, as any that spends nothing may.
	replays bool
	// maxBytes is the largest answer, if that is not the usual one.
	maxBytes int
	// answered, if set, learns that some answer arrived, even if a resend then failed.
	answered *bool
}

// sharedBody is encoded once, for all the requests that carry it.
type sharedBody func() ([]byte, error)

func (c call) encode() ([]byte, error) {
	if shared, ok := c.body.(sharedBody); ok {
		return shared()
	}
	return EncodeJSON(c.body, c.size)
}

// answer is a response body that can tell whether it is believable.
type answer interface{ valid() bool }

// fetch makes the call and returns its answer, named what in errors.
func fetch[T answer](ctx context.Context, c *Client, what string, request call) (T, error) {
	var result, nothing T
	body, err := c.sendPastDeadlocks(ctx, request)
	if err == nil && (json.Unmarshal(body, &result, lenient) != nil || !result.valid()) {
		err = malformed(what)
	}
	switch {
	case err == nil:
		return result, nil
	case request.spends:
		return nothing, err
	}
	return nothing, fault.From(err).Dispatched(fault.NotDispatched)
}

func (c *Client) send(ctx context.Context, request call) ([]byte, error) {
	r := Request{Method: http.MethodGet, URL: c.URL + request.path, Header: request.header, File: request.file, Timeout: request.timeout, MaxBytes: request.maxBytes}
	var err error
	if request.body != nil || request.file != nil {
		r.Method = http.MethodPost
	}
	if request.body != nil {
		if r.Body, err = request.encode(); err != nil {
			return nil, fault.InvalidText.New("the request holds text that is not valid Unicode")
		}
	}
	if !request.anonymous {
		if r.Bearer, err = c.Tokens.Token(ctx); err != nil {
			return nil, beforeSending(err)
		}
	}
	body, err := c.expect(ctx, r, request)
	// Core checks the token before routing, so a 401 did nothing.
	// Only the rejection of a token that was just issued speaks against the login.
	for renewals, refreshed := 0, false; fault.Is(err, fault.Unauthorized) && !request.anonymous && !refreshed; renewals++ {
		if renewals == maxRenewals {
			return nil, beforeSending(fault.HubUnavailable.New("other commands kept replacing the login's token"))
		}
		if r.Bearer, refreshed, err = c.Tokens.Renew(ctx, r.Bearer); err != nil {
			return nil, beforeSending(err)
		}
		body, err = c.expect(ctx, r, request)
	}
	return body, err
}

func (c *Client) expect(ctx context.Context, r Request, request call) ([]byte, error) {
	response, err := c.Transport.Exchange(ctx, r)
	if err != nil {
		return nil, err
	}
	if request.answered != nil {
		*request.answered = true
	}
	if response.Status != cmp.Or(request.status, http.StatusOK) {
		return nil, classify(response)
	}
	return response.Body, nil
}

func beforeSending(err error) error { return fault.From(err).Dispatched(fault.NotDispatched) }

// foreign reports a well-formed answer that is about something else.
func foreign(what string) *fault.Error {
	return fault.HubBadResponse.New("the Hub answered with another %s than the one asked for", what)
}

const agentAPI = "/agent-api/v1"

func (c *Client) workspacePath(rest string) string {
	return agentAPI + "/workspaces/" + c.Workspace + rest
}
