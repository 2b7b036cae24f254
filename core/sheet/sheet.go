// Package sheet reads and writes tables as people save them: CSV, TSV, XLSX
// and JSON Lines. It knows nothing of tools or calls.
package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// The limits of a file.
const (
	MaxFileBytes     = 512 << 20
	MaxUnzippedBytes = 2 << 30
	MaxRows          = 1_000_000
	MaxRowBytes      = 4 << 20
	MaxColumns       = 1 << 14
)

// Kind is what the file says a cell is.
type Kind uint8

// The kinds. Every cell of a CSV file is Text.
const (
	Text Kind = iota
	// Number is written like -1234.5, and Date, which may be a time, as in ISO 8601.
	Number
	Date
	// String is a JSON string without its quotes, and JSON any other JSON value.
	String
	JSON
)

// Cell is one value. The zero Cell is an empty one.
type Cell struct {
	Kind Kind
	Text string
	// Code is a Number as a format such as 000 shows it, if it has such a format.
	Code string
	// Doubt says why the value cannot be relied on, and what to do about it.
	Doubt string
}

// Shown is the cell as text.
func (c Cell) Shown() string { return cmp.Or(c.Code, c.Text) }

// Empty reports whether a person would see nothing in the cell.
func (c Cell) Empty() bool { return c.Kind == Text && text.Blank(c.Text) }

// Row is a row that is not empty.
type Row struct {
	// Line is the number that an editor, or Excel for a workbook, shows beside it.
	Line int
	// Cells has one for each column, and more if the row has values beyond them.
	Cells  []Cell
	Hidden bool
}

// Options says how to read a file.
type Options struct {
	// Sheet and Encoding are the flags of those names.
	Sheet, Encoding string
	// Columns are names that the header should have. They tell it from a title above it.
	Columns []string
}

// File is a private copy of a table, so every pass over it sees the same rows.
type File struct {
	// Columns is the header, trimmed. A column without a name has "".
	Columns []string
	// HeaderLine is 0 for JSON Lines.
	HeaderLine int
	// Delimiter is 0 unless the file is CSV or TSV.
	Delimiter rune
	// DecimalComma is set if the file comes from where 12,50 is a number.
	DecimalComma bool

	name   string
	source os.FileInfo
	rows   *spool
	merged []area
}

// Open reads the whole file, or stdin for "-". The caller must Close it.
func Open(ctx context.Context, name string, stdin io.Reader, options Options) (*File, error) {
	input, source, err := copyInput(ctx, name, stdin)
	if err != nil {
		return nil, err
	}
	defer input.close()
	f := &File{name: name, source: source}
	if f.rows, err = newSpool(); err != nil {
		return nil, err
	}
	if err := f.load(ctx, input.reader(), options); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) load(ctx context.Context, input *io.SectionReader, options Options) error {
	encoder, count := jsontext.NewEncoder(f.rows, json.OmitZeroStructFields(true)), 0
	keep := func(row Row) error {
		for len(row.Cells) > 0 && row.Cells[len(row.Cells)-1].Empty() && row.Cells[len(row.Cells)-1].Doubt == "" {
			row.Cells = row.Cells[:len(row.Cells)-1]
		}
		if len(row.Cells) == 0 {
			return ctx.Err()
		}
		switch count++; {
		case count > MaxRows:
			return fault.InputTooLarge.New("the file has more than %d rows", MaxRows).Next(splitAdvice)
		case len(row.Cells) > MaxColumns:
			return fault.InputTooLarge.New("line %d has more than %d columns", row.Line, MaxColumns)
		case f.rows.size > MaxUnzippedBytes:
			return fault.InputTooLarge.New("the file has too many cells").Next(splitAdvice)
		}
		return cmp.Or(spoolFailure(json.MarshalEncode(encoder, &row)), ctx.Err())
	}
	magic := make([]byte, 4)
	_, _ = input.ReadAt(magic, 0)
	read := f.readText
	switch {
	case bytes.Equal(magic, []byte("PK\x03\x04")):
		read = f.readWorkbook
	case bytes.Equal(magic, []byte("\xD0\xCF\x11\xE0")):
		return fault.InvalidInput.New("the file is an old .xls workbook, or has a password").Next("Save it as .xlsx or CSV, without a password.")
	case options.Sheet != "":
		return fault.InvalidInput.New("a sheet was named, and this file is text").Next(fault.NameNoSheet)
	}
	if err := cmp.Or(read(input, options, keep), f.rows.flush()); err != nil {
		return err
	}
	if count == 0 {
		return fault.InvalidInput.New("the file is empty")
	}
	if f.Columns != nil {
		return nil
	}
	return f.findHeader(options.Columns)
}

const splitAdvice = "Split it into several files."

func rowTooLarge(line int) error {
	return fault.InputTooLarge.New("line %d is larger than %d MiB", line, MaxRowBytes>>20).Next("Look for a quote that is never closed, or shorten the row.")
}

// Close removes the private copy.
func (f *File) Close() { f.rows.close() }

// Is reports whether the path names the file that was read.
func (f *File) Is(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	// Saving the input again may have put another file under its name.
	current, _ := os.Stat(f.name)
	return os.SameFile(f.source, info) || os.SameFile(current, info)
}

// Rows yields the rows below the header. Several passes may run at once.
func (f *File) Rows() iter.Seq2[Row, error] { return f.rowsBetween(f.HeaderLine, math.MaxInt) }

// Titles yields the rows above the header.
func (f *File) Titles() iter.Seq2[Row, error] { return f.rowsBetween(0, f.HeaderLine) }

func (f *File) rowsBetween(after, before int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		merged := mergedCells{ahead: f.merged}
		for row, err := range f.allRows() {
			if err != nil {
				yield(row, err)
				return
			}
			if row.Line >= before {
				return
			}
			if row.Line <= after || f.repeatsHeader(row) {
				continue
			}
			row.Cells = append(row.Cells, make([]Cell, max(0, len(f.Columns)-len(row.Cells)))...)
			merged.mark(row)
			if !yield(row, nil) {
				return
			}
		}
	}
}

func (f *File) allRows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		decoder := jsontext.NewDecoder(bufio.NewReaderSize(f.rows.reader(), 64<<10))
		for {
			var row Row
			err := json.UnmarshalDecode(decoder, &row)
			if errors.Is(err, io.EOF) || !yield(row, spoolFailure(err)) || err != nil {
				return
			}
		}
	}
}

// repeatsHeader finds the header again where exports were joined into one file.
func (f *File) repeatsHeader(row Row) bool {
	return f.HeaderLine > 0 && slices.EqualFunc(row.Cells, f.Columns, func(cell Cell, name string) bool {
		return strings.EqualFold(text.Trim(cell.Text), name)
	})
}
