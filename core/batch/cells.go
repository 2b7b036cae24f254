package batch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/sheet"
	"bailinghub/core/text"
)

// The errors in this file finish a sentence that begins with the cell's value.

var (
	errorValue = text.Pattern(`^(#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!|NV|WERT!|BEZUG!)|#{5,}|Err:5\d\d)$`)
	// shortened is how a spreadsheet saves a number that is too long for its column.
	shortened = text.Pattern(`^-?\d([.,]\d+)?(E[-+]|e\+)\d\d+$`)
	localDate = text.Pattern(`^\d\d?[-/. ](\d\d?|\pL{3,9})[-/. ]\d\d|^\d{4}[/.]\d\d?[/.]\d|^\d{5}(\.\d+)?$`)
	yearFirst = text.Pattern(`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$`)
	// reformatted matches 7.0, 1,234, 3/1/2024, 01.03.2024, 2024/3/1 and 1-Mar.
	reformatted = text.Pattern(`^(-?\d+[.,]0+|-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?|\d\d?[/.]\d\d?[/.]\d{4}|\d{4}/\d\d?/\d\d?|\d\d?-(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec))$`)
)

// checkCell refuses a cell that may not hold what its author meant, whatever it is used as.
func checkCell(cell sheet.Cell) error {
	switch written := text.Trim(cell.Text); {
	case cell.Doubt != "":
		return errors.New(cell.Doubt)
	case cell.Kind != sheet.Text:
	case errorValue().MatchString(written):
		return errors.New(sheet.ErrorValueDoubt)
	case shortened().MatchString(written):
		return errors.New("was shortened by a spreadsheet, and may have lost digits; format the column as text, and enter it in full")
	}
	return nil
}

// checkNewIDCell refuses a spelling that shows the cell was rewritten when the
// file was saved. The row may have run under the id that it had before.
func checkNewIDCell(cell sheet.Cell) error {
	if cell.Kind != sheet.String && cell.Kind != sheet.Number && reformatted().MatchString(cell.Text) {
		return fault.InvalidInput.New("%.40q looks reformatted by a spreadsheet, which would give the row another id; write it like 1234 or 2024-03-01", cell.Text)
	}
	return hostid.CheckNew("id's cell", cell.Shown())
}

// cellText drops the spaces that creep into a sheet. A JSON string is kept exactly.
func cellText(cell sheet.Cell) string {
	switch {
	case cell.Kind == sheet.String:
		return cell.Text
	case isNull(cell):
		return ""
	}
	return text.Trim(cell.Shown())
}

func isNull(cell sheet.Cell) bool { return cell.Kind == sheet.JSON && cell.Text == "null" }

// argumentType is what the schema says of one argument.
type argumentType struct {
	// types is nil for any.
	types  []string
	format string
}

func (t argumentType) takes(name string) bool {
	return t.types == nil || slices.Contains(t.types, name)
}

func (t argumentType) takesNumber() bool { return t.takes("number") || t.takes("integer") }

// assignment is what follows the argument's name in the equal `call`: =value or
// :=json. It is "" for an absent argument.
func (t argumentType) assignment(cell sheet.Cell, decimalComma bool) (string, error) {
	value := cellText(cell)
	switch {
	case isNull(cell) && slices.Contains(t.types, "null"):
		return ":=null", nil
	case cell.Kind == sheet.String && t.takes("string"):
		return "=" + value, nil
	case value == "":
		return "", nil
	case cell.Kind == sheet.JSON && (jsontext.Value(value).Kind() != '0' || t.takesNumber()):
		return ":=" + value, nil
	case t.takes("string") && t.format == "date" && yearFirst().MatchString(value):
		parts := yearFirst().FindStringSubmatch(value)
		return fmt.Sprintf("=%s-%02s-%02s", parts[1], parts[2], parts[3]), nil
	case t.takes("string") && strings.HasPrefix(t.format, "date") && localDate().MatchString(value):
		return "", errors.New("is a date in a local form, which could be misread; write it like 2024-03-01")
	case t.takes("string"):
		return "=" + value, nil
	case cell.Kind == sheet.Date:
		return "", errors.New("is a date or time, where " + strings.Join(t.types, " or ") + " is needed; correct the cell's format")
	case cell.Kind == sheet.Number && t.takesNumber():
		return "=" + cell.Text, nil
	}
	value, err := t.literal(text.Trim(value), decimalComma)
	return "=" + value, err
}

var booleans = map[string]string{
	"true": "true", "yes": "true", "y": "true", "1": "true", "wahr": "true", "vrai": "true", "verdadero": "true", "是": "true",
	"false": "false", "no": "false", "n": "false", "0": "false", "falsch": "false", "faux": "false", "falso": "false", "否": "false",
}

// literal writes text as the JSON value that it means.
func (t argumentType) literal(value string, decimalComma bool) (string, error) {
	kind := jsontext.Value(value).Kind()
	switch truth, known := booleans[strings.ToLower(value)]; {
	case kind == '[' || kind == '{' || value == "null":
		return value, nil
	case known && t.takes("boolean") && (kind != '0' || !t.takesNumber()):
		return truth, nil
	case t.takesNumber():
		return plainNumber(value, decimalComma, !t.takes("number"))
	case t.takes("boolean"):
		return "", errors.New("is neither true nor false")
	}
	return "", errors.New("is not a JSON " + strings.Join(t.types, " or "))
}
