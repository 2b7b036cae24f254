package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Control is a client of a sandbox's control API. It talks to loopback addresses only.
type Control struct {
	URL  string
	HTTP *http.Client // default http.DefaultClient
}

// ConsentOptions is what a person would enter on the consent page.
type ConsentOptions struct {
	Account     string
	DisplayName string // default: the account
	Deny        bool
	NoFollow    bool // return the callback URL without visiting it
}

// Consent plays the browser: it submits the consent form at authorizationURL, visits the agent's
// callback and returns the callback's URL. It does not use c.URL.
func (c Control) Consent(ctx context.Context, authorizationURL string, options ConsentOptions) (string, error) {
	form := url.Values{"account": {options.Account}, "display_name": {options.DisplayName}, "decision": {"approve"}}
	if options.Deny {
		form.Set("decision", "deny")
	}
	page, _, err := c.send(ctx, http.MethodPost, authorizationURL, "application/x-www-form-urlencoded", []byte(form.Encode()))
	if err != nil {
		return "", fmt.Errorf("cannot open the consent page: %w", err)
	}
	callback := page.header.Get("Location")
	if page.status != http.StatusSeeOther || !isCallback(callback) {
		return "", errors.New(cmp.Or(page.header.Get(problemHeader), fmt.Sprintf("the URL is not a sandbox's consent page (HTTP %d)", page.status)))
	}
	if options.NoFollow {
		return callback, nil
	}
	visit, _, err := c.send(ctx, http.MethodGet, callback, "", nil)
	if err != nil {
		return callback, fmt.Errorf("cannot reach the login's callback: %w", err)
	}
	if visit.status >= http.StatusBadRequest && !options.Deny {
		return callback, fmt.Errorf("the login's callback answered HTTP %d", visit.status)
	}
	return callback, nil
}

// Decide approves or denies the approval with this id or invocation id, or all pending ones if id is empty.
func (c Control) Decide(ctx context.Context, id string, approve bool) ([]Approval, error) {
	return ask[[]Approval](ctx, c, "decide", decision{id, approve})
}

// Revoke ends every Session of an account.
func (c Control) Revoke(ctx context.Context, account string) ([]Session, error) {
	return ask[[]Session](ctx, c, "revoke", revocation{account})
}

// CreateTask creates a task, which puts its members' Sessions under task control for good.
func (c Control) CreateTask(ctx context.Context, request TaskRequest) (Task, error) {
	return ask[Task](ctx, c, "tasks", request)
}

// ControlTask applies pause, resume or cancel to a task.
func (c Control) ControlTask(ctx context.Context, id, action string) (Task, error) {
	return ask[Task](ctx, c, "tasks/control", taskAction{id, action})
}

// AddFault arms a fault and returns it with its default On and Times filled in.
func (c Control) AddFault(ctx context.Context, fault Fault) (Fault, error) {
	return ask[Fault](ctx, c, "faults", fault)
}

// ClearFaults disarms every fault. Requests that are already held still wait for Release.
func (c Control) ClearFaults(ctx context.Context) (Count, error) {
	return ask[Count](ctx, c, "faults/clear", struct{}{})
}

// Release lets every held request go, and returns when the Hub has processed them.
func (c Control) Release(ctx context.Context) (Count, error) {
	return ask[Count](ctx, c, "release", struct{}{})
}

// defaultAwait bounds an Await whose context has no deadline.
const defaultAwait = time.Minute

// Await blocks until enough requests are held and approvals pending, and returns how many there are.
func (c Control) Await(ctx context.Context, want Await) (Await, error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultAwait)
		defer cancel()
	}
	return ask[Await](ctx, c, "await", want)
}

// Set changes the Hub's settings.
func (c Control) Set(ctx context.Context, settings Settings) (Clock, error) {
	return ask[Clock](ctx, c, "settings", settings)
}

// State reports what has happened so far.
func (c Control) State(ctx context.Context) (State, error) {
	return ask[State](ctx, c, "state", nil)
}

// ask makes one control call: a POST of request, or a GET if that is nil.
func ask[T any](ctx context.Context, c Control, name string, request any) (answer T, err error) {
	method, payload := http.MethodGet, []byte(nil)
	if request != nil {
		method = http.MethodPost
		if payload, err = json.Marshal(request); err != nil {
			return answer, fmt.Errorf("a value is not valid JSON: %w", err)
		}
	}
	head, body, err := c.send(ctx, method, strings.TrimRight(c.URL, "/")+controlPath+name, "application/json", payload)
	if err != nil {
		return answer, fmt.Errorf("cannot reach the sandbox: %w", err)
	}
	if head.status == http.StatusOK && json.Unmarshal(body, &answer) == nil {
		return answer, nil
	}
	var problem struct{ Error, Message string }
	if json.Unmarshal(body, &problem) != nil || problem.Message == "" {
		return answer, fmt.Errorf("%s is not a sandbox (HTTP %d)", c.URL, head.status)
	}
	if strings.HasPrefix(problem.Error, "TASK_") {
		return answer, refuse(head.status, problem.Error, problem.Message)
	}
	return answer, errors.New(problem.Message)
}

type responseHead struct {
	status int
	header http.Header
}

func (c Control) send(ctx context.Context, method, address, contentType string, payload []byte) (responseHead, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(payload))
	if err != nil || !isLoopback(request.URL.Hostname()) {
		return responseHead{}, nil, errors.New("a sandbox's URL is on this machine, such as http://127.0.0.1:8080")
	}
	if payload != nil {
		request.Header.Set("Content-Type", contentType)
	}
	client := *cmp.Or(c.HTTP, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return responseHead{}, nil, cmp.Or(errors.Unwrap(err), err) // without the URL, which may hold a code
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return responseHead{response.StatusCode, response.Header}, body, err
}
