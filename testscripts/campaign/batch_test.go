package campaign

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"bailinghub/core/sandbox"
)

// newRows makes the calls of a file. Each can also be made by `call`, under the same id.
func (h *harness) newRows(p person, tool string, n int) (rows []*call) {
	for range n {
		rows = append(rows, h.newCall(call{as: p, tool: tool}))
	}
	return rows
}

// batchOf saves the rows as a file, in this order.
func batchOf(rows []*call) command {
	lines := []string{"id,ticket"}
	for _, row := range rows {
		lines = append(lines, row.id+","+row.ticket)
	}
	file := must(os.CreateTemp(scratch, "rows*.csv"))
	must(file.WriteString(strings.Join(lines, "\n")))
	must(0, file.Close())
	cmd := command{as: rows[0].as, rows: slices.Clone(rows)}
	return cmd.with("batch", rows[0].tool, file.Name(), "--connection", cmd.as.alias(), "--id", "{id}")
}

// beginRows withdraws what the host was told of rows that had not run.
func (h *harness) beginRows(r *run) {
	for _, c := range r.rows {
		h.require(!c.notSent || h.effectsOf(c) == 0, notSentIsTrue, "%s ran after the host was told that it had not", c.id)
		c.running, c.lastStart, c.notSent = c.running+1, r.number, false
	}
	r.alone = !slices.ContainsFunc(r.rows, func(c *call) bool { return c.running > 1 })
}

// checkRows is checkCall for each row that the batch reports.
func (h *harness) checkRows(r *run) {
	for _, c := range r.rows {
		c.running--
		// Ctrl-C can stop a batch before it has looked at every row.
		if r.dead || r.fault.mishap == interrupt && !r.get("rows").Exists() && r.exit != 0 {
			continue
		}
		state, effects := r.stateOf(c), h.effectsOf(c)
		executed := state == "executed" || r.exit == 0
		h.require(!executed || effects == 1, executedIsTrue, "%s is said to be executed, and has %d effects", c.id, effects)
		h.require(!c.executed || !r.alone || r.struck || executed, executedIsTrue, "%s had been executed, and is now %q", c.id, state)
		c.executed = c.executed || executed && r.exit != 9
		c.notSent = r.alone && c.lastStart == r.number && (state == "denied" || state == "not_dispatched")
		h.require(!c.notSent || effects == 0, notSentIsTrue, "%s is said to be %s, and has run", c.id, state)
	}
}

func (r *run) stateOf(row *call) string {
	return r.get(fmt.Sprintf("rows.#(id==%q).state", row.id)).Str
}

// limitRate has a tool's rate limit refuse the next dispatches.
func (h *harness) limitRate(times int) {
	h.note("hub: a rate limit refuses %d dispatches", times)
	must(h.control.AddFault(context.Background(), sandbox.Fault{Kind: "rate-limit", Times: times, RetryAfterMS: 20}))
}

// decideRows approves the pending approvals, except that it denies those of these rows.
func (h *harness) decideRows(denied ...*call) {
	for _, approval := range h.hub.State().Approvals {
		if approval.Status == "pending" {
			approve := !slices.ContainsFunc(denied, func(c *call) bool { return c.ticket == approval.Arguments["ticket"] })
			h.note("hub: %s approved=%t", approval.Arguments["ticket"], approve)
			must(h.control.Decide(context.Background(), fmt.Sprint(approval.ID), approve))
		}
	}
}

// playBatch has attempt fail or kill a batch again and again, while its file and its
// world change. Then the batch alone must bring every row to its end.
func playBatch(h *harness, random *rand.Rand, attempt func(command)) {
	h.logIn(alice, bob)
	tool := pick(random, noteTool, refundTool, refundTool)
	rows := h.newRows(bob, tool, 4+random.IntN(5))
	var denied []*call
	if tool == refundTool {
		denied = slices.Clone(rows[:1+random.IntN(2)])
	}
	h.limitRate(1 + random.IntN(2))
	for range 3 + random.IntN(6) {
		attempt(batchOf(rows).with("--parallel", pick(random, "1", "4")))
		pick(random,
			func() { h.decideRows(denied...) },
			func() { h.decideRows(denied...) },
			func() { h.run(login(bob)) },
			func() { h.limitRate(1) },
			h.refuseNextCall,
			h.deliverDelayed,
			func() { h.run(pick(random, rows...).command()) },
			func() { h.run(pick(random, syncAll(), resumeAll(), prune())) },
		)()
		if random.IntN(2) == 0 {
			random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		}
	}

	h.note("-- the batch is left in peace")
	must(h.control.ClearFaults(context.Background()))
	h.deliverDelayed()
	h.run(batchOf(rows))
	h.decideRows(denied...)
	last := h.run(batchOf(rows))
	// A login is lost only with the answer to a token refresh, and its rows then wait for a person.
	lost := slices.ContainsFunc(h.hub.State().Sessions, func(s sandbox.Session) bool { return s.Refreshes > 0 && h.excused(s.SessionID) })
	for _, c := range rows {
		want := "executed"
		if slices.Contains(denied, c) {
			want = "denied"
		}
		h.require(last.stateOf(c) == want || lost, repeatFinishes, "%s ends as %q, not %s", c.id, last.stateOf(c), want)
		figures.add("batches: rows that ended "+last.stateOf(c), 1)
	}
	h.audit()
	figures.add("batches", 1)
}

func TestBatchesThatFail(t *testing.T) {
	t.Parallel()
	for i := range uint64(size(20, 2_000)) {
		random, h := rand.New(rand.NewPCG(seed, i)), (*harness)(nil)
		synctest.Test(t, func(*testing.T) {
			h = newHarness(sandbox.CoreCurrent)
			playBatch(h, random, func(cmd command) {
				f := pick(random,
					fault{at: "read", skip: random.IntN(120)}, fault{at: "write", skip: random.IntN(30)}, fault{at: "remove", skip: random.IntN(6)},
					fault{at: "GET", skip: random.IntN(6)}, fault{at: "POST", skip: random.IntN(8)}, fault{at: invokeEndpoint, skip: random.IntN(4)})
				f.mishap = pick(random, mishapsAt(f.at)...)
				if h.runWith(cmd, f, nil).fired {
					figures.add("batches: faults that struck", 1)
				}
			})
		})
		report(t, fmt.Sprint("batch ", i), h)
	}
}

func TestBatchesThatAreKilled(t *testing.T) {
	t.Parallel()
	requireBinary(t)
	k := &killer{random: rand.New(rand.NewPCG(seed, 0)), landed: &atomic.Int64{}, lifetimes: map[string]time.Duration{}}
	for k.landed.Load() < int64(size(15, 1_000)) {
		h := newHarnessOnFiles(sandbox.CoreCurrent)
		playBatch(h, k.random, func(cmd command) { k.attempt(h, cmd, true) })
		report(t, "a batch", h)
		h.close()
	}
}
