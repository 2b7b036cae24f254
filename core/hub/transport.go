// Package hub is the wire: one typed method per endpoint, one transport and
// one classification of failures. It checks each answer before returning it,
// and keeps no state on disk.
package hub

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"bailinghub/core/fault"
)

const (
	defaultTimeout = 30 * time.Second
	// A turn's memory and knowledge can pass the 1 MiB
	// that the official SDK allows.
	maxResponseBytes = 8 << 20
)

// Transport carries every request, from any number of goroutines. The zero
// value is ready to use.
type Transport struct {
	// CAFile names a PEM file of further trusted roots.
	CAFile    string
	UserAgent string
	// Protocols, if set, remembers what handshakes have shown.
	Protocols ProtocolMemo
	// RoundTripper replaces the network, for tests and embedding.
	RoundTripper http.RoundTripper

	mu sync.Mutex
	// pools is by scheme, host and port.
	pools  map[string][]*pool
	closed bool
}

// Close closes every connection, which ends the goroutines that serve them.
// Requests in flight fail, and so do later ones. A RoundTripper is left alone.
func (t *Transport) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pools := range t.pools {
		for _, p := range pools {
			p.close()
		}
	}
	t.pools, t.closed = nil, true
}

type requestLogKey struct{}

// LogRequests gives log, unless it is nil, one line for each request under the returned context.
func LogRequests(ctx context.Context, log func(line string)) context.Context {
	return context.WithValue(ctx, requestLogKey{}, log)
}

// Request is one exchange, before any meaning is given to its answer.
type Request struct {
	Method string
	URL    string
	Bearer string
	Header http.Header
	Body   []byte
	// File is sent in place of Body, from its start, and is never held in memory.
	File    *io.SectionReader
	Timeout time.Duration
	// MaxBytes bounds the answer, at 8 MiB by default.
	MaxBytes int
}

// Response is a whole answer, of any status.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Exchange sends r. It follows no redirect, and repeats a POST only if the server
// promised not to have read it. An error says through its Dispatch whether the
// request can have arrived.
func (t *Transport) Exchange(ctx context.Context, r Request) (Response, error) {
	limited, cancel := context.WithTimeout(ctx, cmp.Or(r.Timeout, defaultTimeout))
	defer cancel()
	for resends := 0; ; resends++ {
		req, err := t.newRequest(limited, r)
		if err != nil {
			return Response{}, fault.InvalidInput.New("the Hub URL cannot be used")
		}
		started := time.Now()
		response, connected, err := t.roundTrip(req, cmp.Or(r.MaxBytes, maxResponseBytes))
		if log, _ := ctx.Value(requestLogKey{}).(func(string)); log != nil {
			log(fmt.Sprintf("%s %s %03d %s", r.Method, req.URL.Path, response.Status, time.Since(started).Round(10*time.Microsecond)))
		}
		switch {
		case err == nil:
			return response, nil
		case refusedUnread(err) && resends < maxUnreadResends:
		case connected:
			return Response{}, t.networkFailure(ctx, req.URL, err).Dispatched(fault.DispatchUnknown)
		default:
			return Response{}, t.networkFailure(ctx, req.URL, err)
		}
	}
}

func (t *Transport) newRequest(ctx context.Context, r Request) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	if r.File != nil {
		req.Body, req.ContentLength = io.NopCloser(io.NewSectionReader(r.File, 0, r.File.Size())), r.File.Size()
	}
	// Without GetBody, net/http cannot send a body twice.
	req.GetBody = nil
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", t.UserAgent)
	if r.Body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.Bearer != "" {
		req.Header.Set("Authorization", "Bearer "+r.Bearer)
	}
	maps.Copy(req.Header, r.Header)
	return req, nil
}

func (t *Transport) roundTrip(req *http.Request, maxBytes int) (response Response, connected bool, err error) {
	if err := req.Context().Err(); err != nil {
		return response, false, err
	}
	var gotConn atomic.Bool
	var p *pool
	next, doneConnecting := t.RoundTripper, func() {}
	if next != nil {
		gotConn.Store(true)
	} else {
		if p, err = t.poolFor(req.Context(), req.URL); err != nil {
			return response, false, err
		}
		defer func() { t.leave(p, req.URL, err) }()
		next, doneConnecting = p.http, p.awaitSharedConnection(req.Context())
		defer doneConnecting()
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		gotConn.Store(true)
		doneConnecting()
	}}
	answer, err := next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	if err != nil {
		return response, gotConn.Load(), err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, int64(maxBytes)+1))
	if p != nil {
		p.noteProtocol(t.Protocols, answer)
	}
	if len(body) > maxBytes {
		err = fault.HubBadResponse.New("the Hub's answer is larger than %d MiB", maxBytes>>20)
	}
	return Response{answer.StatusCode, answer.Header, body}, true, err
}

func (t *Transport) networkFailure(ctx context.Context, u *url.URL, err error) *fault.Error {
	if ctx.Err() != nil {
		return fault.Ended(ctx)
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	failure := fault.HubUnreachable.New("the Hub did not answer")
	if isUntrusted(err) {
		failure = fault.HubUntrusted.New("the Hub's TLS certificate is not trusted%s", skippedIn(t.CAFile))
	}
	return failure.Detailed("%s: %s", u.Host, strings.TrimPrefix(err.Error(), "net/http: "))
}
