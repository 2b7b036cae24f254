package sheet

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natefinch/atomic"

	"bailinghub/core/fault"
)

// Writer streams a table that is meant to be opened in Excel. Text stays text
// there, and nothing becomes a formula.
type Writer struct {
	path string
	// The rows wait in a spool, so that a kill leaves nothing beside the path.
	written *spool
	rows    rowWriter
}

type rowWriter interface {
	Write(cells []Cell) error
	Close() error
}

// Create starts a table in the format that the path's extension names. A CSV
// file is written the way that like is. The caller must Close it.
func Create(path string, like *File) (*Writer, error) {
	extension := strings.ToLower(filepath.Ext(path))
	if existing, err := os.Stat(path); !slices.Contains([]string{".csv", ".tsv", ".txt", ".xlsx"}, extension) || err == nil && !existing.Mode().IsRegular() {
		return nil, fault.InvalidInput.New("its name must be a file's, and end in .csv, .tsv, .txt or .xlsx")
	}
	w := &Writer{path: path}
	err := w.beside(func(*os.File) error { return nil })
	if err != nil {
		return nil, fault.InvalidInput.New("its folder cannot be written to").Detailed("%v", err)
	}
	if w.written, err = newSpool(); err != nil {
		return nil, err
	}
	switch extension {
	case ".xlsx":
		w.rows, err = newWorkbookWriter(w.written)
	case ".tsv":
		w.rows = newCSVWriter(w.written, '\t', like.DecimalComma)
	default:
		w.rows = newCSVWriter(w.written, cmp.Or(like.Delimiter, ','), like.DecimalComma)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// beside lends a private temporary file in the path's folder.
func (w *Writer) beside(use func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(w.path), ".bailinghub-unfinished-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	return use(file)
}

// Write adds a row.
func (w *Writer) Write(cells []Cell) error { return w.rows.Write(cells) }

// Finish puts the whole table under its name, replacing what was there.
func (w *Writer) Finish() error {
	if err := cmp.Or(w.rows.Close(), w.written.flush()); err != nil {
		return err
	}
	return w.beside(func(file *os.File) error {
		_, err := io.Copy(file, w.written.reader())
		if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
			return err
		}
		return atomic.ReplaceFile(file.Name(), w.path)
	})
}

// Close drops a table that was not finished.
func (w *Writer) Close() { w.written.close() }
