package sheet

import (
	"slices"
	"strings"
	"unicode"

	"bailinghub/core/text"
)

// maxTitleRows is how far down the header is looked for.
const maxTitleRows = 50

// Find returns the positions of the names that mean name: those equal to it,
// or else those that differ only in letter case, spaces, hyphens and underscores.
func Find(names []string, name string) (found []int) {
	for _, spell := range []func(string) string{text.Trim, plainName} {
		wanted := spell(name)
		for i, each := range names {
			if wanted != "" && spell(each) == wanted {
				found = append(found, i)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || unicode.In(r, unicode.White_Space, unicode.Cf) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// header is the best candidate so far: the first row with all the wanted
// names. Failing that, it is the likeliest row, for an error to list.
type header struct {
	wanted []string
	names  []string
	found  int
}

func (h *header) complete() bool { return h.names != nil && h.found == len(h.wanted) }

// offer reports whether the row is the new best.
func (h *header) offer(cells []Cell) bool {
	names, found := make([]string, len(cells)), 0
	for i, cell := range cells {
		names[i] = text.Trim(cell.Shown())
	}
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	for _, name := range h.wanted {
		found += min(1, len(Find(names, name)))
	}
	better := found > h.found || found == h.found && len(names) > len(h.names)
	if better {
		h.names, h.found = slices.Clip(names), found
	}
	return better
}

func (f *File) findHeader(wanted []string) error {
	best, seen := header{wanted: wanted}, 0
	for row, err := range f.allRows() {
		if err != nil {
			return err
		}
		if best.offer(row.Cells) {
			f.Columns, f.HeaderLine = best.names, row.Line
		}
		if seen++; best.complete() || seen > maxTitleRows {
			break
		}
	}
	return nil
}
