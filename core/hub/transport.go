// Package hub is the wire: one typed method per endpoint, one transport and
// one classification of failures. It checks each answer before returning it,
// and keeps no state on disk.
package hub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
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
	// A turn's memory and knowledge, or a whole catalog, can pass the 1 MiB
	// that the official SDK allows.
	maxResponseBytes = 8 << 20
)

// Transport carries every request. The zero value is ready to use.
type Transport struct {
	// CAFile names a PEM file of further trusted roots.
	CAFile    string
	UserAgent string
	// Debug, if set, gets one line per request.
	Debug func(line string)
	// RoundTripper replaces the network, for tests and embedding.
	RoundTripper http.RoundTripper

	mu      sync.Mutex
	origins map[string]*origin
}

// origin is the connection pool of one scheme, host and port.
type origin struct {
	pool *http.Transport
	// scout lets one request negotiate TLS while the rest wait. With HTTP/2
	// they then share its connection instead of each making a handshake.
	scout   sync.Once
	scouted chan struct{}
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
}

// Response is a whole answer, of any status.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Exchange sends r. It follows no redirect and never repeats a POST. An error
// says through its Dispatch whether the request can have left this machine.
func (t *Transport) Exchange(ctx context.Context, r Request) (Response, error) {
	limited, cancel := context.WithTimeout(ctx, cmp.Or(r.Timeout, defaultTimeout))
	defer cancel()
	req, err := http.NewRequestWithContext(limited, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return Response{}, fault.InvalidInput.New("the Hub URL cannot be used")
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

	started := time.Now()
	response, connected, err := t.roundTrip(req)
	if t.Debug != nil {
		t.Debug(fmt.Sprintf("%s %s %03d %s", r.Method, req.URL.Path, response.Status, time.Since(started).Round(10*time.Microsecond)))
	}
	if err == nil {
		return response, nil
	}
	failure := networkFailure(ctx, req.URL, err)
	if connected {
		failure = failure.Dispatched(fault.DispatchUnknown)
	}
	return Response{}, failure
}

func (t *Transport) roundTrip(req *http.Request) (response Response, connected bool, err error) {
	if err := req.Context().Err(); err != nil {
		return response, false, err
	}
	var gotConn atomic.Bool
	next, release := t.RoundTripper, func() {}
	if next != nil {
		gotConn.Store(true)
	} else {
		o, err := t.origin(req.URL)
		if err != nil {
			return response, false, err
		}
		next, release = o.pool, o.takeTurn(req)
		defer release()
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		gotConn.Store(true)
		release()
	}}
	answer, err := next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	if err != nil {
		return response, gotConn.Load(), err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxResponseBytes+1))
	if len(body) > maxResponseBytes {
		err = fault.HubBadResponse.New("the Hub's answer is larger than %d MiB", maxResponseBytes>>20)
	}
	return Response{answer.StatusCode, answer.Header, body}, true, err
}

func (o *origin) takeTurn(req *http.Request) (release func()) {
	if req.URL.Scheme != "https" {
		return func() {}
	}
	o.scout.Do(func() { release = sync.OnceFunc(func() { close(o.scouted) }) })
	if release != nil {
		return release
	}
	select {
	case <-o.scouted:
	case <-req.Context().Done():
	}
	return func() {}
}

func (t *Transport) origin(u *url.URL) (*origin, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := u.Scheme + "://" + u.Host
	if known := t.origins[key]; known != nil {
		return known, nil
	}
	pool := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSHandshakeTimeout: 15 * time.Second,
		ForceAttemptHTTP2:   true,
		// A long-lived process must notice when its one connection has gone silent.
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 10 * time.Second},
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
	var proxy *url.URL
	var err error
	if !isLoopback(u.Hostname()) {
		if proxy, err = http.ProxyFromEnvironment(&http.Request{URL: u}); err != nil {
			return nil, fault.InvalidInput.New("the proxy setting cannot be used").Next("Correct HTTPS_PROXY or HTTP_PROXY.")
		}
		pool.Proxy = http.ProxyURL(proxy)
	}
	proxySpeaksTLS := proxy != nil && proxy.Scheme == "https"
	if u.Scheme == "https" || proxySpeaksTLS {
		if pool.TLSClientConfig, err = tlsConfig(u.Hostname(), t.CAFile, proxySpeaksTLS); err != nil {
			return nil, err
		}
	}
	if t.origins == nil {
		t.origins = map[string]*origin{}
	}
	t.origins[key] = &origin{pool: pool, scouted: make(chan struct{})}
	return t.origins[key], nil
}

func networkFailure(ctx context.Context, u *url.URL, err error) *fault.Error {
	if ctx.Err() != nil {
		return fault.From(ctx.Err())
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	failure := fault.HubUnreachable.New("the Hub did not answer")
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		failure = fault.HubUntrusted.New("the Hub's TLS certificate is not trusted")
	}
	return failure.Detailed("%s: %s", u.Host, strings.TrimPrefix(err.Error(), "net/http: "))
}
