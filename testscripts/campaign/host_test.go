package campaign

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// hostLog is what the host asked for and what it was told. harness.mu guards it.
type hostLog struct {
	// clock orders the starts and ends of commands.
	clock   int
	chats   []*chat
	calls   []*call
	servers []*mcpServer
	// newestLogin holds the key that each person's name must stand for, where that is known.
	newestLogin map[person]string
	// lastLoginChange is when the latest login or logout began.
	lastLoginChange int
	// imageAccepted is set once an upload has exited 0.
	imageAccepted bool
}

// call is one business action. Only duplicates share a ticket.
type call struct {
	// chat is nil, and turn and invocation are empty, for the one-line `call`, MCP and a job.
	chat             *chat
	turn, invocation string
	as               person
	id, tool, ticket string
	// server is the MCP server that was asked first.
	server *mcpServer

	running, lastStart int
	// executed means that a command for it has exited 0.
	executed bool
	// notSent means that the latest command for it said that it has not run.
	notSent bool
	// outlivedTurn means that it had not run when its turn was completed, and notified
	// that the host has tried to report it.
	outlivedTurn, notified bool
}

// message is visible text. The times are the hostLog's, and 0 for never.
type message struct {
	kind, turn, content string
	offered, accepted   int
	// late means that the host was told that its turn had ended, and that the text is saved all the same.
	late bool
}

// run is one run of one command.
type run struct {
	command
	number int
	// keyboard is the command's stdin.
	keyboard io.Writer
	// alone means that no other command for its call was running when it began.
	alone, afterExecuted bool
	proofs

	fault fault
	// pause, if set, is called around each operation, so that others can go first.
	pause func(label string)
	trace []string
	// fired means that the fault's operation was reached, and full that no write succeeds any more.
	fired, full bool

	exit           int
	stdout, stderr []byte
	// struck means that a fault hit it, storeFailed that this was in the store,
	// and dead that nobody saw its output.
	struck, storeFailed, dead bool
}

func (r *run) get(path string) gjson.Result { return gjson.GetBytes(r.stdout, path) }

func (h *harness) begin(cmd command) *run {
	h.mu.Lock()
	h.clock++
	r := &run{command: cmd, number: h.clock, proofs: proofs{proved: map[string]bool{}}}
	if cmd.text != nil && cmd.text.offered == 0 {
		cmd.text.offered = h.clock
	}
	if cmd.changesLogin() {
		h.lastLoginChange = h.clock
		delete(h.newestLogin, cmd.as)
	}
	var notSent bool
	if c := cmd.call; c != nil {
		notSent, r.alone, r.afterExecuted = c.notSent, c.running == 0, c.executed
		c.running, c.lastStart, c.notSent = c.running+1, r.number, false
	}
	h.mu.Unlock()
	if notSent {
		h.require(h.effectsOf(cmd.call) == 0, notSentIsTrue, "%s ran after the host was told that it had not", cmd.call.id)
	}
	if cmd.rows != nil {
		h.beginRows(r)
	}
	h.note("%d$ %s", r.number, strings.Join(cmd.args, " "))
	return r
}

