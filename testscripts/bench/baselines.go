//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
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

// stage is one step of the floor program's plan.
type stage struct {
	Files []string `json:"files,omitempty"`
	// Round has its requests in lists that must each keep their order, as an
	// archive's batches must.
	Round [][]request `json:"round,omitempty"`
}

func files(names ...string) stage { return stage{Files: names} }

func (s *stage) add(r request) {
	i := slices.IndexFunc(s.Round, func(sent []request) bool { return sent[0].URL == r.URL && sent[0].Authorization == r.Authorization })
	if i < 0 {
		i, s.Round = len(s.Round), append(s.Round, nil)
	}
	s.Round[i] = append(s.Round[i], r)
}

// rounds is the proof with the reads that ride along, and then whatever carries content.
type rounds struct{ proof, content stage }

func (r rounds) String() string {
	return fmt.Sprintf("%d+%d", len(slices.Concat(r.proof.Round...)), len(slices.Concat(r.content.Round...)))
}

// overhear runs a step and returns its requests.
func (h *host) overhear(step func(*host)) (heard rounds) {
	var mu sync.Mutex
	tapped := h.untimed()
	tapped.network = roundTripper(func(r *http.Request) (*http.Response, error) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		round := &heard.content
		if r.Method == http.MethodGet {
			round = &heard.proof
		}
		mu.Lock()
		round.add(request{r.Method, r.URL.String(), r.Header.Get("Authorization"), string(body)})
		mu.Unlock()
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
		return h.network.RoundTrip(r)
	})
	step(tapped)
	return heard
}

// The builds of the floor program.
const plainFloor, equippedFloor = "floor", "floor-equipped"

// floor makes a contender that follows stages: see the floor program.
func (b *bench) floor(program string, n name, stages ...stage) func() {
	plan := b.file("plan.json", string(must(json.Marshal(stages))))
	// It collects garbage as late as the client does.
	return func() { b.timed(n, 0, variables{"GOGC": "200"}, b.program(program), plan) }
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
	later := func(steps ...func(*host)) rounds {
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
		h.setting, start, invoke, complete)
	for _, program := range programs {
		dir, setting := must(os.MkdirTemp(h.dir, "floor")), h.floorSetting(program)
		mark, text, frozen, head := filepath.Join(dir, "pending"), filepath.Join(dir, "text"), filepath.Join(dir, "completion"), files(filepath.Join(dir, "head"))
		contenders = append(contenders,
			h.floor(program, name{"turn start", setting}, files(mark, text), head, start.proof, start.content, head),
			h.floor(program, name{"invoke", setting}, invoke.proof, head, invoke.content, head),
			h.floor(program, name{"turn complete", setting}, files(text, frozen), head, complete.proof, complete.content, head))
	}
	return contenders
}
