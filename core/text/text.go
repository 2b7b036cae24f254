// Package text measures, checks and cleans strings by the Hub's rules, which
// are JavaScript's: lengths are UTF-16 units, and blank follows its trim.
package text

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Units counts UTF-16 code units.
func Units(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// CompareUnits orders valid text by its UTF-16 code units.
func CompareUnits(a, b string) int {
	for a != "" && b != "" {
		x, size := utf8.DecodeRuneInString(a)
		if y, _ := utf8.DecodeRuneInString(b); x != y {
			var left, right [2]uint16
			return slices.Compare(utf16.AppendRune(left[:0], x), utf16.AppendRune(right[:0], y))
		}
		a, b = a[size:], b[size:]
	}
	return len(a) - len(b)
}

// Trim is JavaScript's trim: U+FEFF is space, and U+0085 is not.
func Trim(s string) string { return strings.TrimFunc(s, isSpace) }

// TrimStart is Trim for the start of s only.
func TrimStart(s string) string { return strings.TrimLeftFunc(s, isSpace) }

func isSpace(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) }

// Blank reports whether the Hub would see no text in s.
func Blank(s string) bool { return Trim(s) == "" }

// Cut splits s after at most limit units, never inside a character.
func Cut(s string, limit int) (head, rest string) {
	for i, r := range s {
		if limit -= utf16.RuneLen(r); limit < 0 {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

// Abridge keeps at most limit units of s, and marks a cut with an ellipsis.
func Abridge(s string, limit int) string {
	if head, rest := Cut(s, limit); rest != "" {
		return head + "…"
	}
	return s
}

// ShowControls replaces the control characters that the Hub refuses with their
// visible Unicode pictures, one unit for one.
func ShowControls(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == 0x7F:
			return '␡'
		case r < 0x20 && r != '\t' && r != '\n' && r != '\r':
			return '␀' + r
		}
		return r
	}, s)
}

// IsLine reports whether s is 1 to limit units of valid text with no control
// character or line separator.
func IsLine(s string, limit int) bool {
	breaks := func(r rune) bool { return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' }
	return s != "" && utf8.ValidString(s) && Units(s) <= limit && !strings.ContainsFunc(s, breaks)
}
