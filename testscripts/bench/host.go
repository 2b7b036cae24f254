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

	"github.com/tidwall/gjson"

	"bailinghub/commands"
	"bailinghub/core/fault"
	"bailinghub/core/sandbox"
	"bailinghub/stores"
)

const (
	question = "Add a note to order A-1001"
	answer   = "The note is on order A-1001."
	// Exit codes that some steps are meant to have.
	pending     = int(fault.Pending)
	unavailable = int(fault.Unavailable)
)

// host is a home with its logins, and the conversation that it is in.
type host struct {
	*bench
	hub *hub
	// setting names the host's samples. Without one, its steps are set-up:
	// they run in this process, and are not timed.
	setting string
	env     variables
	network http.RoundTripper
	store   stores.Backend
	keys    []string
	ref     string
}

// newHost logs members in to a new home, and opens a conversation with them all.
func (b *bench) newHost(hub *hub, setting string, members int, extra variables) *host {
	h := &host{bench: b, hub: hub, setting: setting, network: hub.HTTP.Transport, keys: make([]string, members), env: variables{
		"BAILINGHUB_HOME": filepath.Join(must(os.MkdirTemp(b.dir, "host")), "home"), "BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE": "true",
		"BAILINGHUB_HUB_URL": hub.URL, "BAILINGHUB_CLIENT_APP_ID": "shop", "BAILINGHUB_WORKSPACE": "orders",
		"BAILINGHUB_BASE_URL": hub.URL, "BAILINGHUB_CLIENT_TOKEN": hub.clientToken, "BAILINGHUB_ROUTE": "orders",
	}}
	maps.Copy(h.env, extra)
	inParallel(members, func(i int) { h.keys[i] = h.untimed().step("", "connection", "add", member(i)).Get("key").Str })
	// A conversation's first turn also creates its archive, which the rest are spared.
	opened := h.untimed().newConversation()
	opened.turn()
	return opened.named(setting)
}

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

// hasty returns an untimed copy that does not wait for the disk, for building
// a large home.
func (h *host) hasty() *host {
	other, home := h.untimed(), h.env["BAILINGHUB_HOME"]
	other.store = unsynced{stores.NewFiles(home), home}
	return other
}

type unsynced struct {
	stores.Backend
	home string
}

func (u unsynced) Write(key string, data []byte) error {
	path := filepath.Join(u.home, key)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", data, 0o600), os.Rename(path+".new", path))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// step runs a command that must succeed, as a sample of the named step.
func (h *host) step(step string, args ...string) gjson.Result { return h.stepExits(0, step, args...) }

func (h *host) stepExits(want int, step string, args ...string) gjson.Result {
	if h.setting != "" {
		return gjson.ParseBytes(h.timed(name{step, h.setting}, want, h.env, append([]string{h.program("bailinghub")}, args...)...))
	}
	code, document := h.inProcess(args...)
	if code != want {
		failf("%.60q exited %d, not %d: %s", args, code, want, document.Get("error"))
	}
	return document
}

func (h *host) inProcess(args ...string) (int, gjson.Result) {
	var stdout, stderr bytes.Buffer
	code := commands.Run(h.ctx, &commands.Env{
		Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr, Getenv: func(key string) string { return h.env[key] },
		RoundTripper: h.network, Store: h.store,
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

// finishedJob submits a job and reads it until the sandbox has finished it.
func (h *host) finishedJob() string {
	id := h.step("job submit", "job", "submit", "--request-id", uniqueID(), "--message", question).Get("job_id").Str
	h.step("job get", "job", "get", id)
	h.step("job get", "job", "get", id)
	return id
}
