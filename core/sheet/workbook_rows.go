package sheet

import (
	"cmp"
	"encoding/xml"
	"slices"
	"strconv"
	"strings"
)

type xmlRow struct {
	Line   int       `xml:"r,attr"`
	Hidden bool      `xml:"hidden,attr"`
	Cells  []xmlCell `xml:"c"`
}

type xmlCell struct {
	Place   string    `xml:"r,attr"`
	Type    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Value   *string   `xml:"v"`
	Formula *struct{} `xml:"f"`
	Inline  richText  `xml:"is"`
}

// area is a block of merged cells. Columns count from 0, and lines from 1.
type area struct{ left, top, right, bottom int }

// readSheet also returns the merged areas, from the top down. They follow the rows in the file.
func (b *workbook) readSheet(sheet worksheet, keep func(Row) error) (merged []area, err error) {
	line := 0
	err = b.walk(sheet.part, MaxRowBytes, func(p *partReader, start xml.StartElement) error {
		switch {
		case start.Name.Local == "row" && start.Name.Space != drawingSpace:
			var stored xmlRow
			if err := p.DecodeElement(&stored, &start); err != nil {
				return err
			}
			if stored.Line != 0 && stored.Line <= line {
				return errBrokenWorkbook
			}
			line = cmp.Or(stored.Line, line+1)
			cells, err := b.cells(line, stored.Cells)
			if err != nil {
				return err
			}
			return keep(Row{Line: line, Cells: cells, Hidden: stored.Hidden})
		case start.Name.Local == "mergeCell":
			var stored struct {
				Range string `xml:"ref,attr"`
			}
			if len(merged) > MaxRows {
				return unzippedTooLarge()
			}
			err := p.DecodeElement(&stored, &start)
			var block area
			first, last, _ := strings.Cut(stored.Range, ":")
			block.left, block.top = coordinates(first)
			block.right, block.bottom = coordinates(last)
			merged = append(merged, block)
			return err
		}
		return nil
	})
	slices.SortFunc(merged, func(a, b area) int { return a.top - b.top })
	return merged, err
}

// drawingSpace has a row element of its own, for placing a button on a sheet.
const drawingSpace = "http://schemas.openxmlformats.org/drawingml/2006/spreadsheetDrawing"

// coordinates reads a place such as B7. The column is -1 if it has none.
func coordinates(place string) (column, line int) {
	letters := strings.TrimRight(place, "0123456789")
	line, _ = strconv.Atoi(place[len(letters):])
	for _, letter := range strings.ToUpper(letters) {
		if column = column*26 + int(letter-'A') + 1; letter < 'A' || letter > 'Z' || column > MaxColumns {
			return -1, line
		}
	}
	return column - 1, line
}

// Letters names a column as Excel does, counting from 0.
func Letters(column int) (letters string) {
	for ; column >= 0; column = column/26 - 1 {
		letters = string(rune('A'+column%26)) + letters
	}
	return letters
}

func (b *workbook) cells(line int, stored []xmlCell) (cells []Cell, err error) {
	column, size := -1, 0
	for _, each := range stored {
		if column++; each.Place != "" {
			column, _ = coordinates(each.Place)
		}
		if column < 0 {
			return nil, errBrokenWorkbook
		}
		cell, err := b.cell(each)
		if err != nil {
			return nil, err
		}
		if size += len(cell.Text); size > MaxRowBytes {
			return nil, rowTooLarge(line)
		}
		if cell != (Cell{}) {
			cells = put(cells, column, cell)
		}
	}
	return cells, nil
}

func (b *workbook) cell(stored xmlCell) (Cell, error) {
	var value string
	if stored.Value != nil {
		value = *stored.Value
	}
	switch {
	case stored.Type == "inlineStr":
		return Cell{Text: stored.Inline.String()}, nil
	case stored.Formula != nil && (stored.Value == nil || value == "" && stored.Type != "str"):
		return Cell{Doubt: "is a formula that was never calculated; open the workbook in Excel and save it"}, nil
	case value == "":
		return Cell{}, nil
	}
	switch stored.Type {
	case "s":
		shared, err := b.strings.at(value)
		return Cell{Text: shared}, err
	case "str":
		return Cell{Text: richText{Plain: value}.String()}, nil
	case "e":
		return Cell{Text: value, Doubt: ErrorValueDoubt}, nil
	case "b":
		truth, err := strconv.ParseBool(value)
		return Cell{Text: strings.ToUpper(strconv.FormatBool(truth))}, err
	case "d":
		if !b.format(stored.Style).clock {
			value = strings.TrimSuffix(value, "T00:00:00")
		}
		return Cell{Kind: Date, Text: value}, nil
	}
	return b.format(stored.Style).cell(value, b.from1904)
}

// ErrorValueDoubt is the Doubt of a cell such as #N/A.
const ErrorValueDoubt = "is a spreadsheet's error; correct the cell"

// mergedCells follows the merged areas down a sheet.
type mergedCells struct{ ahead, current []area }

// mark doubts the cells that an area covers. They show the value of its first
// cell without holding it, so the author may have meant either.
func (m *mergedCells) mark(row Row) {
	for len(m.ahead) > 0 && m.ahead[0].top <= row.Line {
		m.ahead, m.current = m.ahead[1:], append(m.current, m.ahead[0])
	}
	m.current = slices.DeleteFunc(m.current, func(block area) bool { return block.bottom < row.Line })
	for _, block := range m.current {
		for column := max(0, block.left); column <= min(block.right, len(row.Cells)-1); column++ {
			if column != block.left || row.Line != block.top {
				row.Cells[column].Doubt = "is merged with " + Letters(block.left) + strconv.Itoa(block.top) + "; unmerge them, and give each row its own value"
			}
		}
	}
}
