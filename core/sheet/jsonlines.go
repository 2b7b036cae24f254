package sheet

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
)

// readJSONLines makes a column of every key that any line has.
func (f *File) readJSONLines(input *lines, keep func(Row) error) error {
	positions := map[string]int{}
	for {
		line, err := input.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if value := jsontext.Value(line); value.Kind() != '{' || !value.IsValid() {
			return fault.InvalidInput.New("line %d is not one JSON object that has each key once", input.number).Next("Put one complete object on each line.")
		}
		row := Row{Line: input.number}
		decoder := jsontext.NewDecoder(bytes.NewBuffer(line))
		_, _ = decoder.ReadToken()
		for decoder.PeekKind() == '"' {
			key, _ := decoder.ReadToken()
			position, known := positions[key.String()]
			if !known {
				position = len(f.Columns)
				positions[key.String()], f.Columns = position, append(f.Columns, key.String())
			}
			row.Cells = put(row.Cells, position, jsonCell(decoder))
		}
		if err := keep(row); err != nil {
			return err
		}
	}
}

func jsonCell(decoder *jsontext.Decoder) Cell {
	if decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		return Cell{Kind: String, Text: token.String()}
	}
	value, _ := decoder.ReadValue()
	return Cell{Kind: JSON, Text: string(value)}
}

func put(cells []Cell, position int, cell Cell) []Cell {
	cells = append(cells, make([]Cell, max(0, position+1-len(cells)))...)
	cells[position] = cell
	return cells
}
