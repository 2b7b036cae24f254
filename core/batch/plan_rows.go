package batch

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/sheet"
	"bailinghub/core/text"
)

// Row is the call that one row of the file stands for.
type Row struct {
	Line       int
	ID, Reason string
	// NewIDError refuses the id, unless a call is already stored under it.
	NewIDError error
	Arguments  catalog.Arguments
	// Encoded and Typed are what Arguments.Encode returns.
	Encoded jsontext.Value
	Typed   []string
	// Cells has one for each of the input's columns.
	Cells []sheet.Cell
}

// Rows yields the calls in the file's order. Once Check has passed, the only
// error left is a failing disk.
func (p *Plan) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for read, err := range p.file.Rows() {
			var row Row
			if err == nil {
				var problems []Problem
				row, problems = p.row(read)
				err = Checked{Problems: problems}.failure()
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

// rowReader collects the problems of one row.
type rowReader struct {
	*Plan
	read     sheet.Row
	problems []Problem
}

func (p *Plan) row(read sheet.Row) (Row, []Problem) {
	r := rowReader{Plan: p, read: read}
	row := Row{Line: read.Line, Cells: read.Cells[:len(p.columns)]}
	if p.escaped {
		for i := range row.Cells {
			row.Cells[i].Text = sheet.Unescape(row.Cells[i].Text)
		}
	}
	if r.checkShape(); r.problems != nil {
		return row, r.problems
	}
	row.ID, row.NewIDError = r.id()
	row.Reason = p.mapping.reason.fill(func(column int) string { return cellText(read.Cells[column]) })
	before := len(r.problems)
	for _, a := range p.mapping.arguments {
		if assignment := r.assignment(a); assignment != "" {
			r.refuse(a.value, row.Arguments.Add(a.name+assignment))
		}
	}
	if len(r.problems) == before {
		r.encode(&row)
	}
	return row, slices.Compact(r.problems)
}

// checkShape refuses a row that may be left out on purpose, or whose cells may have slipped.
func (r *rowReader) checkShape() {
	if r.read.Hidden {
		r.problems = append(r.problems, Problem{Line: r.read.Line, Message: "the row is hidden or filtered out; show it to run it, or delete it"})
		return
	}
	for column, cell := range r.read.Cells {
		beyond := column >= len(r.file.Columns)
		if !cell.Empty() && (beyond || r.withoutPairs && r.file.Columns[column] == "") {
			r.refuseCell(column, "has no name above it; name the column, or put quotes around a cell that holds the delimiter")
			return
		}
	}
}

func (r *rowReader) title(column int) string {
	if column >= len(r.columns) || r.columns[column] == "" {
		return sheet.Letters(column)
	}
	return r.columns[column]
}

func (r *rowReader) refuseCell(column int, why string) {
	value := "the cell"
	if cell := r.read.Cells[column]; !cell.Empty() {
		value = fmt.Sprintf("%.40q", cell.Shown())
	}
	r.problems = append(r.problems, Problem{r.read.Line, r.title(column), value + " " + why})
}

// refuse records err, if there is one, against the columns of a template.
func (r *rowReader) refuse(source template, err error) {
	if err != nil {
		r.problems = append(r.problems, problemOf(r.read.Line, r.titles(source), err))
	}
}

func (p *Plan) titles(source template) string {
	var titles []string
	for _, named := range source.columns() {
		titles = append(titles, p.columns[named.column])
	}
	return strings.Join(titles, ", ")
}

// sound records why a cell cannot be used, if it cannot.
func (r *rowReader) sound(column int) bool {
	err := checkCell(r.read.Cells[column])
	if err != nil {
		r.refuseCell(column, err.Error())
	}
	return err == nil
}

// id keeps the spaces around a cell, so that an id which is stored with them still replays.
func (r *rowReader) id() (id string, ifNew error) {
	id = r.mapping.id.fill(func(column int) string {
		cell := r.read.Cells[column]
		if r.sound(column) && text.Blank(cellText(cell)) {
			r.refuseCell(column, "is empty, and the id needs it")
		}
		ifNew = cmp.Or(ifNew, checkNewIDCell(cell))
		return cell.Shown()
	})
	if r.problems == nil {
		r.refuse(r.mapping.id, hostid.Check("id", id))
	}
	if r.problems != nil {
		return "", nil
	}
	return id, cmp.Or(hostid.CheckNewWrite("id", id), ifNew)
}

// assignment is "" for an argument that is absent or refused.
func (r *rowReader) assignment(a argument) string {
	sound, empty, columns := true, true, a.value.columns()
	filled := a.value.fill(func(column int) string {
		value := cellText(r.read.Cells[column])
		sound, empty = r.sound(column) && sound, empty && value == ""
		return value
	})
	cell := sheet.Cell{Text: filled}
	switch {
	case columns == nil && a.isJSON:
		return ":=" + filled
	case columns == nil:
		return "=" + filled
	case !sound, empty && (a.isJSON || !a.value.isOneColumn()):
		return ""
	case a.isJSON && r.read.Cells[columns[0].column].Kind != sheet.String:
		return ":=" + filled
	case a.value.isOneColumn():
		cell = r.read.Cells[columns[0].column]
	case a.takes("string"):
		return "=" + filled
	}
	assignment, err := a.assignment(cell, r.file.DecimalComma)
	if err != nil {
		r.refuse(a.value, fault.InvalidInput.New("%.40q %v", cellText(cell), err))
		return ""
	}
	return assignment
}

func (r *rowReader) encode(row *Row) {
	var name string
	var err error
	if row.Encoded, row.Typed, err = row.Arguments.Encode(r.typing); err == nil {
		name, err = r.rules.Check(row.Encoded)
	}
	at, _ := r.argumentNamed(name)
	r.refuse(at.value, err)
}
