package commands

import (
	"cmp"
	"time"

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
		var bar *progressbar.ProgressBar
		if started := time.Now(); isTerminal(s.Stderr) {
			home.Progress = func(done, total int) {
				// Quick work shows no bar at all.
				if bar == nil && time.Since(started) > 200*time.Millisecond {
					bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(s.Stderr), progressbar.OptionShowCount(),
						progressbar.OptionSetDescription("conversations"), progressbar.OptionThrottle(80*time.Millisecond), progressbar.OptionClearOnFinish())
				}
				if bar != nil {
					_ = bar.Set(done)
				}
			}
		}
		defer func() {
			if bar != nil {
				_ = bar.Clear()
			}
		}()
		return run(s, home)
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
					table = append(table, append([]string{row.Conversation}, cells(row.Result)...))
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

// writeFailures folds the failures that an outage gives every conversation
// alike, so that the few which need a person stand out.
func writeFailures[T any](out *screen, rows []operator.Row[T]) {
	alike := map[string]int{}
	key := func(failure *fault.Error) string { return failure.Message + failure.NextAction }
	for _, row := range rows {
		if failure := fault.From(row.Err); failure != nil && failure.Retryable {
			alike[key(failure)]++
		}
	}
	for _, row := range rows {
		failure, name := fault.From(row.Err), cmp.Or(row.Conversation, row.Folder)
		if failure == nil || alike[key(failure)] < 0 {
			continue
		}
		if others := alike[key(failure)] - 1; others > 2 {
			name, alike[key(failure)] = name+" and "+count(others, "other"), -1
		}
		out.line("%s: %s\n  %s", name, failure.Message, failure.NextAction)
	}
}
