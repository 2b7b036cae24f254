package batch

import (
	"slices"
	"strconv"

	"bailinghub/core/fault"
	"bailinghub/core/sheet"
)

// outcomeColumns have a prefix, since inputs often have a line, an id or a state of their own.
var outcomeColumns = []string{"batch_line", "batch_id", "batch_state", "batch_invocation_id", "batch_approval_id", "batch_error"}

// withoutOutcome lets a report be the input of another run. The cells of a
// CSV report have been escaped.
func withoutOutcome(file *sheet.File) (columns []string, escaped bool) {
	own := len(file.Columns) - len(outcomeColumns)
	if own <= 0 || !slices.Equal(file.Columns[own:], outcomeColumns) {
		return file.Columns, false
	}
	return file.Columns[:own], file.Delimiter != 0
}

// RowOutcome is what became of a row.
type RowOutcome struct {
	State, InvocationID string
	// ApprovalID is 0 for none.
	ApprovalID int64
	Error      string
}

// Report is the input's columns and each row's outcome, in a file for Excel.
// It appears under its name only when it is finished.
type Report struct {
	plan *Plan
	rows *sheet.Writer
}

// NewReport starts the report. Call it before the first write, so that a path
// which cannot be used stops the batch then. The caller must Close it.
func (p *Plan) NewReport(path string) (*Report, error) {
	if p.file.Is(path) {
		return nil, fault.InvalidInput.New("the report would overwrite the input").Next("Give the report another name.")
	}
	rows, err := sheet.Create(path, p.file)
	if err != nil {
		return nil, fault.From(err).Code.New("the report cannot be written").Next("%s", fault.From(err).NextAction).Because(err)
	}
	var header []sheet.Cell
	for _, title := range slices.Concat(p.columns, outcomeColumns) {
		header = append(header, sheet.Cell{Text: title})
	}
	if err := rows.Write(header); err != nil {
		rows.Close()
		return nil, reportFailure(err)
	}
	return &Report{p, rows}, nil
}

// Add writes one row. It is not safe for concurrent use.
func (r *Report) Add(row Row, outcome RowOutcome) error {
	approval := sheet.Cell{}
	if outcome.ApprovalID != 0 {
		approval = sheet.Cell{Kind: sheet.Number, Text: strconv.FormatInt(outcome.ApprovalID, 10)}
	}
	cells := append(slices.Clone(row.Cells), sheet.Cell{Kind: sheet.Number, Text: strconv.Itoa(row.Line)},
		sheet.Cell{Text: row.ID}, sheet.Cell{Text: outcome.State}, sheet.Cell{Text: outcome.InvocationID}, approval, sheet.Cell{Text: outcome.Error})
	for i, cell := range cells {
		if isNull(cell) {
			cells[i] = sheet.Cell{}
		}
	}
	for _, a := range r.plan.mapping.arguments {
		if a.value.isOneColumn() && a.takesNumber() && !a.takes("string") {
			r.markNumber(cells, a.value[0].column)
		}
	}
	return reportFailure(r.rows.Write(cells))
}

// markNumber lets Excel add up a column that was sent as numbers. One that is
// also in the id stays as it was written, to give the same id if it is fed back.
func (r *Report) markNumber(cells []sheet.Cell, column int) {
	inID := slices.ContainsFunc(r.plan.mapping.id.columns(), func(named *piece) bool { return named.column == column })
	if cell := cells[column]; cell.Kind == sheet.Text && !inID {
		if number, err := plainNumber(cellText(cell), r.plan.file.DecimalComma, false); err == nil {
			cells[column] = sheet.Cell{Kind: sheet.Number, Text: number}
		}
	}
}

// Finish gives the report its name, replacing an earlier one.
func (r *Report) Finish() error { return reportFailure(r.rows.Finish()) }

// Close drops a report that was not finished.
func (r *Report) Close() { r.rows.Close() }

func reportFailure(err error) error {
	if err == nil {
		return nil
	}
	return fault.StorageError.New("the report could not be written").
		Next("Close it in Excel or make room, and run the same command again. No row runs twice.").Detailed("%v", err)
}
