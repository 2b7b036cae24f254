package sheet

import (
	"archive/zip"
	"fmt"
	"html"
	"io"
	"strings"
	"testing"
)

type testBook struct {
	properties, format string
	formatID           int
	// sheets has the attributes and the content of each.
	sheets [][2]string
}

func (b testBook) zipped() string {
	var listed, links string
	parts := map[string]string{
		"_rels/.rels": `<Relationships><Relationship Type="x/officeDocument" Target="/xl/book.xml"/></Relationships>`,
		"xl/styles.xml": fmt.Sprintf(`<styleSheet><numFmts><numFmt numFmtId="164" formatCode="%s"/></numFmts><cellXfs><xf/><xf numFmtId="%d"/></cellXfs></styleSheet>`,
			html.EscapeString(b.format), b.formatID),
		"xl/text.xml": `<sst><si><t>id</t></si><si><r><t>bold </t></r><r><t>text_x000D_&#10;_x005F_x0041__xD83D__xDE00_</t></r><rPh><t>aid</t></rPh></si></sst>`,
	}
	for i, sheet := range b.sheets {
		listed += fmt.Sprintf(`<sheet %s xmlns:r="r" r:id="s%d"/>`, sheet[0], i)
		links += fmt.Sprintf(`<Relationship Id="s%d" Type="x/worksheet" Target="s%d.xml"/>`, i, i)
		parts[fmt.Sprintf("xl/s%d.xml", i)] = "<worksheet>" + sheet[1] + "</worksheet>"
	}
	parts["xl/book.xml"] = "<workbook>" + b.properties + "<sheets>" + listed + "</sheets></workbook>"
	parts["xl/_rels/book.xml.rels"] = `<Relationships><Relationship Type="x/styles" Target="styles.xml"/><Relationship Type="x/sharedStrings" Target="text.xml"/>` + links + "</Relationships>"
	var zipped strings.Builder
	archive := zip.NewWriter(&zipped)
	for name, content := range parts {
		must(io.WriteString(must(archive.Create(name)), content))
	}
	must(0, archive.Close())
	return zipped.String()
}

const headerRow = `<row><c t="s"><v>0</v></c></row>`

func oneSheet(rows string) [][2]string { return [][2]string{{`name="A"`, headerRow + rows}} }

// A doubted cell is described with a question mark.
func TestNumbersByTheirFormat(t *testing.T) {
	for _, each := range []struct {
		format       any
		stored, want string
	}{
		{0, "0.30000000000000004", "0.3"}, {2, "1.005", "1.005"}, {11, "1.5E-7", "0.00000015"}, {`#,##0.00 "days"`, "1234.5", "1234.5"},
		{0, "999999999999999", "999999999999999"}, {0, "1.23456789012346E+17", "123456789012346000?"}, {9, "0.15", "0.15?"}, {"0.0%", "1", "1?"},
		{"000", "7", "007"}, {"000", "12345", "12345"}, {"000", "1.5", "1.5"}, {`"INV-"000\-00`, "1234", "INV-012-34"}, {`0 "kg"`, "5", "5"},
		{`[$€-407]#,##0.00;[Red]\-#,##0.00`, "5", "5"}, {"General", "5", "5"}, {"0.00E+00", "5", "5"}, {`_(* #,##0_);_(* \(#,##0\);_(* "-"_);_(@_)`, "5", "5"},
		{14, "45352", "2024-03-01"}, {14, "45352.5", "2024-03-01T12:00:00"}, {22, "45352", "2024-03-01T00:00:00"}, {31, "45352", "2024-03-01"},
		{`yyyy"年"m"月"d"日"`, "45352", "2024-03-01"}, {`[$-F800]dddd\,\ mmmm\ dd\,\ yyyy`, "45352", "2024-03-01"}, {"DD.MM.YYYY", "2958465", "9999-12-31"},
		{20, "0.60416666666666663", "14:30:00"}, {"h:mm AM/PM", "0", "00:00:00"}, {46, "1.5", "36:00:00"},
		{16, "45352", "2024-03-01?"}, {"mmm-yy", "45352", "2024-03-01?"}, {14, "7", "7?"}, {14, "-1", "-1?"},
	} {
		book := testBook{formatID: 164, sheets: oneSheet(`<row><c s="1"><v>` + each.stored + `</v></c></row>`)}
		if id, builtIn := each.format.(int); builtIn {
			book.formatID = id
		} else {
			book.format = each.format.(string)
		}
		t.Run(fmt.Sprint(each.format), func(t *testing.T) { wantTable(t, book.zipped(), Options{}, "id 2:"+each.want) })
	}
	from1904 := testBook{properties: `<workbookPr date1904="true"/>`, formatID: 14, sheets: oneSheet(`<row><c s="1"><v>43890</v></c></row>`)}
	wantTable(t, from1904.zipped(), Options{}, "id 2:2024-03-01")
}

