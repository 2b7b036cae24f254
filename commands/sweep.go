package commands

import (
	"cmp"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/rivo/uniseg"
	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/operator"
)

func allFlag(which string) cli.Flag { return boolFlag("all", "do this for every "+which) }

// withHome adapts a command that works across conversations.
func withHome(run func(*step, operator.Home) (result, error)) func(*step) (result, error) {
	return func(s *step) (result, error) {
		connections, err := s.connections()
		if err != nil {
			return result{}, err
		}
		home := operator.Home{Connections: connections}
		if isTerminal(s.Stderr) {
			bar := &progress{out: s.Stderr}
			home.Progress = bar.set
			defer bar.set(0, 0)
		}
		return run(s, home)
	}
}

// progress shows a sweep that takes a while, even if none of it has finished.
type progress struct {
	out         io.Writer
	mu          sync.Mutex
	done, total int
	delay       *time.Timer
	bar         *progressbar.ProgressBar
}

func (p *progress) set(done, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.done, p.total = done, total; {
	case done == total:
		if p.bar != nil {
			// The whole line, since the terminal may have echoed ^C after the bar.
			_, _ = io.WriteString(p.out, "\r"+strings.Repeat(" ", lineCells)+"\r")
		}
		p.bar, p.delay = nil, nil
	case p.bar != nil:
		_ = p.bar.Set(done)
	case p.delay == nil:
		p.delay = time.AfterFunc(200*time.Millisecond, p.show)
	}
}

func (p *progress) show() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done < p.total && p.bar == nil {
		p.bar = progressbar.NewOptions(p.total, progressbar.OptionSetWriter(p.out), progressbar.OptionShowCount(), progressbar.OptionSetWidth(30),
			progressbar.OptionSetDescription("Conversations"), progressbar.OptionThrottle(80*time.Millisecond), progressbar.OptionSetPredictTime(false))
		_ = p.bar.Set(p.done)
	}
}

// oneOrAll picks between a command's two forms by --all.
func oneOrAll(one func(*step) (result, error), all func(*step, operator.Home) (result, error)) func(*step) (result, error) {
	return func(s *step) (result, error) {
		switch {
		case !s.flags.Bool("all"):
			return one(s)
		case s.flags.IsSet("conversation") || s.flags.IsSet("history") || len(s.args) > 0:
			return result{}, s.usage("--all cannot be combined with one conversation, history or id")
		}
		return withHome(all)(s)
	}
}

// swept shows a sweep: a table of what went well, then each failure with its
// remedy, then the summary. cells may return nil to leave a row out.
func swept[T any](rows []operator.Row[T], header []string, cells func(T) []string, summary string) result {
	failed := 0
	for _, row := range rows {
		if row.Err != nil {
			failed++
		}
	}
	return result{
		document: map[string]any{"conversations": rows, "total": len(rows), "failed": failed},
		text: func(out *screen) {
			var table [][]string
			for _, row := range rows {
				if row.Err == nil && cells(row.Result) != nil {
					table = append(table, append([]string{clipped(row.Conversation, idCells)}, cells(row.Result)...))
				}
			}
			if table != nil {
				out.table(append([]string{"CONVERSATION"}, header...), table)
			}
			writeFailures(out, rows)
			if summary != "" {
				out.line("%s", summary)
			}
		},
	}
}

// writeFailures folds the failures that an outage or a revoked login gives many
// conversations alike, so that the few others stand out.
func writeFailures[T any](out *screen, rows []operator.Row[T]) {
	alike := map[string]int{}
	key := func(failure *fault.Error) string {
		if failure.Retryable {
			return failure.Message
		}
		return failure.Code.Name
	}
	for _, row := range rows {
		if row.Err != nil {
			alike[key(fault.From(row.Err))]++
		}
	}
	for _, row := range rows {
		failure, name := fault.From(row.Err), clipped(cmp.Or(row.Conversation, row.Folder), 2*idCells)
		if failure == nil || alike[key(failure)] < 0 {
			continue
		}
		others := alike[key(failure)] - 1
		if others > 2 {
			name, alike[key(failure)] = name+" and "+count(others, "other"), -1
		}
		out.line("%s", name)
		writeWrapped(out, "  ", failure.Message)
		writeWrapped(out, "  ", failure.NextAction)
		if others > 2 && !failure.Retryable {
			out.line("  For the others, see `bailinghub status --all`, or add --output json.")
		}
	}
}

// Lists are laid out for a terminal of 80 columns.
const (
	lineCells = 79
	idCells   = 28
)

// clipped shortens text in its middle, since ids tend to differ at either end.
func clipped(text string, cells int) string {
	if text = forTerminal(text); uniseg.StringWidth(text) <= cells {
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

// writeWrapped breaks prose between words, indenting each further line as far as
// the prefix reaches. A `command` is never broken, so it can still be copied.
func writeWrapped(out *screen, prefix, prose string) {
	line, indent := prefix, strings.Repeat(" ", uniseg.StringWidth(prefix))
	var word string
	for piece := range strings.SplitAfterSeq(prose+" ", " ") {
		if word += piece; piece != "" && strings.Count(word, "`")%2 == 1 {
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
