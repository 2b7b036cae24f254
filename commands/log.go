package commands

import (
	"bufio"
	"time"

	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/operator"
	"bailinghub/core/words"
)

func logCommand() *command {
	return &command{
		name: "log", summary: "List every write: when, who, why, and how it ended",
		about: "Reads local records only, across logins, oldest first. Arguments and results are never stored.\n" +
			"WHEN is a duration back from now (7d), a local date (2026-04-01) or a time (2026-04-01T09:00:00Z).",
		example: "bailinghub log --since 7d --tool order_refund\nbailinghub log --since 2026-04-01 --until 2026-05-01 --format csv >april.csv",
		flags: []cli.Flag{
			stringFlag("since", "only writes made or sent since `WHEN`"), stringFlag("until", "only writes made before `WHEN`"),
			stringFlag("connection", "only those of the person behind this connection's `NAME`, under any of their logins"),
			stringFlag("tool", "only those of this `TOOL`"), stringFlag("grep", "only those with this `TEXT` in their reason, ids, tool or person"),
			stringFlag("format", "print `csv|jsonl`; the CSV opens in Excel"),
		},
		run: runLog,
	}
}

func runLog(s *step) (result, error) {
	format, err := s.ownFormat("csv", "jsonl")
	if err != nil {
		return result{}, err
	}
	filter, err := s.logFilter()
	if err != nil {
		return result{}, err
	}
	entries, err := s.client.Log(s.ctx, filter)
	switch {
	case entries == nil:
		return result{written: format != ""}, err
	case format == "":
		return result{document: map[string]any{"entries": entries}, text: func(out *screen) { writeLog(out, entries) }}, err
	}
	write := s.writeLogAsJSONLines
	if format == "csv" {
		write = s.writeLogAsCSV
	}
	return silence, fault.Worst(err, errUnwritten(write(entries)))
}

// ownFormat reads a --format that takes the place of the JSON document. It is "" if not given.
func (s *step) ownFormat(formats ...string) (string, error) {
	switch {
	case !s.flags.IsSet("format"):
		return "", nil
	case s.flags.IsSet("get"):
		return "", s.usage("--get does not apply with --format")
	}
	return s.choice("format", formats...)
}

func errUnwritten(cause error) error {
	if cause == nil {
		return nil
	}
	return fault.StorageError.New("the output could not be written").Detailed("%v", cause).Next("Free some space, or write it elsewhere.")
}

func (s *step) logFilter() (filter operator.LogFilter, err error) {
	for _, flag := range []string{"connection", "tool", "grep"} {
		// An empty shell variable must not widen a report to everybody.
		if s.flags.IsSet(flag) && s.flags.String(flag) == "" {
			return filter, s.usage("--%s is empty", flag)
		}
	}
	filter = operator.LogFilter{Connection: s.flags.String("connection"), Tool: s.flags.String("tool"), Text: s.flags.String("grep")}
	if filter.Since, err = s.moment("since"); err == nil {
		filter.Until, err = s.moment("until")
	}
	return filter, err
}

// moment is zero if the flag is not given.
func (s *step) moment(flag string) (time.Time, error) {
	if !s.flags.IsSet(flag) {
		return time.Time{}, nil
	}
	value := s.flags.String(flag)
	if ago, err := time.ParseDuration(respell(&cli.DurationFlag{}, value)); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if moment, err := time.ParseInLocation(layout, value, time.Local); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, s.usage("--%s needs a duration such as 7d, a date such as 2026-04-01, or a time such as 2026-04-01T09:00:00Z, not %q", flag, value)
}

func writeLog(out *screen, entries []operator.LogEntry) {
	for _, e := range entries {
		state := describeState(e.State, e.Settled, e.Open)
		out.line("%s  %s  %s: %s", e.Time.Local().Format("2006-01-02 15:04 MST"), ledger.ShortID(e.InvocationID), e.Tool, state)
		writeOrigin(out, "  ", e.Person, e.ID, e.Reason)
	}
	out.line("%s.", words.Count(len(entries), "write"))
}

func (s *step) writeLogAsJSONLines(entries []operator.LogEntry) error {
	out := bufio.NewWriterSize(s.Stdout, 64<<10)
	for _, entry := range entries {
		encoded, err := encodeDocument(entry, nil)
		if err != nil {
			return err
		}
		// The buffer keeps its first error.
		_, _ = out.Write(append(escape(encoded, s.flags.Bool("ascii")), '\n'))
	}
	return out.Flush()
}
