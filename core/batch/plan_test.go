package batch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/fault"
	"bailinghub/core/sheet"
)

var stockTool = catalog.Tool{InputSchema: jsontext.Value(`{"type":"object","required":["sku"],"properties":{
	"sku":{"type":"string"}, "delta":{"type":"integer"}, "price":{"type":"number","minimum":-9999}, "urgent":{"type":"boolean"},
	"day":{"type":"string","format":"date"}, "note":{"type":"string"}, "tags":{"type":"array"}, "bin_id":{"type":"string","nullable":true}, "free":{"additionalProperties":true}}}`)}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func saved(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "input.csv")
	must(0, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func planFor(t testing.TB, path, id string, pairs ...string) (*Plan, error) {
	mapping, err := ParseMapping(id, "Recount of {sku}", pairs)
	if err != nil {
		return nil, err
	}
	file, err := sheet.Open(t.Context(), path, nil, sheet.Options{Columns: mapping.Columns()})
	if err != nil {
		return nil, err
	}
	t.Cleanup(file.Close)
	return NewPlan(stockTool, mapping, file)
}

// calls gives the id and arguments of each row, or the failure.
func calls(t testing.TB, path, id string, pairs ...string) string {
	plan, err := planFor(t, path, id, pairs...)
	if err == nil {
		_, err = plan.Check(t.Context(), nil)
	}
	if err != nil {
		return fmt.Sprintf("exit %d: %s. %s", fault.ClassOf(err), fault.From(err).Message, fault.From(err).NextAction.String())
	}
	var planned []string
	for row, err := range plan.Rows() {
		planned = append(planned, must(row, err).ID+" "+string(row.Encoded))
	}
	return strings.Join(planned, "\n")
}

// wantCalls takes the start of a failure for the whole.
func wantCalls(t *testing.T, content, want string, pairs ...string) {
	t.Helper()
	got := calls(t, saved(t, content), "c-{line}", pairs...)
	if got != want && (!strings.HasPrefix(want, "exit 3") || !strings.HasPrefix(got, want)) {
		t.Errorf("%q %q:\n got %s\nwant %s", content, pairs, got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `c-1 {"day":"2024-03-01","delta":-2,"note":"Two mugs broke, sadly","price":12.5,"sku":"MUG-1","urgent":true}
c-2 {"day":"2024-12-25","delta":1500,"note":"Café Müller","price":1234.56,"sku":"007","urgent":false}
c-3 {"day":"2024-01-02","delta":4,"price":0.25,"sku":"TEE-9","urgent":true}
c-4 {"day":"2024-02-13","delta":12,"note":"a 5\" pipe","price":3,"sku":"123456789012345678","urgent":false}`
	for _, file := range must(os.ReadDir("testdata/saved")) {
		path := filepath.Join("testdata/saved", file.Name())
		if got := calls(t, path, "c-{line}"); got != want {
			t.Errorf("%s:\n%s", path, got)
			continue
		}
		for _, format := range []string{".csv", ".xlsx"} {
			if got := calls(t, reportOn(t, path, format), "c-{line}"); got != want {
				t.Errorf("the %s report on %s:\n%s", format, path, got)
			}
		}
	}
}

func TestColumnsAsArguments(t *testing.T) {
	for content, want := range map[string]string{
		"Line, SKU ,Bin ID,delta\n1,A,B,\n": `c-1 {"bin_id":"B","sku":"A"}`,
		"line,sku,detla\n1,A,2\n":           `exit 3: the column "detla" is neither an argument nor used in the id or the reason. Did you mean delta? The arguments are: bin_id, day,`,
		"lines,sku\n1,A\n":                  `exit 3: the file has no column "line". Did you mean lines?`,
		"line,sku,note,Note\n1,A,x,y\n":     `exit 3: columns C and D are both named "note"`,
		"line,sku,sku\n1,A,B\n":             `exit 3: columns B and C are both named "sku"`,
		"line,,sku\n1,x,A\n":                `exit 3: line 2, column B: "x" has no name above it`,
		"line,sku,price\n1,A,12,50\n":       `exit 3: line 2, column D: "50" has no name above it`,
		"line,sku\n1,\n":                    `exit 3: line 2, column sku: the required argument "sku" is missing`,
		"line,sku,price\n1,A,-10000\n":      "exit 3: line 2, column price: price must be at least -9999",
		"1,A\nline,sku\n2,B\n":              "exit 3: line 1: the row could be a call, but is above the header in line 2",
		`{"line":1,"sku":7,"delta":"5","note":" x","bin_id":null,"price":null,"tags":[1.0],"free":2}`: `c-1 {"bin_id":null,"delta":5,"free":2,"note":" x","sku":"7","tags":[1]}`,
		`{"line":1,"sku":true}`:                        `exit 3: line 1, column sku: sku takes the type "string"`,
		`{"line":1,"sku":"A","free":9007199254740993}`: "exit 3: line 1, column free: the Hub would round",
	} {
		wantCalls(t, content, want)
	}
}

func TestPairs(t *testing.T) {
	const content = ",line,sku,qty,list,empty\n0,1,007,2,[1],\n"
	for pair, want := range map[string]string{
		"delta={qty}": `"delta":2,`, "delta=-{Qty}": `"delta":-2,`, "delta=5": `"delta":5,`, "note=": `"note":"",`,
		"note={{{sku}}} x{qty}": `"note":"{007} x2",`, "note={empty}": "", "note=INV-{empty}": "",
		`free:={"a":[1]}`: `"free":{"a":[1]},`, "free:={}": `"free":{},`, "free:={list}": `"free":[1],`, "free={qty}": `"free":"2",`,
	} {
		wantCalls(t, content, `c-1 {`+want+`"sku":"007"}`, "sku={sku}", pair)
	}
	for pair, want := range map[string]string{
		"detla={qty}":             `there is no argument "detla". Did you mean delta?`,
		"note={qyt}":              `the file has no column "qyt"`,
		"note={sku":               `the value of "note" has a brace`,
		"sku=B":                   `the argument "sku" is given twice`,
		"note":                    `"note" is not name=value`,
		`tags:=[{"sku":"{sku}"}]`: `the JSON of "tags" has {sku} inside it`,
		"free:={sku}":             "line 2, column sku: there is more text after the JSON value",
	} {
		wantCalls(t, content, "exit 3: "+want, "sku={sku}", pair)
	}
	wantCalls(t, content, `exit 3: the required argument "sku" is missing`, "delta={qty}")
}

func TestARowIsTheCallWithItsValues(t *testing.T) {
	var call catalog.Arguments
	for _, pair := range []string{"sku=007", "delta=5", "price=12.50", "urgent=true", "free=1", `tags=["é"]`} {
		must(0, call.Add(pair))
	}
	encoded, typed, _ := call.Encode(stockTool.Typing())
	for row, err := range must(planFor(t, saved(t, "sku;delta;price;urgent;free;tags\n007; 5.0 ;12,50;TRUE;1;\"[\"\"é\"\"]\""), "{sku}")).Rows() {
		// A replay encodes without the schema.
		again, _, _ := must(row, err).Arguments.Encode(catalog.Retyping(typed))
		if string(row.Encoded) != string(encoded) || string(again) != string(encoded) || !slices.Equal(row.Typed, typed) || row.Reason != "Recount of 007" {
			t.Errorf("got %+v, want %s", row, encoded)
		}
	}
}

func TestIDs(t *testing.T) {
	for rows, want := range map[string]string{
		"007,A\n7,B":    `c-007 {"sku":"A"}` + "\n" + `c-7 {"sku":"B"}`,
		"007,A\n7,A":    "exit 3: line 3, column line: the row repeats line 2, with an id that differs only",
		"1,A\n2,B\n1,C": "exit 3: line 4, column line: the id repeats that of line 2",
		",A":            "exit 3: line 2, column line: the cell is empty",
		"1.23E+17,A":    `exit 3: line 2, column line: "1.23E+17" was shortened`,
		`"1,234",A`:     `exit 3: line 2, column line: "1,234" looks reformatted`,
		"1.0,A":         `exit 3: line 2, column line: "1.0" looks reformatted`,
		"3/1/2024,A":    `exit 3: line 2, column line: "3/1/2024" looks reformatted`,
		"1,A\n 2,B":     "exit 3: line 3, column line: the id's cell begins with a space",
		"1\u200B2,A":    "exit 3: line 2, column line: the id holds an invisible character",
		"\"1\n2\",A":    "exit 3: line 2, column line: the id must be",
	} {
		wantCalls(t, "line,sku\n"+rows, want)
	}
	if got := calls(t, saved(t, "line,sku\n1,A"), "c-{{line}}"); !strings.HasPrefix(got, "exit 3: the id must use a column") {
		t.Errorf("got %s", got)
	}
}

func TestAStoredIDIsAdmitted(t *testing.T) {
	plan := must(planFor(t, saved(t, "line,sku\n1 ,A\n2 ,B\n"), "{line}"))
	checked, _ := plan.Check(t.Context(), func(row Row) error {
		if row.ID == "1 " {
			return nil
		}
		return row.NewIDError
	})
	if len(checked.Problems) != 1 || checked.Problems[0].Line != 3 {
		t.Errorf("got %+v", checked)
	}
	if _, err := plan.Check(t.Context(), func(Row) error { return context.Canceled }); !fault.Is(err, fault.Interrupted) {
		t.Errorf("got %v", err)
	}
}

func TestCheckListsTheFirstAndCountsTheRest(t *testing.T) {
	content := "line,sku,delta\n0,A,1\n0,B,1\n"
	for i := range 30 {
		content += fmt.Sprintf("bad%d,A,x\nequal%d,A,1\n", i, i)
	}
	checked, err := must(planFor(t, saved(t, content), "{line}")).Check(t.Context(), nil)
	got := fmt.Sprint(checked.Rows, len(checked.Problems), checked.MoreProblems, checked.Problems[0].Line, len(checked.Equal), checked.MoreEqual, checked.Equal[0])
	if got != "62 20 11 3 20 10 {5 2}" || !strings.HasPrefix(err.Error(), "the file has 31 problems:\nline 3") || !strings.HasSuffix(err.Error(), "\nand 11 more") {
		t.Errorf("got %s, %v", got, err)
	}
}
