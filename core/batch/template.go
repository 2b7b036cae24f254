package batch

import (
	"strings"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// template is text in which {name} stands for a row's cell.
type template []piece

// piece is fixed text, or the name of a column.
type piece struct {
	text     string
	isColumn bool
	// column is the position, once the header is known.
	column int
}

var templatePiece = text.Pattern(`\{\{|\}\}|\{[^{}]+\}|[{}]|[^{}]+`)

func parseTemplate(what, written string) (parsed template, err error) {
	for _, found := range templatePiece().FindAllString(written, -1) {
		switch {
		case found == "{" || found == "}":
			return nil, fault.Usage.New("%s has a brace that is not part of a {column}", what).Next("Write {{ or }} for the brace itself.")
		case found == "{{" || found == "}}":
			parsed = append(parsed, piece{text: found[:1]})
		case found[0] == '{':
			parsed = append(parsed, piece{text: found[1 : len(found)-1], isColumn: true})
		default:
			parsed = append(parsed, piece{text: found})
		}
	}
	return parsed, nil
}

// columns lists the pieces that stand for cells.
func (t template) columns() (columns []*piece) {
	for i := range t {
		if t[i].isColumn {
			columns = append(columns, &t[i])
		}
	}
	return columns
}

func (t template) isOneColumn() bool { return len(t) == 1 && t[0].isColumn }

// fill asks for the text of each column that the template names.
func (t template) fill(textOf func(column int) string) string {
	var filled strings.Builder
	for _, piece := range t {
		if piece.isColumn {
			piece.text = textOf(piece.column)
		}
		filled.WriteString(piece.text)
	}
	return filled.String()
}
