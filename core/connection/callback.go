package connection

import (
	"context"
	_ "embed" // for the page
	"html"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"bailinghub/core/fault"
)

// callback is the loopback address that the browser returns to after consent.
type callback struct {
	consent
	server *http.Server
	// answer gets the first reply that carries the right state.
	answer chan url.Values

	// ended is closed once outcome is set, so that the page tells the truth.
	ended   chan struct{}
	outcome error
	// serving is read-locked while a page is owed to a browser.
	serving sync.RWMutex
}

func listen() (*callback, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fault.LoginIncomplete.New("no loopback port can be opened for the browser to return to").
			Next("Allow this program to listen on 127.0.0.1.").Detailed("%v", err)
	}
	c := &callback{
		consent: newConsent("http://" + listener.Addr().String() + "/callback"),
		answer:  make(chan url.Values, 1), ended: make(chan struct{}),
	}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = c.server.Serve(listener) }()
	return c, nil
}

// end shows the outcome to a waiting browser and stops listening. Shutdown
// would also wait for the idle connections that browsers open in advance.
func (c *callback) end(outcome error) {
	c.outcome = outcome
	close(c.ended)
	c.serving.Lock()
	defer c.serving.Unlock()
	_ = c.server.Close()
}

// offer ignores a reply that belongs to another login.
func (c *callback) offer(query url.Values) bool {
	if !c.answeredBy(query) {
		return false
	}
	select {
	case c.answer <- query:
	default:
	}
	return true
}

// paste takes the address that a browser on another machine could not load.
func (c *callback) paste(line string) error {
	reply, err := c.parse(line)
	if err == nil {
		c.offer(reply)
	}
	return err
}

// await returns the code that consent yields.
func (c *callback) await(ctx context.Context, limit time.Duration, ask func(context.Context) error) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		if err := ask(ctx); err != nil {
			failed <- err
		}
	}()
	select {
	case query := <-c.answer:
		return codeIn(query)
	case err := <-failed:
		return "", err
	case <-time.After(limit):
		return "", fault.LoginIncomplete.New("nobody consented within %s", limit)
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func codeIn(query url.Values) (string, error) {
	switch code := query.Get("code"); {
	case query.Has("error"):
		return "", fault.LoginDenied.New("the login was denied").Detailed("%.64q", query.Get("error"))
	case code == "" || len(code) > 4096:
		return "", fault.HubBadResponse.New("the browser returned without a usable code")
	default:
		return code, nil
	}
}

func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.URL.Path != "/callback" {
		http.NotFound(w, r)
		return
	}
	c.serving.RLock()
	defer c.serving.RUnlock()
	if !c.offer(r.URL.Query()) {
		writePage(w, http.StatusBadRequest, "bad", "This link belongs to another login", "Nothing was changed. Open the address that your terminal shows now.")
		return
	}
	<-c.ended
	switch {
	case c.outcome == nil:
		writePage(w, http.StatusOK, "good", "You are logged in", "You can close this tab and return to your terminal.")
	case fault.Is(c.outcome, fault.LoginDenied):
		writePage(w, http.StatusOK, "bad", "The login was denied", "Nothing was connected. You can close this tab.")
	default:
		writePage(w, http.StatusBadGateway, "bad", "The login did not finish", "Nothing was connected. Your terminal says why, and what to do next.")
	}
}

//go:embed callback.html
var callbackPage string

func writePage(w http.ResponseWriter, status int, tone, title, advice string) {
	body := strings.NewReplacer("$TONE", tone, "$TITLE", html.EscapeString(title), "$ADVICE", html.EscapeString(advice)).Replace(callbackPage)
	for name, value := range map[string]string{
		"Content-Type": "text/html; charset=utf-8", "Content-Length": strconv.Itoa(len(body)),
		// The address holds the code.
		"Cache-Control": "no-store", "Referrer-Policy": "no-referrer",
		"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
	} {
		w.Header().Set(name, value)
	}
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(2 * time.Second))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
	_ = control.Flush()
}
