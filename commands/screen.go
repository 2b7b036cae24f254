package commands

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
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
	oneLine := strings.NewReplacer("\n", " ", "\t", " ")
	var widths []int
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine.Replace(forTerminal(row[i]))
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

// inWords writes a state such as awaiting_approval for a person.
func inWords[S ~string](state S) string { return strings.ReplaceAll(string(state), "_", " ") }

// Lists are laid out for a terminal of 80 columns.
const (
	lineCells = 79
	idCells   = 28
)

// clipped shortens text in its middle, since ids tend to differ at either end.
func clipped(text string, cells int) string {
	text = forTerminal(text)
	if uniseg.StringWidth(text) <= cells {
		return text
	}
	var head, tail strings.Builder
	before, total := 0, uniseg.StringWidth(text)
	for letters := uniseg.NewGraphemes(text); letters.Next(); before += letters.Width() {
		if before+letters.Width() <= cells/2 {
			head.WriteString(letters.Str())
		} else if total-before <= (cells-1)/2 {
			tail.WriteString(letters.Str())
		}
	}
	return head.String() + "…" + tail.String()
}

// shortened keeps the beginning of prose.
func shortened(prose string, cells int) string {
	if uniseg.StringWidth(prose) <= cells {
		return prose
	}
	var head strings.Builder
	for letters, used := uniseg.NewGraphemes(prose), 1; letters.Next() && used+letters.Width() <= cells; used += letters.Width() {
		head.WriteString(letters.Str())
	}
	return strings.TrimRight(head.String(), " ") + "…"
}

// writeWrapped breaks prose between words, indenting each further line as far as
// the prefix reaches. A `command` is never broken, so it can still be copied.
func writeWrapped(out *screen, prefix, prose string) {
	line, indent := prefix, strings.Repeat(" ", uniseg.StringWidth(prefix))
	var word string
	for piece := range strings.SplitAfterSeq(prose+" ", " ") {
		word += piece
		if piece != "" && strings.Count(word, "`")%2 == 1 {
			continue
		}
		if len(line) > len(prefix) && uniseg.StringWidth(line+word) > lineCells+1 {
			out.line("%s", strings.TrimRight(line, " "))
			line = indent
		}
		line, word = line+word, ""
	}
	out.line("%s", strings.TrimRight(line, " "))
}
