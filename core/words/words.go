// Package words helps to word messages for people.
package words

import (
	"strconv"
	"strings"
	"time"

	"github.com/xrash/smetrics"
)

// Closest returns the name that a mistyped word most likely means, or "".
func Closest(word string, names []string) (best string) {
	const likeness, longestWord = 0.78, 128
	if len(word) > longestWord {
		return ""
	}
	bestScore := likeness
	for _, name := range names {
		score := smetrics.JaroWinkler(word, name, 0.7, 4)
		// Such as id for call-id, and the reverse.
		if strings.HasSuffix(name, "-"+word) || strings.HasSuffix(word, "-"+name) {
			score = max(score, 0.9)
		}
		if score > bestScore {
			best, bestScore = name, score
		}
	}
	return best
}

// Count writes "1 event" or "3 events".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Relative writes a moment as "3 hours ago" or "in 29 days".
func Relative(t time.Time) string {
	d := time.Since(t).Abs()
	var span string
	switch {
	case t.IsZero():
		return "-"
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		span = Count(int(d.Minutes()), "minute")
	case d < 48*time.Hour:
		span = Count(int(d.Hours()), "hour")
	default:
		span = Count(int(d.Hours()/24), "day")
	}
	if t.After(time.Now()) {
		return "in " + span
	}
	return span + " ago"
}
