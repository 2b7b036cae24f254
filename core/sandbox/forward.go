package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Forward sends a tool's calls to the user's own server, as Core sends them to a business system.
type Forward struct {
	// URL is on loopback. In its path, {NAME} stands for an argument, and {tool} for the tool's name.
	URL       string `json:"url"`
	Method    string `json:"method,omitempty"`     // default POST; GET has the arguments in its query
	Secret    string `json:"secret,omitempty"`     // signs each request
	TimeoutMS int    `json:"timeout_ms,omitempty"` // default 10000
}

// maxForwardedBytes is the largest answer that Core reads. It takes a larger one for none.
const maxForwardedBytes = 5 * mebibyte

func (f *Forward) check() *mistake {
	if f == nil {
		return nil
	}
	u, err := url.Parse(f.URL)
	switch {
	case err != nil || u.Scheme != "http" || !isLoopback(u.Hostname()):
		return mistakeIn("forward/url", "url must be plain HTTP on this machine, such as http://127.0.0.1:3000/orders")
	case !oneOf("", http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete)(f.Method):
		return mistakeIn("forward/method", "method must be GET, POST, PUT, PATCH or DELETE")
	case f.TimeoutMS < 0 || f.TimeoutMS > 600_000:
		return mistakeIn("forward/timeout_ms", "timeout_ms must be between 1 and 600000")
	}
	return nil
}

var placeholderPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{([^{}]*)\}`) })

// unfilled lists the URL's placeholders for which a call has no argument.
func (f *Forward) unfilled(arguments object) (placeholders []string) {
	for _, match := range placeholderPattern().FindAllStringSubmatch(f.URL, -1) {
		if match[1] != "tool" && arguments[match[1]] == nil {
			placeholders = append(placeholders, match[0])
		}
	}
	return placeholders
}

// send makes one request. It uses no proxy and follows no redirect, so nothing leaves this machine.
func (f *Forward) send(stopped <-chan struct{}, inv *invocation, t *tool) (businessAnswer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(cmp.Or(f.TimeoutMS, 10_000))*time.Millisecond)
	defer cancel()
	go func() {
		select {
		case <-stopped:
			cancel()
		case <-ctx.Done():
		}
	}()
	request, err := f.request(ctx, inv, t)
	if err != nil {
		return businessAnswer{lost: true}, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return businessAnswer{lost: true}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxForwardedBytes+1))
	if len(body) > maxForwardedBytes {
		err = errors.New("its answer is larger than 5 MiB")
	}
	return businessAnswer{response.StatusCode, strings.ToValidUTF8(string(body), "\uFFFD"), err != nil}, err
}

func (f *Forward) request(ctx context.Context, inv *invocation, t *tool) (*http.Request, error) {
	method, address := cmp.Or(f.Method, http.MethodPost), f.URL
	query, fields := url.Values{}, object{}
	for name, value := range inv.arguments {
		text, isText := value.(string)
		if !isText {
			text = string(encode(value))
		}
		switch placeholder := "{" + name + "}"; {
		case value == nil:
		case strings.Contains(f.URL, placeholder):
			address = strings.ReplaceAll(address, placeholder, strings.ReplaceAll(url.QueryEscape(text), "+", "%20"))
		case method == http.MethodGet:
			query.Set(name, text)
		default:
			fields[name] = value
		}
	}
	var body []byte
	if method != http.MethodGet {
		body = encode(fields)
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.ReplaceAll(address, "{tool}", t.Name), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = strings.Trim(request.URL.RawQuery+"&"+query.Encode(), "&")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	f.addHubHeaders(request, body, inv, t)
	return request, nil
}

func (f *Forward) addHubHeaders(request *http.Request, body []byte, inv *invocation, t *tool) {
	now, account, job := strconv.FormatInt(time.Now().Unix(), 10), inv.session.account, inv.jobID
	mac := hmac.New(sha256.New, []byte(f.Secret))
	mac.Write([]byte(strings.Join([]string{now, request.Method, request.URL.RequestURI(), sha256Hex(body), account, job}, ".")))
	for name, value := range map[string]string{
		"Timestamp": now, "Signature": "sha256=" + hex.EncodeToString(mac.Sum(nil)),
		"Job-Id": job, "Client": inv.session.app, "On-Behalf-Of": account, "Tool-Scope": t.Scope,
	} {
		request.Header.Set("X-Bailing-"+name, value)
	}
	if inv.journal != "absent" {
		request.Header.Set("X-Bailing-Idempotency-Key", digest(job, t.Name, inv.argumentsDigest, account))
	}
}
