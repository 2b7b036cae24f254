//go:build unix

package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"
)

var curlGET = name{step: "curl GET"}

// curl reads a job, which is one small authenticated GET.
func (h *host) curl(n name, flags ...string) func() {
	url := h.hub.URL + "/jobs/" + h.untimed().finishedJob()
	args := append([]string{"curl", "--disable", "--silent", "--show-error", "--fail", "--header", "Authorization: Bearer " + h.hub.clientToken, url}, flags...)
	return func() { h.timed(n, 0, nil, args...) }
}

// request is what the floor program needs to send one again.
type request struct {
	Method        string `json:"method"`
	URL           string `json:"url"`
	Authorization string `json:"authorization"`
	Body          string `json:"body"`
}

// overhear runs a step and returns its two rounds: the proof with the reads that
// ride along, and then whatever carries content.
func (h *host) overhear(step func(*host)) (reads, sends []request) {
	var mu sync.Mutex
	tapped := h.untimed()
	tapped.network = roundTripper(func(r *http.Request) (*http.Response, error) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		heard := request{r.Method, r.URL.String(), r.Header.Get("Authorization"), string(body)}
		mu.Lock()
		if r.Method == http.MethodGet {
			reads = append(reads, heard)
		} else {
			sends = append(sends, heard)
		}
		mu.Unlock()
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
		return h.network.RoundTrip(r)
	})
	step(tapped)
	return reads, sends
}

// floor makes a contender that follows stages: see the floor program.
func (b *bench) floor(n name, stages ...any) func() {
	plan := b.file("plan.json", string(must(json.Marshal(stages))))
	return func() { b.timed(n, 0, nil, b.program("floor"), plan) }
}

func (h *host) floorSetting() string { return h.setting + ", floor" }

// turnFloors sends the very requests of each step again, around the durable
// writes that the invariants need. The sandbox answers them as repeats, which
// can only make the floor lower.
func (h *host) turnFloors() []func() {
	dir := must(os.MkdirTemp(h.dir, "floor"))
	mark, text, head, frozen := filepath.Join(dir, "pending"), filepath.Join(dir, "text"), filepath.Join(dir, "head"), filepath.Join(dir, "completion")
	// Each step is overheard in a later turn of a conversation that then stays as it is.
	later := func(steps ...func(*host)) (reads, sends []request) {
		other := h.untimed().newConversation()
		other.turn()
		for _, step := range steps[:len(steps)-1] {
			step(other)
		}
		return other.overhear(steps[len(steps)-1])
	}
	start, invoke, complete := (*host).start, func(h *host) { h.write("") }, (*host).complete
	startReads, startSends := later(start)
	invokeReads, invokeSends := later(start, invoke)
	completeReads, completeSends := later(start, invoke, complete)
	h.note("With %s, the floor repeats %d+%d requests and makes 4 durable writes for turn start, %d+%d and 2 for invoke, and %d+%d and 4 for turn complete.",
		h.setting, len(startReads), len(startSends), len(invokeReads), len(invokeSends), len(completeReads), len(completeSends))
	return []func(){
		h.floor(name{"turn start", h.floorSetting()}, mark, text, head, startReads, startSends, head),
		h.floor(name{"invoke", h.floorSetting()}, invokeReads, head, invokeSends, head),
		h.floor(name{"turn complete", h.floorSetting()}, text, frozen, head, completeReads, completeSends, head),
	}
}
