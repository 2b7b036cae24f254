package sheet

import (
	"archive/zip"
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strconv"
	"strings"

	"bailinghub/core/text"
)

const (
	schemas      = "http://schemas.openxmlformats.org/"
	sheetSpace   = `xmlns="` + schemas + `spreadsheetml/2006/main"`
	linkKinds    = schemas + "officeDocument/2006/relationships"
	linksOpening = `<Relationships xmlns="` + schemas + `package/2006/relationships">`
	mediaTypes   = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// workbookParts is a workbook of one sheet, up to its first row. Style 1 is
// text, which stays text when a person edits the cell.
var workbookParts = [][2]string{
	{"[Content_Types].xml", `<Types xmlns="` + schemas + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + mediaTypes + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + mediaTypes + `styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + mediaTypes + `worksheet+xml"/></Types>`},
	{"_rels/.rels", linksOpening + `<Relationship Id="rId1" Type="` + linkKinds + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
	{"xl/_rels/workbook.xml.rels", linksOpening + `<Relationship Id="rId1" Type="` + linkKinds + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + linkKinds + `/styles" Target="styles.xml"/></Relationships>`},
	{"xl/workbook.xml", `<workbook ` + sheetSpace + ` xmlns:r="` + linkKinds + `"><sheets><sheet name="Report" sheetId="1" r:id="rId1"/></sheets></workbook>`},
	{"xl/styles.xml", `<styleSheet ` + sheetSpace + `><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>` +
		`<cellXfs count="2"><xf numFmtId="0" xfId="0"/><xf numFmtId="49" xfId="0" applyNumberFormat="1"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`},
	{"xl/worksheets/sheet1.xml", `<worksheet ` + sheetSpace + `><sheetFormatPr defaultColWidth="16" defaultRowHeight="15"/><sheetData>`},
}

type workbookWriter struct {
	archive *zip.Writer
	rows    *bufio.Writer
	line    int
}

func newWorkbookWriter(output io.Writer) (rowWriter, error) {
	w := &workbookWriter{archive: zip.NewWriter(output)}
	for _, part := range workbookParts {
		file, err := w.archive.Create(part[0])
		if err == nil {
			_, err = io.WriteString(file, xml.Header+part[1])
		}
		if err != nil {
			return nil, err
		}
		w.rows = bufio.NewWriter(file)
	}
	return w, nil
}

// needsEscape matches what XML cannot hold, and text that looks like an escape.
var needsEscape = text.Pattern(`[\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}]|_x[0-9A-Fa-f]{4}`)

func escape(found string) string {
	characters := []rune(found)
	return fmt.Sprintf("_x%04X_%s", characters[0], string(characters[1:]))
}

func (w *workbookWriter) Write(cells []Cell) error {
	// Excel calls a workbook with a longer cell damaged.
	const longestCell, longestNumber = 32767, 11
	w.line++
	fmt.Fprintf(w.rows, `<row r="%d">`, w.line)
	for i, cell := range cells {
		place := Letters(i) + strconv.Itoa(w.line)
		whole, _, _ := strings.Cut(cell.Text, ".")
		switch shown, cut := text.Cut(cell.Shown(), longestCell); {
		case shown == "":
		case isNumber(cell) && len(whole) <= longestNumber && len(shown) <= excelDigits:
			fmt.Fprintf(w.rows, `<c r="%s"><v>%s</v></c>`, place, shown)
		case cut != "":
			// An error cannot be fed back as if it were the value, as cut text could.
			fmt.Fprintf(w.rows, `<c r="%s" t="e"><v>#VALUE!</v></c>`, place)
		default:
			fmt.Fprintf(w.rows, `<c r="%s" s="1" t="inlineStr"><is><t xml:space="preserve">`, place)
			_ = xml.EscapeText(w.rows, []byte(needsEscape().ReplaceAllStringFunc(shown, escape)))
			_, _ = w.rows.WriteString(`</t></is></c>`)
		}
	}
	// The buffer keeps its first error.
	_, err := w.rows.WriteString(`</row>`)
	return err
}

func (w *workbookWriter) Close() error {
	_, _ = w.rows.WriteString(`</sheetData></worksheet>`)
	return cmp.Or(w.rows.Flush(), w.archive.Close())
}
