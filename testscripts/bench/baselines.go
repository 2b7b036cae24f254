//go:build unix

package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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

// overhear runs a step and returns its rounds: the proof with the reads that ride
// along, and then whatever carries content. An archive's batches go one after
// another, so each further one is a round of its own.
func (h *host) overhear(step func(*host)) (rounds [][]request) {
	var mu sync.Mutex
	rounds = make([][]request, 2)
	tapped := h.untimed()
	tapped.network = roundTripper(func(r *http.Request) (*http.Response, error) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		heard := request{r.Method, r.URL.String(), r.Header.Get("Authorization"), string(body)}
		mu.Lock()
		switch {
		case r.Method == http.MethodGet:
			rounds[0] = append(rounds[0], heard)
		case slices.ContainsFunc(rounds[1], func(sent request) bool { return sent.URL == heard.URL && sent.Authorization == heard.Authorization }):
			rounds = append(rounds, []request{heard})
		default:
			rounds[1] = append(rounds[1], heard)
		}
		mu.Unlock()
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
		return h.network.RoundTrip(r)
	})
	step(tapped)
	return rounds
}

// The builds of the floor program.
const plainFloor, equippedFloor = "floor", "floor-equipped"

// floor makes a contender that follows stages: see the floor program.
func (b *bench) floor(program string, n name, stages ...any) func() {
	plan := b.file("plan.json", string(must(json.Marshal(stages))))
	return func() { b.timed(n, 0, nil, b.program(program), plan) }
}

func (h *host) floorSetting(program string) string { return h.setting + ", " + program }

// turnsRemembered fills the memory that the sandbox sends with each new run.
const turnsRemembered = 6

// turnFloors sends the very requests of each step again, around the durable
// writes that the invariants need. The sandbox answers them as repeats, which
// can only make the floor lower.
func (h *host) turnFloors(programs ...string) (contenders []func()) {
	// Each step is overheard in a conversation that is as long as the timed one
	// soon will be, and that then stays as it is.
	later := func(steps ...func(*host)) [][]request {
		other := h.untimed().newConversation()
		for range turnsRemembered {
			other.turn()
		}
		for _, step := range steps[:len(steps)-1] {
			step(other)
		}
		return other.overhear(steps[len(steps)-1])
	}
	write := func(h *host) { h.write("") }
	start, invoke, complete := later((*host).start), later((*host).start, write), later((*host).start, write, (*host).complete)
	h.note("With %s, the floor repeats %s requests and makes 4 durable writes for turn start, %s and 2 for invoke, and %s and 4 for turn complete.",
		h.setting, sizes(start), sizes(invoke), sizes(complete))
	for _, program := range programs {
		dir, setting := must(os.MkdirTemp(h.dir, "floor")), h.floorSetting(program)
		mark, text, head, frozen := filepath.Join(dir, "pending"), filepath.Join(dir, "text"), filepath.Join(dir, "head"), filepath.Join(dir, "completion")
		completing := []any{text, frozen, head}
		for _, round := range complete {
			completing = append(completing, round)
		}
		contenders = append(contenders,
			h.floor(program, name{"turn start", setting}, mark, text, head, start[0], start[1], head),
			h.floor(program, name{"invoke", setting}, invoke[0], head, invoke[1], head),
			h.floor(program, name{"turn complete", setting}, append(completing, head)...))
	}
	return contenders
}

// sizes writes rounds as "3+1".
func sizes(rounds [][]request) string {
	var counts []string
	for _, round := range rounds {
		counts = append(counts, strconv.Itoa(len(round)))
	}
	return strings.Join(counts, "+")
}
