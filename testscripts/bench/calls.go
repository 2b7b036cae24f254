//go:build unix

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
)

const freshHome = "a fresh home"

func measureBesideOpenCalls(b *bench) {
	b.measureBeside("open approvals", func(h *host, i int) {
		// No two are equal, so the flag only spares the set-up the duplicate guard.
		h.call(pending, "order_refund", "order_id=A-1001", fmt.Sprint("amount=", i+1), "--id", uniqueID(), "--allow-duplicate")
	})
}

func measureBesideUndeliveredCalls(b *bench) {
	b.measureBeside("undelivered calls", func(h *host, _ int) { h.offlineAfterDispatch().finishCall(false) })
}

func measureBesideFinishedCalls(b *bench) {
	b.measureBeside("finished calls", func(h *host, _ int) { h.finishCall(true) })
}

func (h *host) finishCall(wantDelivered bool) {
	called := h.call(0, "order_note_add", "order_id=A-1001", "note="+uniqueID(), "--id", uniqueID(), "--allow-duplicate")
	if called.Get("delivered").Bool() != wantDelivered {
		failf("a call should have delivered=%t: %s", wantDelivered, called)
	}
}

// offlineAfterDispatch returns a copy that loses the Hub once it has sent a tool call.
func (h *host) offlineAfterDispatch() *host {
	var dispatched atomic.Bool
	other := h.untimed()
	other.network = roundTripper(func(r *http.Request) (*http.Response, error) {
		if dispatched.Load() {
			return nil, errors.New("offline")
		}
		if strings.HasSuffix(r.URL.Path, "/tool-invocations") {
			dispatched.Store(true)
		}
		return h.network.RoundTrip(r)
	})
	return other
}

// measureBeside compares a home that holds many calls with a fresh one. Both
// use the same login on the same sandbox, so the sandbox's cost is the same.
func (b *bench) measureBeside(what string, makeCall func(h *host, i int)) {
	calls := b.size(10000)
	full := b.logIn(b.startHub(), what, 1, nil)
	fresh := full.named(freshHome)
	fresh.env["BAILINGHUB_HOME"] = full.home() + "-fresh"
	check(exec.CommandContext(b.ctx, "cp", "-pR", full.home(), fresh.home()).Run())
	// A -binary that cannot read these homes fails here, and not after minutes.
	fresh.named("trial").callWrite()
	inParallel(calls, func(i int) { makeCall(full.untimed(), i) })
	var work []func()
	for _, h := range []*host{full, fresh} {
		work = append(work, h.startMCP().write, func() {
			h.step("inspect", "invocation", "inspect", h.callWrite().Get("invocation_id").Str)
		})
	}
	b.interleave(b.runs, work...)
	for _, m := range []struct{ step, title string }{{"call", "a `call` write"}, {mcpWrite, "an MCP write"}, {"inspect", "`invocation inspect ID`"}} {
		b.addRatio(fmt.Sprintf("Beside %s %s, %s", showCount(calls), what, m.title), median(b.of(m.step, what)), freshHome, median(b.of(m.step, freshHome)), flat)
	}
}

func measureFilesLeft(b *bench) {
	hub, calls := b.startHub(), b.size(2000)
	for _, kind := range []struct {
		name  string
		limit float64
		call  func(*host)
	}{
		{"write", 1, func(h *host) { h.finishCall(true) }},
		{"read", 0, func(h *host) { h.call(0, "order_get", "order_id=A-1001") }},
	} {
		h := b.logIn(hub, kind.name, 1, nil)
		withOnlyALogin := countFiles(h.home())
		inParallel(calls, func(int) { kind.call(h.untimed()) })
		h.step("prune", "conversation", "prune", "--older-than", "0s")
		left := countFiles(h.home()) - withOnlyALogin
		// Rounding forgives the few files that a home has once, however many its calls.
		each := math.Round(10*float64(left)/float64(calls)) / 10
		b.add(row{
			"Files that a " + kind.name + " leaves after `prune`", fmt.Sprintf("%.1f", each),
			fmt.Sprintf("%s for %s calls", showCount(left), showCount(calls)), fmt.Sprintf("≤ %g", kind.limit), each <= kind.limit,
		})
	}
}

// countFiles counts an empty directory as a file.
func countFiles(home string) (n int) {
	check(filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (!entry.IsDir() || len(must(os.ReadDir(path))) == 0) {
			n++
		}
		return err
	}))
	return n
}
