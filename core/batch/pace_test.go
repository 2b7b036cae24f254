package batch

import (
	"slices"
	"testing"
	"time"

	"bailinghub/core/hub"
)

// paceAgainst sends rows one by one, on a pretend clock, to an app that allows
// perMinute calls. Others have just made some. It returns the time taken and the refusals.
func paceAgainst(p *pacer, rows, perMinute, byOthers int, callTime time.Duration) (taken time.Duration, refusals int) {
	start := time.Unix(1e9, 0)
	now, accepted := start, slices.Repeat([]time.Time{start}, byOthers)
	for rows > 0 {
		if pause := p.take(now); pause > 0 {
			now = now.Add(pause)
			continue
		}
		arrived := now.Add(callTime / 2)
		accepted = slices.DeleteFunc(accepted, func(at time.Time) bool { return arrived.Sub(at) >= time.Minute })
		now = now.Add(callTime)
		room := len(accepted) < perMinute
		if p.done(now, room); room {
			accepted, rows = append(accepted, arrived), rows-1
		} else {
			refusals++
			p.refused(now, time.Minute, hub.RateLimit{})
		}
	}
	return now.Sub(start), refusals
}

func TestAnUnnamedLimitIsLearned(t *testing.T) {
	for _, callTime := range []time.Duration{5 * time.Millisecond, 50 * time.Millisecond, 400 * time.Millisecond} {
		for _, byOthers := range []int{0, 115, 120} {
			const rows, perMinute = 6000, 120
			allowed := time.Duration(rows+byOthers) * time.Minute / perMinute
			if taken, refusals := paceAgainst(&pacer{}, rows, perMinute, byOthers, callTime); taken > allowed*11/10 || refusals > 10 {
				t.Errorf("calls of %s after %d by others: took %s of %s, with %d refusals", callTime, byOthers, taken, allowed, refusals)
			}
		}
	}
}

func TestARateEqualToTheLimitIsNeverRefused(t *testing.T) {
	taken, refusals := paceAgainst(&pacer{asked: Rate{120, time.Minute}}, 1200, 120, 0, 50*time.Millisecond)
	if refusals > 0 || taken < 595*time.Second || taken > 605*time.Second {
		t.Errorf("took %s, with %d refusals", taken, refusals)
	}
}

func TestParseRate(t *testing.T) {
	for written, want := range map[string]Rate{"": {}, "5/s": {5, time.Second}, "120/Min": {120, time.Minute}, "9/h": {9, time.Hour}} {
		if got, err := ParseRate(written); got != want || err != nil {
			t.Errorf("%q: got %v, %v", written, got, err)
		}
	}
	for _, written := range []string{"120", "0/m", "-1/s", "1.5/s", "5/ms"} {
		if _, err := ParseRate(written); err == nil {
			t.Errorf("%q was accepted", written)
		}
	}
}
