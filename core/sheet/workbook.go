package sheet

import (
	"archive/zip"
	"bufio"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"bailinghub/core/fault"
)

// maxIndexBytes bounds the parts of a workbook that are decoded whole.
const maxIndexBytes = 32 << 20

// workbook is an open XLSX file. It is read with archive/zip and encoding/xml
// because excelize and xlsxreader do not stream a cell's type and format, and
// without those a date cannot be told from a number.
type workbook struct {
	archive  *zip.Reader
	sheets   []worksheet
	formats  []numberFormat
	strings  *sharedStrings
	from1904 bool
}

type worksheet struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	Link  string `xml:"id,attr"`
	part  string
}

type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

var errBrokenWorkbook = errors.New("the workbook refers to something that it does not have")

func unzippedTooLarge() error {
	return fault.InputTooLarge.New("the workbook is too large once it is unzipped").Next("Save the sheet as CSV, or split it.")
}

func (f *File) readWorkbook(input *io.SectionReader, options Options, keep func(Row) error) error {
	texts, err := newSpool()
	if err != nil {
		return err
	}
	defer texts.close()
	book := &workbook{strings: &sharedStrings{texts: texts}}
	var chosen worksheet
	if err = book.open(input); err == nil {
		chosen, err = book.choose(options.Sheet)
	}
	if err == nil {
		f.merged, err = book.readSheet(chosen, keep)
	}
	return orFault(err, fault.InvalidInput.New("the file is damaged, or is not an XLSX workbook").Next("Save it again as .xlsx or CSV."))
}

func (b *workbook) open(input *io.SectionReader) (err error) {
	if b.archive, err = zip.NewReader(input, input.Size()); err != nil {
		return err
	}
	// archive/zip refuses a part that turns out larger than it says.
	room := uint64(MaxUnzippedBytes)
	for _, part := range b.archive.File {
		if part.UncompressedSize64 > room {
			return unzippedTooLarge()
		}
		room -= part.UncompressedSize64
	}
	links, err := b.linksOf("")
	if err != nil {
		return err
	}
	main := target(links, "officeDocument", "")
	var index struct {
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []worksheet `xml:"sheets>sheet"`
	}
	links, err = b.linksOf(main)
	if err = cmp.Or(err, b.decode(main, &index)); err != nil {
		return err
	}
	b.from1904 = index.Properties.From1904
	for _, sheet := range index.Sheets {
		// A sheet may also be a chart.
		if sheet.part = target(links, "worksheet", sheet.Link); sheet.part != "" {
			b.sheets = append(b.sheets, sheet)
		}
	}
	return cmp.Or(b.readFormats(target(links, "styles", "")), b.readStrings(target(links, "sharedStrings", "")))
}

// linksOf reads which parts a part refers to, with their full names.
func (b *workbook) linksOf(part string) ([]link, error) {
	var list struct {
		Links []link `xml:"Relationship"`
	}
	folder, name := path.Split(part)
	err := b.decode(folder+"_rels/"+name+".rels", &list)
	for i, each := range list.Links {
		if !path.IsAbs(each.Target) {
			each.Target = folder + each.Target
		}
		list.Links[i].Target = strings.TrimPrefix(path.Clean(each.Target), "/")
	}
	return list.Links, err
}

func target(links []link, kind, id string) string {
	for _, each := range links {
		if path.Base(each.Type) == kind && (id == "" || each.ID == id) {
			return each.Target
		}
	}
	return ""
}

func (b *workbook) decode(part string, into any) error {
	return b.walk(part, maxIndexBytes, func(p *partReader, root xml.StartElement) error { return p.DecodeElement(into, &root) })
}

// walk visits the elements of a part, and reads at most limit bytes for each.
func (b *workbook) walk(part string, limit int, visit func(*partReader, xml.StartElement) error) error {
	position := slices.IndexFunc(b.archive.File, func(file *zip.File) bool { return strings.EqualFold(file.Name, part) })
	if position < 0 {
		return errBrokenWorkbook
	}
	file, err := b.archive.File[position].Open()
	if err != nil {
		return err
	}
	defer file.Close()
	p := &partReader{}
	p.Decoder = xml.NewDecoder(bufio.NewReader(&rationed{file, &p.room}))
	for {
		p.room = limit
		token, err := p.Token()
		if start, ok := token.(xml.StartElement); ok {
			err = visit(p, start)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

type partReader struct {
	*xml.Decoder
	room int
}

// rationed keeps one huge element from filling the memory.
type rationed struct {
	source io.Reader
	room   *int
}

func (r *rationed) Read(into []byte) (int, error) {
	if *r.room <= 0 {
		return 0, unzippedTooLarge()
	}
	n, err := r.source.Read(into)
	*r.room -= n
	return n, err
}

// choose picks the named sheet, or else the only visible one that holds anything.
func (b *workbook) choose(name string) (worksheet, error) {
	var names, filled []string
	for _, sheet := range b.sheets {
		names = append(names, sheet.Name)
	}
	if name != "" {
		if found := Find(names, name); len(found) == 1 {
			return b.sheets[found[0]], nil
		}
		return worksheet{}, fault.InvalidInput.New("the workbook has no sheet %.64q", name).Next("Its sheets are: %s.", strings.Join(names, ", "))
	}
	errFilled := errors.New("the sheet has a value")
	for _, sheet := range b.sheets {
		if sheet.State != "" && sheet.State != "visible" {
			continue
		}
		_, err := b.readSheet(sheet, func(row Row) error {
			if slices.ContainsFunc(row.Cells, func(cell Cell) bool { return !cell.Empty() }) {
				return errFilled
			}
			return nil
		})
		if errors.Is(err, errFilled) {
			filled = append(filled, sheet.Name)
		} else if err != nil {
			return worksheet{}, err
		}
	}
	switch len(filled) {
	case 0:
		return worksheet{}, fault.InvalidInput.New("the workbook has no visible sheet with a value")
	case 1:
		return b.sheets[slices.Index(names, filled[0])], nil
	}
	return worksheet{}, fault.InvalidInput.New("the workbook has several sheets: %s", strings.Join(filled, ", ")).Next(fault.PickASheet)
}
