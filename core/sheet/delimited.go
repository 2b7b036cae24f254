package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// dialect is how a CSV file is written, and where its header is.
type dialect struct {
	delimiter rune
	// spaced is set for "a, b, c".
	spaced     bool
	header     header
	headerLine int
}

var (
	sepLine = text.Pattern(`(?i)^"?sep=([^\w"\n])"?[,;\t]*\n`)
	// decimalComma matches numbers whose comma cannot be a separator of thousands.
	decimalComma = text.Pattern(`^\s*[-+]?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d+|\d+(\.\d{3})+,\d+)\s*$`)
	// quotedText is ="007", which keeps Excel from making a number of it.
	quotedText = text.Pattern(`^="([^"]*)"$`)
)

// findDialect picks the delimiter under which a line has the wanted names.
func findDialect(head []byte, wanted []string) dialect {
	delimiters := ",;\t|"
	stated := sepLine().FindSubmatch(head)
	if stated != nil {
		delimiters = string(stated[1])
	}
	best := dialect{delimiter: []rune(delimiters)[0], header: header{wanted: wanted}}
	for _, delimiter := range delimiters {
		reader := dialect{delimiter: delimiter, spaced: delimiter != '\t' && delimiter != ' '}.reader(bytes.NewReader(head))
		own := header{wanted: wanted}
		for seen := 0; seen <= maxTitleRows && !own.complete(); seen++ {
			start := reader.InputOffset()
			fields, err := reader.Read()
			if err != nil || seen == 0 && stated != nil {
				continue
			}
			cells := textCells(fields)
			if own.offer(cells); best.header.offer(cells) {
				best.delimiter = delimiter
				best.headerLine, _ = reader.FieldPos(0)
				best.spaced = reader.TrimLeadingSpace && bytes.Contains(head[start:reader.InputOffset()], []byte(string(delimiter)+" "))
			}
		}
	}
	return best
}

func (d dialect) reader(input io.Reader) *csv.Reader {
	reader := csv.NewReader(input)
	reader.Comma, reader.TrimLeadingSpace, reader.FieldsPerRecord = d.delimiter, d.spaced, -1
	return reader
}

func textCells(fields []string) []Cell {
	cells := make([]Cell, len(fields))
	for i, field := range fields {
		if strings.HasPrefix(field, `="`) {
			field = quotedText().ReplaceAllString(field, "$1")
		}
		cells[i].Text = field
	}
	return cells
}

// record holds the text of the row that is being read.
type record struct{ bytes.Buffer }

var errLongRecord = errors.New("the record is too long")

func (r *record) Write(data []byte) (int, error) {
	if r.Len() > MaxRowBytes {
		return 0, errLongRecord
	}
	return r.Buffer.Write(data)
}

func (f *File) readDelimited(input *lines, d dialect, keep func(Row) error) error {
	f.Delimiter, f.DecimalComma, f.Columns, f.HeaderLine = d.delimiter, d.delimiter == ';', d.header.names, d.headerLine
	// A title need not be valid CSV.
	for input.number < d.headerLine-1 {
		title, err := input.next()
		if err != nil {
			return err
		}
		fields, _ := d.withBareQuotes(title)
		if err := keep(Row{Line: input.number, Cells: textCells(fields)}); err != nil {
			return err
		}
	}
	var pending record
	reader := d.reader(io.TeeReader(input, &pending))
	for line := max(1, d.headerLine); ; {
		start := reader.InputOffset()
		fields, err := reader.Read()
		raw := pending.Next(int(reader.InputOffset() - start))
		// The reader passes over empty lines.
		written := bytes.TrimLeft(raw, "\n")
		line += len(raw) - len(written)
		if errors.Is(err, csv.ErrBareQuote) {
			fields, err = d.withBareQuotes(written)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, errLongRecord):
			return rowTooLarge(line)
		case err != nil:
			return orFault(err, fault.InvalidInput.New("line %d has a quote that is not closed, or text after a closing quote", line).
				Next(`Put quotes around the whole cell, and double those inside it: "a 5"" pipe".`))
		}
		if d.delimiter != ',' && !f.DecimalComma {
			f.DecimalComma = slices.ContainsFunc(fields, decimalComma().MatchString)
		}
		if err := keep(Row{Line: line, Cells: textCells(fields)}); err != nil {
			return err
		}
		line += bytes.Count(written, []byte("\n"))
	}
}

// withBareQuotes reads a row with a cell such as 5" pipe. Only that row is read
// leniently, since a lenient reader lets one stray quote swallow the rows below.
func (d dialect) withBareQuotes(row []byte) ([]string, error) {
	reader := d.reader(bytes.NewReader(row))
	reader.LazyQuotes = true
	fields, err := reader.Read()
	if slices.ContainsFunc(fields, func(field string) bool {
		return strings.HasSuffix(field, "\n") || strings.HasPrefix(strings.TrimSpace(field), `"`)
	}) {
		return nil, csv.ErrQuote
	}
	return fields, err
}
