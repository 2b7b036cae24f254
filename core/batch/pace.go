package batch

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

// Rate allows Count calls in any Window. Its zero value allows any number.
type Rate struct {
	Count  int
	Window time.Duration
}

func (r Rate) gap() time.Duration { return r.Window / time.Duration(max(r.Count, 1)) }

// ParseRate reads a rate such as 120/m. An empty one is no limit.
func ParseRate(written string) (Rate, error) {
	parts := regexp.MustCompile(`^([1-9][0-9]{0,8}) ?/ ?(s|sec|second|m|min|minute|h|hour)$`).FindStringSubmatch(strings.ToLower(written))
	switch {
	case written == "":
		return Rate{}, nil
	case parts == nil:
		return Rate{}, fault.Usage.New("the rate %.40q is not a count for each second, minute or hour", written).Next("Write it like 5/s, 120/m or 1000/h.")
	}
	count, _ := strconv.Atoi(parts[1])
	return Rate{count, map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour}[parts[2][0]]}, nil
}

// pacer says when the next call may leave. The Hub's limits are sliding windows, so
// a call waits until a window has passed since the answer to the call Count before it.
type pacer struct {
	mu sync.Mutex
	// asked is the user's rate, which also spaces calls evenly. learned is the Hub's.
	asked, learned Rate
	// An app's limit is shared, and the Hub does not name it. So one that was counted
	// holds for trustedCalls, and for four times as many windows each time it is confirmed.
	trustedCalls, trustedWindows, lastCounted int
	// notBefore is set by a refusal, and nextDue by the user's rate.
	notBefore, nextDue time.Time
	// answered has the times of the recent calls that the Hub accepted, oldest first.
	answered []time.Time
	inFlight int
}

const (
	appWindow          = time.Minute
	mostTrustedWindows = 32
	// recheck is for a call that waits on the answer to another.
	recheck = 20 * time.Millisecond
)

// wait returns when a call may leave, and the caller must then call done. Each pause
// is first shown to pausing, which may end ctx.
func (p *pacer) wait(ctx context.Context, pausing func(time.Duration)) error {
	for ctx.Err() == nil {
		pause := p.take(time.Now())
		if pause <= 0 {
			return nil
		}
		pausing(pause)
		sleep(ctx, pause)
	}
	return context.Cause(ctx)
}

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}

// take lets a call leave, or says how long to wait before asking again.
func (p *pacer) take(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	pause := max(p.notBefore.Sub(now), p.nextDue.Sub(now), p.untilRoom(p.asked, now), p.untilRoom(p.learned, now))
	if pause > 0 {
		return pause
	}
	p.inFlight++
	if p.asked.Count > 0 {
		// Counted from when the call was due, so that small delays do not add up.
		p.nextDue = later(p.nextDue, now.Add(-p.asked.gap())).Add(p.asked.gap())
	}
	return 0
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (p *pacer) untilRoom(limit Rate, now time.Time) time.Duration {
	switch room := limit.Count - p.inFlight; {
	case limit.Count == 0 || room > len(p.answered):
		return 0
	case room <= 0:
		return recheck
	default:
		return p.answered[len(p.answered)-room].Add(limit.Window).Sub(now)
	}
}

// done ends a call. It is accepted if the Hub counted it against its limits.
func (p *pacer) done(now time.Time, accepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inFlight--
	for len(p.answered) > 0 && now.Sub(p.answered[0]) > max(appWindow, p.asked.Window, p.learned.Window) {
		p.answered = p.answered[1:]
	}
	if !accepted {
		// A poll or a replay uses up none of the rate.
		p.nextDue = p.nextDue.Add(-p.asked.gap())
		return
	}
	p.answered = append(p.answered, now)
	if p.trustedCalls--; p.trustedCalls == 0 {
		p.learned = Rate{}
	}
}

// refused holds every call back for as long as the Hub asks, and learns its limit.
// It reports whether this began a pause, since calls side by side are refused together.
func (p *pacer) refused(now time.Time, retryAfter time.Duration, limit hub.RateLimit) (began bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	began = now.Add(retryAfter).Sub(p.notBefore) > retryAfter/2
	p.notBefore = later(p.notBefore, now.Add(retryAfter))
	switch {
	case limit.Count > 0 && limit.WindowSeconds > 0:
		p.learned, p.trustedCalls = Rate{limit.Count, time.Duration(limit.WindowSeconds) * time.Second}, 0
	case retryAfter > appWindow/2:
		p.countAppLimit(now, began)
	}
	return began
}

func (p *pacer) countAppLimit(now time.Time, began bool) {
	counted := 0
	for _, at := range p.answered {
		if now.Sub(at) < appWindow {
			counted++
		}
	}
	if began {
		confirmed := counted >= p.lastCounted*9/10 && counted <= p.lastCounted*11/10
		if p.trustedWindows = min(4*p.trustedWindows, mostTrustedWindows); !confirmed || p.trustedWindows == 0 {
			p.trustedWindows = 1
		}
	}
	p.learned, p.lastCounted, p.trustedCalls = Rate{counted, appWindow}, counted, counted*(1+p.trustedWindows)
}
