package batch

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"bailinghub/core/fault"
)

func reportOn(t testing.TB, input, extension string) string {
	plan, path := must(planFor(t, input, "c-{line}")), filepath.Join(t.TempDir(), "report"+extension)
	report := must(plan.NewReport(path))
	defer report.Close()
	for row, err := range plan.Rows() {
		must(0, report.Add(must(row, err), RowOutcome{State: "pending", InvocationID: "12e4", ApprovalID: 9, Error: "=1"}))
	}
	must(0, report.Finish())
	return path
}

func TestTheReportKeepsTextAsText(t *testing.T) {
	path := reportOn(t, saved(t, "line;sku;price;note\n1;007;-12.50;=cmd|x\n2;123456789012345678;1,2340;@张三\n3;3-1;-2;+49 30 123\n"), ".csv")
	const outcome = `;pending;"=""12e4""";9;'=1` + "\r\n"
	want := "\uFEFFline;sku;price;note;batch_line;batch_id;batch_state;batch_invocation_id;batch_approval_id;batch_error\r\n" +
		`1;"=""007""";-12,50;'=cmd|x;2;c-1` + outcome +
		`2;"=""123456789012345678""";1,2340;'@张三;3;c-2` + outcome +
		`3;"=""3-1""";-2;"=""+49 30 123""";4;c-3` + outcome
	if got := string(must(os.ReadFile(path))); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("its mode is %v", mode)
	}
}

func TestAReportGivesTheSameCallsAsItsInput(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"=", "'", `"`, "-", "+", "@", "0", "12", ",", ";", ".", " ", "\t", "\n", "\x01", "_x0041_", "_x005F", "_", "<&", "é", "Mar"})
	rapid.Check(t, func(r *rapid.T) {
		var content strings.Builder
		rows := csv.NewWriter(&content)
		rows.Comma = rapid.SampledFrom([]rune(",;\t")).Draw(r, "delimiter")
		note := strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(r, "note"), "")
		price := rapid.SampledFrom([]string{"1.2340", "0.125", "-007", "1 234.567", "123456789012345", "1234567890.12345", "1e-05"}).Draw(r, "price")
		must(0, rows.WriteAll([][]string{{"line", "sku", "note", "price"}, {"01", "A", note, price}}))
		input := saved(t, content.String())
		want := calls(t, input, "c-{line}")
		format := rapid.SampledFrom([]string{".csv", ".tsv", ".xlsx"}).Draw(r, "format")
		if got := calls(t, reportOn(t, input, format), "c-{line}"); got != want {
			r.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestWhereAReportCannotGo(t *testing.T) {
	input := saved(t, "line,sku\n1,A\n")
	plan, folder := must(planFor(t, input, "{line}")), filepath.Dir(input)
	must(0, os.Link(input, filepath.Join(folder, "link.csv")))
	for _, name := range []string{"input.csv", "link.csv", "missing/report.csv", "report.pdf"} {
		if _, err := plan.NewReport(filepath.Join(folder, name)); fault.ClassOf(err) != fault.Invalid {
			t.Errorf("%s: got %v", name, err)
		}
	}
	defer must(plan.NewReport(filepath.Join(folder, "report.csv"))).Close()
	if files := must(os.ReadDir(folder)); len(files) != 2 {
		t.Errorf("an unfinished report left %v", files)
	}
}
