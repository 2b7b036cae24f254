//go:build unix

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"bailinghub/commands"
	"bailinghub/core/fault"
	"bailinghub/core/sandbox"
)

const (
	question = "Add a note to order A-1001"
	answer   = "The note is on order A-1001."
	// Exit codes that some steps are meant to have.
	pending     = int(fault.Pending)
	unavailable = int(fault.Unavailable)
)

// host is a program that uses the client: its home and logins, and the
// conversation that it is in.
type host struct {
	*bench
	hub *sandboxHub
	// setting names the host's samples. Without one, its steps are set-up:
	// they run in this process, and are not timed.
	setting string
	env     variables
	network http.RoundTripper
	// served, if set, runs the timed steps, instead of a process for each.
	served *serveProcess
	keys   []string
	ref    string
}

// logIn logs members in to a new home.
func (b *bench) logIn(hub *sandboxHub, setting string, members int, extra variables) *host {
	h := &host{bench: b, hub: hub, setting: setting, network: hub.HTTP.Transport, keys: make([]string, members), env: variables{
		"BAILINGHUB_HOME": filepath.Join(must(os.MkdirTemp(b.dir, "host")), "home"), "BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE": "true",
		"BAILINGHUB_HUB_URL": hub.URL, "BAILINGHUB_CLIENT_APP_ID": "shop", "BAILINGHUB_WORKSPACE": "orders",
		"BAILINGHUB_BASE_URL": hub.URL, "BAILINGHUB_CLIENT_TOKEN": hub.clientToken, "BAILINGHUB_ROUTE": "orders",
	}}
	if hub.caFile != "" {
		h.env["BAILINGHUB_CA_FILE"] = hub.caFile
	}
	maps.Copy(h.env, extra)
	inParallel(members, func(i int) { h.keys[i] = h.untimed().step("", "connection", "add", member(i)).Get("key").Str })
	return h
}

// newHost is in a conversation of that many members, on a new home.
func (b *bench) newHost(hub *sandboxHub, setting string, members int) *host {
	return b.logIn(hub, setting, members, nil).afterFirstTurn()
}

// afterFirstTurn returns a copy in a new conversation. A first turn also creates
// the archive, so it is not timed.
func (h *host) afterFirstTurn() *host {
	opened := h.untimed().newConversation()
	opened.turn()
	return opened.named(h.setting)
}

func (h *host) home() string { return h.env["BAILINGHUB_HOME"] }

func member(i int) string { return fmt.Sprint("member-", i) }

// named returns a copy whose variables can change on their own.
func (h *host) named(setting string) *host {
	other := *h
	other.setting, other.env = setting, maps.Clone(h.env)
	return &other
}

func (h *host) untimed() *host { return h.named("") }

// offline returns an untimed copy that cannot reach the Hub.
func (h *host) offline() *host {
	other := h.untimed()
	other.network = roundTripper(func(*http.Request) (*http.Response, error) { return nil, errors.New("offline") })
	return other
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// step runs a command that must succeed, as a sample of the named step.
func (h *host) step(step string, args ...string) gjson.Result { return h.stepExits(0, step, args...) }

func (h *host) stepExits(want int, step string, args ...string) gjson.Result {
	var code int
	var document gjson.Result
	switch {
	case h.setting == "":
		code, document = h.inProcess(args...)
	case h.served == nil:
		return gjson.ParseBytes(h.timed(label{step, h.setting}, want, h.env, args...))
	default:
		started := time.Now()
		code, document = h.served.run(h.withIDs(args...))
		h.record(label{step, h.setting}, sample{elapsed: time.Since(started)})
	}
	if code != want {
		failf("%.60q exited %d, not %d: %s", args, code, want, document.Get("error"))
	}
	return document
}

// withIDs names the conversation and the turn in flags, for a process that
// does not have this host's variables.
func (h *host) withIDs(args ...string) []string {
	return slices.Concat(args, []string{"--conversation", h.env["BAILINGHUB_CONVERSATION"], "--turn", h.env["BAILINGHUB_TURN"]})
}

func (h *host) inProcess(args ...string) (int, gjson.Result) {
	var stdout, stderr bytes.Buffer
	code := commands.Run(h.ctx, &commands.Env{
		Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr, Getenv: func(key string) string { return h.env[key] },
		RoundTripper: h.network,
		Browse: func(ctx context.Context, url string) error {
			_, err := h.hub.Consent(ctx, url, sandbox.ConsentOptions{Account: uniqueID()})
			return err
		},
	}, args)
	return code, gjson.ParseBytes(stdout.Bytes())
}

func uniqueID() string { return strings.ToLower(rand.Text()) }

// newConversation returns a copy in a conversation that has a scope and no turn.
func (h *host) newConversation() *host {
	other := h.named(h.setting)
	other.env["BAILINGHUB_CONVERSATION"] = uniqueID()
	scope := other.step("scope set --lock", slices.Concat([]string{"scope", "set", "--lock"}, h.keys)...)
	other.ref = scope.Get("authorizations.0.authorization_ref").Str
	return other
}

func (h *host) nextTurn() { h.env["BAILINGHUB_TURN"] = uniqueID() }

func (h *host) start() {
	h.nextTurn()
	h.step("turn start", "turn", "start", "--message", question)
}

func (h *host) write(step string) gjson.Result {
	return h.step(step, "invoke", "order_note_add", "order_id=A-1001", "note=Called back", "--ref", h.ref, "--call-id", "note")
}

func (h *host) complete() { h.step("turn complete", "turn", "complete", "--message", answer) }

// turn is the three steps that every host pays for.
func (h *host) turn() {
	h.start()
	h.write("invoke")
	h.complete()
}

// call makes one call from start to finish, as the first member.
func (h *host) call(want int, args ...string) gjson.Result {
	return h.stepExits(want, "call", slices.Concat([]string{"call", "--connection", member(0)}, args)...)
}

// callWrite makes a write that equals no other.
func (h *host) callWrite() gjson.Result {
	return h.call(0, "order_note_add", "order_id=A-1001", "note="+uniqueID(), "--id", uniqueID())
}

// finishedJob submits a job and reads it until the sandbox has finished it.
func (h *host) finishedJob() string {
	id := h.step("job submit", "job", "submit", "--request-id", uniqueID(), "--message", question).Get("job_id").Str
	h.step("job get", "job", "get", id)
	h.step("job get", "job", "get", id)
	return id
}