func (h *harness) end(r *run) {
	figures.add("commands run", 1)
	h.checkOutput(r)
	if r.dead {
		h.note("%d: died", r.number)
	} else {
		h.note("%d: exit %d %s %s %s", r.number, r.exit, r.get("state").Str, r.get("error.code").Str, r.get("error.message").Str)
		figures.add(fmt.Sprintf("commands run: exit %2d", r.exit), 1)
		h.checkExit(r)
	}
	h.noteEndedTurn(r)
	if r.call != nil {
		h.checkCall(r)
	}
	h.checkRows(r)
	if r.listens() && !r.dead && r.exit == 0 {
		h.checkName(r.as, r.get("key").Str)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.clock++; r.dead {
		return
	}
	switch {
	case r.text == nil:
	case r.exit == 10 && strings.Contains(r.get("error.message").Str, "the text is saved"):
		r.text.late = true
	case r.name() == "turn notify":
		r.text.late = r.text.late || r.get("invocation_id").Exists()
	case r.text.accepted == 0 && r.savedText():
		r.text.accepted = h.clock
	}
	h.imageAccepted = h.imageAccepted || r.name() == "artifact upload" && r.exit == 0
}

// checkName wants a person's name to stand for this login from now on.
func (h *harness) checkName(p person, key string) {
	named := h.look("connection", "list").Get(fmt.Sprintf("connections.#(name==%q).key", p.alias())).Str
	h.require(named == key, nameKept, "%s stands for %q, and the newest login is %s", p.alias(), named, key)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.newestLogin[p] = key
}

// savedText reports an answer on which a host may drop its own copy.
func (r *run) savedText() bool {
	switch r.name() {
	case "turn start":
		// The message is saved before the Hub is asked.
		return r.exit == 0 || r.exit == 6 && strings.HasPrefix(r.get("error.code").Str, "hub_")
	case "turn complete":
		return r.get("mode").Str == "business"
	}
	return r.exit == 0
}

func (h *harness) checkExitCode(r *run) {
	h.require(r.exit == 0 || r.exit >= 3 && r.exit <= 10, soundExit, "command %d exited %d: %s", r.number, r.exit, r.stderr)
	h.require(r.exit != 9 || r.storeFailed, soundExit, "command %d found a sound store damaged: %s", r.number, r.stderr)
}

func (h *harness) checkExit(r *run) {
	h.checkExitCode(r)
	h.require(r.get("error.code").Str != "usage", soundExit, "command %d is misspelt: %s", r.number, r.stderr)
	if !slices.Contains([]string{"archive export", "invocation watch", "mcp start", "mcp exit"}, r.name()) {
		h.require(gjson.ValidBytes(r.stdout) && r.get("error").Exists() == (r.exit != 0), soundExit, "command %d exited %d with %s", r.number, r.exit, r.stdout)
	}
}

func (h *harness) checkCall(r *run) {
	c, state := r.call, r.get("state").Str
	executed := !r.dead && (r.exit == 0 || state == "executed")
	saysNotRun := state == "denied" || state == "not_dispatched" || state == "rejected_before_dispatch" && r.exit == 5
	h.mu.Lock()
	// Of commands that overlap, none speaks last.
	notSent := !r.dead && r.alone && c.lastStart == r.number && (r.exit == 3 || r.exit == 6 || saysNotRun)
	c.running, c.executed, c.notSent = c.running-1, c.executed || executed && r.exit == 0, notSent
	h.mu.Unlock()
	effects := h.effectsOf(c)
	h.require(!executed || effects == 1, executedIsTrue, "%s is said to be executed, and has %d effects", c.id, effects)
	h.require(!r.afterExecuted || r.struck || r.exit == 0, executedIsTrue, "%s had exited 0, and now exits %d", c.id, r.exit)
	h.require(!notSent || effects == 0, notSentIsTrue, "%s exited %d, and has run", c.id, r.exit)
}

func (h *harness) effectsOf(c *call) (n int) {
	state := h.hub.State()
	for _, job := range state.Jobs {
		if job.Input == c.ticket {
			n++
		}
	}
	for _, effect := range state.Effects {
		if effect.Arguments["ticket"] == c.ticket && (c.invocation == "" || c.invocation == effect.InvocationID) {
			n++
		}
	}
	return n
}

// The sandbox's access, refresh and client tokens and its codes start like this.
var tokenPrefixes = []string{"bha_", "bhr_", "sbx_", "bhc_"}

// holdsToken wants a token's whole length, since other random text may hold a prefix.
func holdsToken(data []byte) bool {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return slices.ContainsFunc(tokenPrefixes, func(prefix string) bool {
		return slices.ContainsFunc(bytes.Split(data, []byte(prefix))[1:], func(rest []byte) bool {
			return len(rest)-len(bytes.TrimLeft(rest, alphabet)) >= 43
		})
	})
}

func (h *harness) checkOutput(r *run) {
	h.require(!holdsToken(r.stdout) && !holdsToken(r.stderr), noLeak, "command %d printed a token", r.number)
	if !r.facesModel() {
		return
	}
	private := []string{"alias-of-", scratch}
	if r.name() != "artifact upload" {
		private = append(private, h.control.URL)
	}
	for _, key := range h.keys {
		private = append(private, key)
	}
	for _, session := range h.hub.State().Sessions {
		private = append(private, session.SessionID)
	}
	for _, secret := range private {
		h.require(!bytes.Contains(r.stdout, []byte(secret)), noLeak, "command %d shows a model %q: %s", r.number, secret, r.stdout)
	}
}

func (h *harness) checkStored(key string, data []byte) {
	h.require(!holdsToken(data) || strings.HasPrefix(key, "credentials/"), noLeak, "%s holds a token", key)
	for _, marker := range []string{argumentMarker, resultMarker} {
		h.require(!bytes.Contains(data, []byte(marker)), noLeak, "%s holds %s…", key, marker)
	}
}
