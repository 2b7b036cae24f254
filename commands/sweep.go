package commands

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/operator"
	"bailinghub/core/words"
)

func allFlag(which string) cli.Flag { return boolFlag("all", "do this for every "+which) }

// oneOrAll picks between a command's two forms by --all.
func oneOrAll(one, all func(*step) (result, error)) func(*step) (result, error) {
	return func(s *step) (result, error) {
		switch {
		case !s.flags.Bool("all"):
			return one(s)
		case s.flags.IsSet("conversation") || s.flags.IsSet("history") || len(s.args) > 0:
			return result{}, s.usage("--all cannot be combined with one conversation, history or id")
		}
		return all(s)
	}
}

// swept shows a sweep: a table of what went well, then each failure with its
// remedy, then the summary. cells may return nil to leave a row out.
func swept[T any](rows []operator.Row[T], header []string, cells func(T) []string, summary string) result {
	return result{
		document: map[string]any{"conversations": rows, "total": len(rows), "failed": countFailed(rows)},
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

func countFailed[T any](rows []operator.Row[T]) (failed int) {
	for _, row := range rows {
		if row.Err != nil {
			failed++
		}
	}
	return failed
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
	folded := map[string]bool{}
	for _, row := range rows {
		failure := fault.From(row.Err)
		if failure == nil || folded[key(failure)] {
			continue
		}
		name := clipped(cmp.Or(row.Conversation, row.Folder), 2*idCells)
		if others := alike[key(failure)] - 1; others > 2 {
			name += " and " + words.Count(others, "other")
			folded[key(failure)] = true
		}
		out.line("%s", name)
		writeWrapped(out, "  ", failure.Message)
		writeWrapped(out, "  ", advise(failure.NextAction))
		if folded[key(failure)] && !failure.Retryable {
			out.line("  For the others, see `bailinghub status --all`, or add --output json.")
		}
	}
}
