package sheet

import (
	"cmp"
	"encoding/xml"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"

	"bailinghub/core/text"
)

const maxSharedStrings = 16 * MaxRows

// sharedStrings is the table that holds a workbook's text. It stays on disk.
type sharedStrings struct {
	texts *spool
	ends  []uint32
}

// richText leaves out the reading aids that Japanese Excel keeps beside the text.
type richText struct {
	Plain string   `xml:"t"`
	Runs  []string `xml:"r>t"`
}

// escaped is how XLSX writes a character that XML cannot hold.
var escaped = text.Pattern(`(_x[0-9A-Fa-f]{4}_)+`)

func (t richText) String() string {
	joined := t.Plain + strings.Join(t.Runs, "")
	if strings.Contains(joined, "_x") {
		joined = escaped().ReplaceAllStringFunc(joined, func(escapes string) string {
			var units []uint16
			for ; escapes != ""; escapes = escapes[len("_x0000_"):] {
				unit, _ := strconv.ParseUint(escapes[2:6], 16, 16)
				units = append(units, uint16(unit))
			}
			return string(utf16.Decode(units))
		})
	}
	// As in a CSV file.
	return strings.ReplaceAll(joined, "\r\n", "\n")
}

func (b *workbook) readStrings(part string) error {
	if part == "" {
		return nil
	}
	table := b.strings
	err := b.walk(part, MaxRowBytes, func(p *partReader, start xml.StartElement) error {
		if start.Name.Local != "si" {
			return nil
		}
		var item richText
		if err := p.DecodeElement(&item, &start); err != nil {
			return err
		}
		_, err := io.WriteString(table.texts, item.String())
		if table.ends = append(table.ends, uint32(table.texts.size)); len(table.ends) > maxSharedStrings {
			return unzippedTooLarge()
		}
		return err
	})
	return cmp.Or(err, table.texts.flush())
}

func (s *sharedStrings) at(position string) (string, error) {
	i, err := strconv.Atoi(position)
	if err != nil || i < 0 || i >= len(s.ends) {
		return "", errBrokenWorkbook
	}
	var start uint32
	if i > 0 {
		start = s.ends[i-1]
	}
	data := make([]byte, s.ends[i]-start)
	_, err = s.texts.file.ReadAt(data, int64(start))
	return string(data), spoolFailure(err)
}