func TestWorkbookCells(t *testing.T) {
	const damaged = "exit 3: the file is damaged"
	for rows, want := range map[string]string{
		`<row r="5"><c t="s"><v>1</v></c><c r="C5" t="b"><v>1</v></c></row>`:                        "id 5:bold text\n_x0041_😀||TRUE",
		`<row><c><f>1+1</f><v>2</v></c><c t="str"><f>""</f><v/></c></row>`:                          "id 2:2",
		`<row><c><f>1+1</f></c><c><f>1+1</f><v/></c><c t="e"><v>#N/A</v></c></row>`:                 "id 2:?|?|#N/A?",
		`<row hidden="1"><c><v>1</v></c></row><row hidden="1"><c s="1"/></row>`:                     "id 2:1(hidden)",
		`<row><c t="d"><v>2024-03-01T00:00:00</v></c></row>`:                                        "id 2:2024-03-01",
		strings.Repeat(`<row><c><v>1</v></c><c><v>2</v></c></row>`, 3) + `<mergeCell ref="A2:A3"/>`: "id 2:1|2 3:1?|2 4:1|2",
		`<row><c><v>1</v></c></row><row><c><v>2`:                                                    damaged,
		`<row><c t="s"><v>2</v></c></row>`:                                                          damaged,
		`<row r="1"><c><v>2</v></c></row>`:                                                          damaged,
		`<row><c r="ZZZZ2"><v>2</v></c></row>`:                                                      damaged,
		`<row><c t="str"><v>` + strings.Repeat("x", 2*MaxRowBytes) + `</v></c></row>`:               "exit 3: the workbook is too large",
	} {
		t.Run(fmt.Sprintf("%.40s", rows), func(t *testing.T) { wantTable(t, testBook{sheets: oneSheet(rows)}.zipped(), Options{}, want) })
	}
	whole := testBook{sheets: oneSheet("")}.zipped()
	wantTable(t, whole[:len(whole)/2], Options{}, damaged)
}

func TestChoosingASheet(t *testing.T) {
	holding := func(value string) string { return headerRow + "<row><c><v>" + value + "</v></c></row>" }
	book := testBook{sheets: [][2]string{{`name="Blank"`, `<row><c s="1"/></row>`}, {`name="Lists" state="hidden"`, holding("1")}, {`name="April"`, holding("2")}}}
	wantTable(t, book.zipped(), Options{}, "id 2:2")
	book.sheets = append(book.sheets, [2]string{`name="May"`, holding("3")})
	wantTable(t, book.zipped(), Options{}, "exit 3: the workbook has several sheets: April, May. Pick one sheet.")
	wantTable(t, book.zipped(), Options{Sheet: "may"}, "id 2:3")
	wantTable(t, book.zipped(), Options{Sheet: "June"}, `exit 3: the workbook has no sheet "June". Its sheets are: Blank, Lists, April, May.`)
}

func TestAWorkbookThatUnzipsTooFarIsRefused(t *testing.T) {
	var zipped strings.Builder
	archive := zip.NewWriter(&zipped)
	must(archive.CreateRaw(&zip.FileHeader{Name: "xl/s0.xml", Method: zip.Deflate, UncompressedSize64: MaxUnzippedBytes + 1}))
	must(0, archive.Close())
	wantTable(t, zipped.String(), Options{}, "exit 3: the workbook is too large")
}
