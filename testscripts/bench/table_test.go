//go:build unix

package main

import (
	"testing"
	"time"
)

func TestRowsAreJudgedByTheirTargets(t *testing.T) {
	fresh, old := name{"invoke", "fresh"}, name{"invoke", "old"}
	results := table{warmingUp: true}
	results.record(old, sample{time.Hour, 99 * mebibyte})
	results.warmingUp = false
	for _, ms := range []time.Duration{10, 47, 12, 11} {
		results.record(fresh, sample{10 * time.Millisecond, mebibyte})
		results.record(old, sample{ms * time.Millisecond, int64(ms) * mebibyte})
	}
	results.row(old, fresh, target{ratio: 1.2, memory: stepMemory})
	results.row(old, fresh, target{ratio: 1.2, memory: archiveMemory, amortised: true})
	for i, want := range []string{
		"| invoke, old | 4 | 11.50 |  | invoke, fresh: 10.00 | 1.15× | 47.0 | ≤ 1.2× met; ≤ 20 MiB **missed** |\n",
		"| invoke, old | 4 | 11.50 | 20.00 | invoke, fresh: 10.00 | 1.15× (means 2×) | 47.0 | ≤ 1.2× **missed**; ≤ 48 MiB met |\n",
	} {
		if results.rows[i] != want {
			t.Errorf("got  %swant %s", results.rows[i], want)
		}
	}
	if results.targets != 4 || results.missed != 2 {
		t.Errorf("%d of %d targets missed, want 2 of 4", results.missed, results.targets)
	}
}
