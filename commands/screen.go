package commands

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/rivo/uniseg"
)

// screen collects text for a person. Nothing written to it can drive a terminal.
type screen struct{ out strings.Builder }

func (s *screen) String() string { return s.out.String() }

func (s *screen) line(format string, args ...any) {
	s.out.WriteString(forTerminal(fmt.Sprintf(format, args...)) + "\n")
}

// table aligns columns by their width on a terminal, where a Chinese
// character takes two cells. The header may be nil.
func (s *screen) table(header []string, rows [][]string) {
	if header != nil {
		rows = slices.Insert(rows, 0, header)
	}
	var widths []int
	for _, row := range rows {
		for i := range row {
			row[i] = strings.NewReplacer("\n", " ", "\t", " ").Replace(forTerminal(row[i]))
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
	}
	for _, row := range rows {
		var padded strings.Builder
		for i, cell := range row {
			padded.WriteString(cell + strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)+2))
		}
		s.line("%s", strings.TrimRight(padded.String(), " "))
	}
}

var escapeSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)`)
})

// forTerminal drops escape sequences, controls other than newline and tab, and
// the marks that reorder text.
func forTerminal(s string) string {
	if strings.Contains(s, "\x1b") {
		s = escapeSequence().ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, s)
}

// count writes "1 event" or "3 events".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// relative writes a moment as "3 hours ago" or "in 29 days".
func relative(t time.Time) string {
	d := time.Since(t).Abs()
	var span string
	switch {
	case t.IsZero():
		return "-"
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		span = count(int(d.Minutes()), "minute")
	case d < 48*time.Hour:
		span = count(int(d.Hours()), "hour")
	default:
		span = count(int(d.Hours()/24), "day")
	}
	if t.After(time.Now()) {
		return "in " + span
	}
	return span + " ago"
}
