package batch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"bailinghub/core/sheet"
)

func TestCells(t *testing.T) {
	const refused = ""
	for _, each := range [][4]string{
		{",", "delta", " 5 ", "5"}, {",", "delta", "5.0", "5"}, {",", "delta", "007", "7"}, {",", "delta", "+5", "5"}, {",", "delta", "−５", "-5"},
		{",", "delta", "1,234,567", "1234567"}, {",", "delta", "1.000", refused}, {",", "delta", "--5", refused}, {",", "delta", "-", refused},
		{",", "price", "1.234", "1.234"}, {",", "price", ".5", "0.5"}, {",", "price", "1,234.50", "1234.5"}, {",", "price", "1e-05", "0.00001"},
		{",", "price", "1,234", refused}, {",", "price", "12,50", refused}, {",", "price", "1.23E+17", refused}, {",", "price", "15%", refused},
		{",", "price", "$5", refused}, {",", "price", "(5)", refused}, {",", "price", "1 2", refused}, {",", "price", "0x10", refused},
		{";", "price", "12,50", "12.5"}, {";", "price", "12.50", "12.5"}, {";", "price", "0,125", "0.125"}, {";", "price", "-1.234,5", "-1234.5"},
		{";", "price", "1'234.5", "1234.5"}, {";", "price", "1\u202F234,5", "1234.5"}, {";", "price", "1.2340", "1.234"},
		{";", "price", "1.234", refused}, {";", "price", "1,234", refused}, {";", "price", "1,2,3", refused},
		{"\t", "price", "12,50", "12.5"}, {"\t", "price", "1234,567", "1234.567"}, {"\t", "price", "1.234", "1.234"},
		{",", "urgent", "TRUE", "true"}, {",", "urgent", "No", "false"}, {",", "urgent", "0", "false"}, {",", "urgent", "x", refused},
		{",", "note", "007", `"007"`}, {",", "note", "1,234", `"1,234"`}, {",", "note", "TRUE", `"TRUE"`}, {",", "note", "12E34", `"12E34"`},
		{",", "note", "1.23E+17", refused}, {";", "note", "1,23E+17", refused}, {",", "note", "#N/A", refused}, {",", "note", "#######", refused},
		{",", "day", "2024/3/1", `"2024-03-01"`}, {",", "day", "01/02/2024", refused}, {",", "day", "45352", refused},
		{",", "tags", "[1, 2]", "[1,2]"}, {",", "tags", "a,b", refused},
	} {
		delimiter, column, value, want := each[0], each[1], each[2], each[3]
		got := calls(t, saved(t, strings.ReplaceAll("sku|"+column+"\nA|", "|", delimiter)+`"`+value+`"`), "{sku}")
		if want == refused && !strings.HasPrefix(got, fmt.Sprintf("exit 3: line 2, column %s: %q ", column, value)) ||
			want != refused && gjson.Get(strings.TrimPrefix(got, "A "), column).Raw != want {
			t.Errorf("%q: got %s", each, got)
		}
	}
	wantCalls(t, "line\tsku\tprice\n1\tA\t1.234\n2\tB\t0,5\n", `exit 3: line 2, column price: "1.234" could be thousands or a fraction; write 1234 or 1.2340`)
}

func TestWorkbookCellsKeepTheirMeaning(t *testing.T) {
	integer := argumentType{types: []string{"integer"}}
	code := sheet.Cell{Kind: sheet.Number, Text: "1234", Code: "01-234"}
	if number, text := must(integer.assignment(code, false)), must(argumentType{}.assignment(code, false)); number != "=1234" || text != "=01-234" {
		t.Errorf("got %s and %s", number, text)
	}
	if got, err := integer.assignment(sheet.Cell{Kind: sheet.Date, Text: "2024-03-01"}, false); err == nil {
		t.Errorf("a date is the number %s", got)
	}
	plan := must(planFor(t, saved(t, "line,sku,unused\n"), "{line}", "sku={sku}"))
	sound, doubted := sheet.Cell{Text: "A"}, sheet.Cell{Text: "A", Doubt: "is merged"}
	for want, row := range map[string]sheet.Row{
		`[]`:                                     {Cells: []sheet.Cell{sound, sound, doubted}},
		`[line 0, column sku: "A" is merged]`:    {Cells: []sheet.Cell{sound, doubted, sound}},
		`[line 0, column line: "A" is merged]`:   {Cells: []sheet.Cell{doubted, sound, sound}},
		`[line 0: the row is hidden or filtered`: {Cells: []sheet.Cell{sound, sound, sound}, Hidden: true},
	} {
		if _, problems := plan.row(row); !strings.HasPrefix(fmt.Sprint(problems), want) {
			t.Errorf("got %v, want %s", problems, want)
		}
	}
}
