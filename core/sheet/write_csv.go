package sheet

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/text"
)

type csvWriter struct {
	rows         *csv.Writer
	decimalComma bool
}

// newCSVWriter writes UTF-8 with the byte order mark that Excel needs to see that.
func newCSVWriter(output io.Writer, delimiter rune, decimalComma bool) rowWriter {
	buffered := bufio.NewWriter(output)
	_, _ = buffered.WriteString("\uFEFF")
	rows := csv.NewWriter(buffered)
	rows.Comma, rows.UseCRLF = delimiter, true
	return csvWriter{rows, decimalComma}
}

var (
	// formulaLike also matches what has been escaped, so that escaping can be undone.
	formulaLike = text.Pattern(`^'*[\s\p{Zs}\p{Cf}]*[-=+@＝＋－＠]`)
	// numberLike is text that Excel would turn into a number or a date.
	numberLike = text.Pattern(`(?i)^[-+($€£¥ ]*(\d[-\d.,:/%e+) ]*|[.,]\d+|(\d\d?[- ]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[- ]?\d{1,4})$`)
	// unharmed is a number that Excel shows and saves as it is.
	unharmed = text.Pattern(`^(0|-?[1-9]\d{0,10})$`)
	// thousandsLike has to be written with one more zero to be read as a fraction.
	thousandsLike = text.Pattern(`^-?[1-9]\d{0,2}\.\d{3}$`)
)

// Unescape takes away the apostrophe that a Writer put before a cell of a CSV file.
func Unescape(cell string) string {
	if strings.HasPrefix(cell, "'") && formulaLike().MatchString(cell) {
		return cell[1:]
	}
	return cell
}

func (w csvWriter) Write(cells []Cell) error {
	const longestLiteral = 255
	fields := make([]string, len(cells))
	for i, cell := range cells {
		field := cell.Shown()
		switch {
		case unharmed().MatchString(field):
		case isNumber(cell) && strings.Contains(field, ".") && len(field) <= excelDigits:
			if w.decimalComma {
				field = thousandsLike().ReplaceAllString(field, "${0}0")
				field = strings.Replace(field, ".", ",", 1)
			}
		case len(field) <= longestLiteral && numberLike().MatchString(field):
			field = `="` + field + `"`
		case formulaLike().MatchString(field):
			field = "'" + field
		}
		fields[i] = field
	}
	return w.rows.Write(fields)
}

func (w csvWriter) Close() error {
	w.rows.Flush()
	return w.rows.Error()
}

func isNumber(cell Cell) bool {
	value := jsontext.Value(cell.Text)
	return cmp.Or(cell.Code, cell.Doubt) == "" && (cell.Kind == Number || cell.Kind == JSON) && value.Kind() == '0' && value.IsValid()
}
