package sandbox

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"sync"
)

// Request is one request to the Hub's API. Tokens, codes and verifiers are replaced by "[redacted]".
type Request struct {
	Endpoint string `json:"endpoint"`
	Method   string `json:"method"`
	Path     string `json:"path"`
	Query    string `json:"query,omitempty"`
	Account  string `json:"account"`
	// Status is 0 if the connection was dropped or the answer is still due.
	Status int `json:"status"`
	// Body is null unless the request carried JSON within the endpoint's cap.
	Body json.RawMessage `json:"body"`
}

const (
	logBudget = 32 * mebibyte
	redacted  = "[redacted]"
)

var secretPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(bh[acr]|sbx)_[A-Za-z0-9_-]{43}`) })

// requestLog forgets its oldest entries once it is over its budget.
type requestLog struct {
	entries   []*Request
	size      int
	forgotten int
}

func (r *Request) cost() int { return 256 + len(r.Path) + len(r.Query) + len(r.Body) }

func (l *requestLog) add(entry *Request) {
	l.entries = append(l.entries, entry)
	l.size += entry.cost()
	for l.size > logBudget {
		l.size -= l.entries[0].cost()
		l.entries[0] = nil
		l.entries = l.entries[1:]
		l.forgotten++
	}
}

func newLogEntry(x *exchange) *Request {
	entry := &Request{
		Endpoint: x.endpoint.name,
		Method:   x.request.Method,
		Path:     string(redact([]byte(x.request.URL.EscapedPath()))),
		Query:    string(redact([]byte(x.request.URL.RawQuery))),
	}
	if x.size == 0 || x.malformed || x.endpoint.bodyCap == 0 {
		return entry
	}
	body := x.body
	if values, ok := body.(object); ok && x.endpoint.family == authAPI {
		values = maps.Clone(values)
		for _, key := range []string{"code", "code_verifier", "refresh_token"} {
			if _, sent := values[key]; sent {
				values[key] = redacted
			}
		}
		body = values
	}
	entry.Body = redact(encode(body))
	return entry
}

func redact(text []byte) []byte {
	if !bytes.Contains(text, []byte("bh")) && !bytes.Contains(text, []byte("sbx_")) {
		return text
	}
	return secretPattern().ReplaceAllLiteral(text, []byte(redacted))
}
