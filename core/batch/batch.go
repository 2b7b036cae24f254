// Package batch makes one call of a tool for each row of a file.
//
//	plan*.go, cells*.go  turn rows into calls, and check the file on its own
//	batch.go             check the rows against the ledger, before the first write
//	run.go, part.go      send them, some hundreds to a conversation
//	pace.go              keep within rate limits
//	result.go, report.go say what became of them
package batch

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"time"

	"bailinghub/core/call"
	"bailinghub/core/catalog"
	"bailinghub/core/connection"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/sheet"
	"bailinghub/core/text"
)

// Limits of a batch.
const (
	MaxParallel    = 64
	maxReasonUnits = 4000
)

// Request is a file, and how to make calls of it.
type Request struct {
	Connection, Tool string
	// Path is "-" for Stdin.
	Path            string
	Stdin           io.Reader
	Sheet, Encoding string
	// ID, Reason and Pairs are templates, with columns in braces.
	ID, Reason string
	Pairs      []string

	Expect         string
	AllowDuplicate bool
	Parallel       int
	Rate           Rate
	// Wait is how long to stay with the rows that are pending after the last one.
	Wait time.Duration
	// Report, if set, is the path of the report.
	Report string

	// Progress and Paused, if set, are told of each finished row and each rate limit.
	Progress func(done, total int)
	Paused   func(time.Duration)
}

type respelling struct {
	line                         int
	id, earlierID, earlierRecord string
}

// batch is a file that has passed every check.
type batch struct {
	call.Login
	request Request
	login   connection.Connection
	catalog *hub.ToolList
	tool    hub.Tool
	file    *sheet.File
	plan    *Plan
	checked Checked
	// results has what is known of each row, at first from the ledger.
	results []RowResult
	// records has a sorted hash of each row's record name.
	records []uint64
	seed    maphash.Seed
	// earlier has the conversations in which earlier commands made calls of these rows.
	earlier map[string]bool
	// respelled has the new rows whose ids look like those of earlier writes.
	respelled []respelling
}

// open checks the whole file, and changes nothing. The caller must close the file.
func open(ctx context.Context, connections *connection.Manager, request Request) (*batch, error) {
	if request.Parallel < 1 || request.Parallel > MaxParallel {
		return nil, fault.Usage.New("from 1 to %d rows can run at a time", MaxParallel)
	}
	mapping, err := ParseMapping(request.ID, request.Reason, request.Pairs)
	if err = cmp.Or(err, invocation.CheckCondition(request.Expect)); err != nil {
		return nil, err
	}
	b := &batch{Login: call.Login{Connections: connections, Name: request.Connection}, request: request, seed: maphash.MakeSeed(), earlier: map[string]bool{}}
	if b.file, err = sheet.Open(ctx, request.Path, request.Stdin, sheet.Options{Sheet: request.Sheet, Encoding: request.Encoding, Columns: mapping.Columns()}); err != nil {
		return nil, err
	}
	if err := b.check(ctx, mapping); err != nil {
		b.file.Close()
		return nil, err
	}
	return b, nil
}

func (b *batch) check(ctx context.Context, mapping Mapping) (err error) {
	if b.login, b.catalog, err = b.Catalog(ctx, false); err != nil {
		return err
	}
	if b.tool, err = invocation.FindTool(b.catalog, b.request.Tool); err != nil {
		return err
	}
	b.catalog.Tools = []hub.Tool{b.tool}
	if b.plan, err = NewPlan(catalog.Tool(b.tool), mapping, b.file); err != nil {
		return err
	}
	var conflicts Checked
	b.checked, err = b.plan.Check(ctx, func(row Row) error {
		err := b.admit(ctx, row)
		if fault.Is(err, fault.IDConflict) {
			conflicts.add(Problem{Line: row.Line, Message: fmt.Sprintf("%.100q: %s", row.ID, fault.From(err).Message)})
			return nil
		}
		return err
	})
	if err == nil && conflicts.Problems != nil {
		// If rows have moved under their ids, one with a new id may repeat an old write.
		return fault.IDConflict.New("%s", fault.From(conflicts.failure()).Message).
			Next("Nothing was sent. Put those rows back as they ran, or give them new ids if they are new writes.")
	}
	slices.Sort(b.records)
	return cmp.Or(err, b.checkSpellings())
}

