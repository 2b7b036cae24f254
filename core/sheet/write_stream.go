package sheet

import (
	"io"
	"iter"
)

// WriteCSV is a Writer for rows of text that go to a stream, such as stdout.
func WriteCSV(output io.Writer, rows iter.Seq[[]string]) error {
	w := newCSVWriter(output, ',', false)
	for row := range rows {
		cells := make([]Cell, len(row))
		for i, text := range row {
			cells[i].Text = text
		}
		if err := w.Write(cells); err != nil {
			return err
		}
	}
	return w.Close()
}
