//go:build unix

package main

import (
	"testing"
	"time"
)

func TestRowsAreJudgedByTheirTargets(t *testing.T) {
	results := table{warmingUp: true}
	results.record(label{"invoke", "old"}, sample{time.Hour, 99 * mebibyte})
	results.warmingUp = false
	for _, ms := range []time.Duration{10, 47, 12, 11} {
		results.record(label{"start", "fresh"}, sample{100 * time.Millisecond, mebibyte})
		results.record(label{"start", "old"}, sample{101 * time.Millisecond, mebibyte})
		results.record(label{"invoke", "fresh"}, sample{10 * time.Millisecond, mebibyte})
		results.record(label{"invoke", "old"}, sample{ms * time.Millisecond, int64(ms) * mebibyte})
	}
	results.addWorst("Medians", "old", "fresh", median, flat)
	results.addWorst("Means", "old", "fresh", mean, flat)
	results.addWorst("Unbounded", "old", "fresh", mean, noTarget)
	results.addMemory("a step", stepMemory, results.in("old")...)
	results.addMemory("an archive", largeMemory, results.in("old")...)
	for i, want := range []string{
		"| Medians: the worst of 2 steps, `invoke` | 11.5 ms | 1.15× fresh (10.0 ms) | ≤ 1.2× | yes |\n",
		"| Means: the worst of 2 steps, `invoke` | 20.0 ms | 2.00× fresh (10.0 ms) | ≤ 1.2× | **no** |\n",
		"| Unbounded: the worst of 2 steps, `invoke` | 20.0 ms | 2.00× fresh (10.0 ms) |  |  |\n",
		"| Peak memory, a step | 47.0 MiB |  | ≤ 20 MiB | **no** |\n",
		"| Peak memory, an archive | 47.0 MiB |  | ≤ 48 MiB | yes |\n",
	} {
		if got := results.rows[i].String(); got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}