// checkSpellings goes further than `call`, which refuses such an id only with equal
// arguments. Where Excel has turned 007 into 7 in the id, it has in the arguments too.
func (b *batch) checkSpellings() error {
	var found Checked
	for _, row := range b.respelled {
		if !b.hasRecord(row.earlierRecord) {
			found.add(Problem{Line: row.line, Message: fmt.Sprintf("the id %+.100q differs from the earlier %+.100q only in leading zeros or spaces, so the row may have run; "+
				"restore the earlier id, or give it one that differs by more", row.id, row.earlierID)})
		}
	}
	return found.failure()
}

// admit asks the ledger about a row that is good in itself.
func (b *batch) admit(ctx context.Context, row Row) error {
	if units := text.Units(row.Reason); units > maxReasonUnits {
		return fault.InputTooLarge.New("the reason is %d characters long, and may have %d", units, maxReasonUnits)
	}
	forecast, err := b.foresee(ctx, row)
	if err == nil && forecast.New {
		err = row.NewIDError
	}
	if err != nil {
		return err
	}
	result := RowResult{Line: row.Line, ID: row.ID, work: forecast.New || forecast.Unfinished || hasAnswerToRead(forecast.Outcome)}
	for _, earlier := range forecast.Lookalikes() {
		if forecast.New {
			b.respelled = append(b.respelled, respelling{row.Line, row.ID, earlier.CallID, earlier.Name()})
		}
	}
	result.set(forecast.Outcome, forecast.Verdict)
	b.results = append(b.results, result)
	b.records = append(b.records, maphash.String(b.seed, b.recordOf(row)))
	if forecast.Conversation != "" {
		b.earlier[forecast.Conversation] = true
	}
	return nil
}

// hasAnswerToRead reports a failed row whose reason only the Hub has kept.
func hasAnswerToRead(outcome invocation.Outcome) bool {
	return outcome.Settled == "" && slices.Contains([]ledger.State{ledger.BusinessRejected, ledger.RejectedBeforeDispatch, ledger.Unexpected}, outcome.State)
}

func (b *batch) foresee(ctx context.Context, row Row) (invocation.Forecast, error) {
	return invocation.Foresee(ctx, b.Connections, &part{batch: b}, b.requestFor(row))
}

func (b *batch) recordOf(row Row) string { return ledger.RecordName(b.ID(row.ID).Invocation()) }

func (b *batch) hasRecord(name string) bool {
	_, found := slices.BinarySearch(b.records, maphash.String(b.seed, name))
	return found
}

func (b *batch) requestFor(row Row) invocation.Request {
	return invocation.Request{
		CallID: row.ID, Tool: b.tool.Name, Arguments: row.Arguments, AllowDuplicate: b.request.AllowDuplicate, Expect: b.request.Expect,
		Separate: b.hasRecord, RowReason: row.Reason,
	}
}

// eachRow visits the rows in order, with their results, until visit fails.
func (b *batch) eachRow(visit func(Row, *RowResult) error) error {
	i := 0
	for row, err := range b.plan.Rows() {
		if err == nil {
			err = visit(row, &b.results[i])
		}
		if err != nil {
			return err
		}
		i++
	}
	return nil
}

// Run checks the file, and then runs, continues or replays each row.
func Run(ctx context.Context, connections *connection.Manager, request Request) (*Result, error) {
	ctx = scope.ReusingProofs(ctx)
	b, err := open(ctx, connections, request)
	if class := fault.ClassOf(err); err != nil && class != fault.Invalid && class != fault.Conflict {
		// The rows have not been looked up, and an earlier command may have sent them.
		err = fault.From(err).Dispatched(fault.DispatchUnknown)
	}
	if err != nil {
		return nil, err
	}
	defer b.file.Close()
	var report *Report
	if request.Report != "" {
		if report, err = b.plan.NewReport(request.Report); err != nil {
			return nil, err
		}
		defer report.Close()
	}
	result := &Result{Rows: b.results}
	var stopped error
	result.Delivered, stopped = b.run(ctx)
	if err = result.conclude(stopped); err != nil {
		err = fault.From(err).Dispatched(result.dispatch())
	}
	if report != nil {
		reportErr := b.eachRow(func(row Row, result *RowResult) error { return report.Add(row, result.forReport()) })
		if reportErr == nil {
			reportErr = report.Finish()
		}
		err = fault.Worst(err, reportErr)
	}
	return result, err
}
