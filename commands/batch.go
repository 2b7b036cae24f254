package commands

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"bailinghub/core/batch"
	"bailinghub/core/words"
)

func batchCommand() *command {
	return &command{
		name: "batch", args: "TOOL FILE [name={column}]...", summary: "Run one action for each row of a spreadsheet, safe to rerun",
		about: "FILE is CSV, TSV, XLSX or JSON Lines, or - for stdin. Its columns are the arguments, unless pairs are given.\n" +
			"The whole file is checked before the first write. Each row's id runs at most once, so after any failure run\n" +
			"the same command again. Rate limits are waited out.",
		example: "bailinghub batch stock_adjust counts.csv --connection warehouse --id 'count-0412-{line}' --reason 'Recount of {sku}' --dry-run",
		flags: actionFlags(
			stringFlag("id", "each row's `ID`, with columns in braces"), stringFlag("reason", "`TEXT` for the audit trail, with columns in braces"),
			stringFlag("report", "write the rows and their outcomes to this .xlsx, .csv, .tsv or .txt `FILE`"),
			&cli.IntFlag{Name: "parallel", Usage: "run `N` rows at a time", Value: 1},
			stringFlag("rate", "keep to a `RATE` such as 120/m"),
			durationFlag("wait", "after the last row, wait up to this `DURATION` for approvals"),
			stringFlag("sheet", "read the workbook's sheet with this `NAME`"), stringFlag("encoding", "the file's `ENCODING`, such as gbk, if it is not Unicode"),
		),
		run: runBatch,
	}
}

func runBatch(s *step) (result, error) {
	overlapDiskWaits()
	request, err := s.batchRequest()
	if err != nil {
		return result{}, err
	}
	if s.flags.Bool("dry-run") {
		trial, err := s.client.TryBatch(s.ctx, request)
		return shown(trial, writeBatchTrial), err
	}
	bar := &progress{out: s.Stderr, label: "Rows"}
	defer bar.clear()
	if isTerminal(s.Stderr) {
		request.Progress = bar.set
	}
	request.Paused = func(pause time.Duration) {
		if pause >= 5*time.Second {
			bar.clear()
			s.notice("bailinghub: the Hub's rate limit is reached. Waiting %s.", pause.Round(time.Second))
		}
	}
	done, err := s.client.Batch(s.ctx, request)
	return shown(done, writeBatch), err
}

func (s *step) batchRequest() (request batch.Request, err error) {
	request = batch.Request{
		Tool: s.args[0], Path: s.inputName(s.args[1]), Pairs: s.args[2:], Stdin: s.Stdin, Sheet: s.flags.String("sheet"), Encoding: s.flags.String("encoding"),
		ID: s.flags.String("id"), Reason: s.flags.String("reason"), Expect: s.flags.String("expect"), AllowDuplicate: s.flags.Bool("allow-duplicate"),
		Parallel: s.flags.Int("parallel"), Wait: s.flags.Duration("wait"), Report: s.flags.String("report"),
	}
	if request.Connection, err = s.actionConnection(); err != nil {
		return request, err
	}
	if request.ID == "" {
		return request, s.usage("missing --id, such as --id 'refund-{order_id}'")
	}
	request.Rate, err = batch.ParseRate(s.flags.String("rate"))
	return request, err
}

// mostRowsShown keeps a summary on one screen.
const mostRowsShown = 20

func writeBatch(out *screen, done *batch.Result) {
	var table [][]string
	for _, row := range done.Rows {
		if row.Error != nil && len(table) < mostRowsShown {
			why := shortened(cmp.Or(row.Error.Detail, row.Error.Message), lineCells/2)
			table = append(table, []string{strconv.Itoa(row.Line), clipped(row.ID, idCells), inWords(cmp.Or(row.Settled, string(row.State))), why})
		}
	}
	if table != nil {
		out.table([]string{"LINE", "ID", "STATE", "WHY"}, table)
	}
	if len(table) == mostRowsShown {
		out.line("For every row, add --report FILE or --output json.")
	}
	out.line("%s: %s.", words.Count(done.Total, "row"), counts(
		counted{done.Executed - done.Replayed, "executed"}, counted{done.Replayed, "executed earlier"}, counted{done.Pending, "pending"}, counted{done.Refused, "refused"},
		counted{done.Unexpected, "unexpected"}, counted{done.Unknown, "unknown"}, counted{done.NotSent, "not sent"}))
	if !done.Delivered {
		out.line(undeliveredTrail)
	}
}

type counted struct {
	n    int
	what string
}

func counts(all ...counted) string {
	var said []string
	for _, count := range all {
		if count.n > 0 {
			said = append(said, fmt.Sprintf("%d %s", count.n, count.what))
		}
	}
	return cmp.Or(strings.Join(said, ", "), "nothing to do")
}

func writeBatchTrial(out *screen, trial *batch.Trial) {
	var table [][]string
	for _, row := range trial.Rows[:min(len(trial.Rows), 5)] {
		table = append(table, []string{strconv.Itoa(row.Line), clipped(row.ID, idCells), row.Would, clipped(string(row.Arguments), lineCells/2)})
	}
	if table != nil {
		out.table([]string{"LINE", "ID", "WOULD", "ARGUMENTS"}, table)
	}
	for _, equal := range trial.Equal {
		out.line("Line %d has the same arguments as line %d. Both would run.", equal.Line, equal.SameAs)
	}
	if trial.MoreEqual > 0 {
		out.line("So would %s that equal an earlier one.", words.Count(trial.MoreEqual, "more row"))
	}
	out.line("%s: %s.", words.Count(trial.Total, "row"), counts(counted{trial.WouldRun, "would run"}, counted{trial.WouldContinue, "would be continued"},
		counted{trial.WouldReplay, "closed already"}, counted{trial.WouldRefuse, "would repeat an open write"}))
	if trial.ApprovalRequired && trial.WouldRun > 0 {
		out.line("Each row needs its own approval.")
	}
	out.line("Nothing was changed.")
}
