//go:build unix

package main

import (
	"fmt"
	"strings"
	"time"

	"bailinghub/core/sandbox"
)

// loopOfCalls is the least that a row took in a shell loop around 0.1.0's `call`.
const loopOfCalls = 8 * roundTrip

// runBatch times a file of new rows, whose ids have leading zeros as people's often do.
func (h *host) runBatch(rows int, flags ...string) *samples {
	var file strings.Builder
	file.WriteString("number,order_id,note\n")
	for i := range rows {
		fmt.Fprintf(&file, "%06d,A-1001,Recounted shelf %d\n", i, i)
	}
	done := h.step("batch", append([]string{
		"batch", "order_note_add", h.file("rows.csv", file.String()), "--connection", member(0), "--id", uniqueID() + "-{number}", "--reason", "Recount {number} of {order_id}",
	}, flags...)...)
	if done.Get("executed").Int() != int64(rows) || !done.Get("delivered").Bool() {
		failf("a batch should have executed and delivered %d rows: %.300s", rows, done)
	}
	return h.of("batch", h.setting)
}

func measureBatch(b *bench) {
	rows := b.size(2000)
	for _, run := range []struct {
		parallel int
		faster   float64
	}{{1, 6}, {16, 60}} {
		hub := b.startDistantHub(nil)
		h := b.logIn(hub, fmt.Sprint("`--parallel ", run.parallel, "`"), 1, nil)
		files := countFiles(h.home())
		must(hub.Set(b.ctx, sandbox.Settings{ClearRequests: true}))
		taken := median(h.runBatch(rows, "--parallel", fmt.Sprint(run.parallel)))
		faster := float64(rows) * loopOfCalls.Seconds() / taken.Seconds()
		b.add(row{
			fmt.Sprintf("Network, `batch` of %s rows, %s", showCount(rows), h.setting), showTime(taken),
			fmt.Sprintf("%.1f× as fast as eight round trips a row", faster), fmt.Sprintf("≥ %g×", run.faster), faster >= run.faster,
		})
		if run.parallel == 1 {
			requests, kept := float64(len(must(hub.State(b.ctx)).Requests))/float64(rows), float64(countFiles(h.home())-files)/float64(rows)
			b.add(row{"Requests and files for a row of that batch", fmt.Sprintf("%.2f and %.2f", requests, kept), "", "≤ 1.2 each", max(requests, kept) <= flat})
		}
	}
}

// measureLimitedBatch mostly waits. The Hub's window slides, so the first minute's
// rows may leave at once, and the last minute's take only their round trips.
func measureLimitedBatch(b *bench) {
	const perMinute, minutes = 120, 4
	hub := b.startDistantHub(nil)
	h := b.logIn(hub, "limited", 1, nil)
	must(hub.Set(b.ctx, sandbox.Settings{ClientRateLimit: new(perMinute)}))
	b.addRatio(fmt.Sprintf("Network, `batch` of %d rows under a limit of %d a minute, with no `--rate`", perMinute*minutes, perMinute),
		median(h.runBatch(perMinute*minutes)), "the least that the limit allows", (minutes-1)*time.Minute+perMinute*roundTrip, 1.1)
}

func measureLargeBatch(b *bench) {
	few, many := b.size(10000), b.size(100000)
	small := b.logIn(b.startHub(), "few", 1, nil).runBatch(few, "--parallel", "16")
	large := b.logIn(b.startHub(), "many", 1, nil).runBatch(many, "--parallel", "16")
	b.addRatio(fmt.Sprintf("Loopback, one of %s rows of a `batch --parallel 16`", showCount(many)), median(large)/time.Duration(many),
		"one of "+showCount(few), median(small)/time.Duration(few), flat)
	b.addMemory("that batch", 100*mebibyte, large)
}
