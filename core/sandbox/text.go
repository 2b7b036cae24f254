package sandbox

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// The Hub is a JavaScript program: lengths are UTF-16 units, and white space is JavaScript's.

var (
	isKey       = pattern(`^[a-z0-9][a-z0-9_-]{1,63}$`)
	isHex64     = pattern(`^[a-f0-9]{64}$`)
	isUUID      = pattern(`^[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[1-5][0-9a-fA-F]{3}-[89abAB][0-9a-fA-F]{3}-[0-9a-fA-F]{12}$`)
	isUUIDLike  = pattern(`^[0-9a-fA-F-]{36}$`)
	isID        = pattern(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$`)
	isToolName  = pattern(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)
	isChallenge = pattern(`^[A-Za-z0-9_-]{43}$`)
	isVerifier  = pattern(`^[A-Za-z0-9._~-]{43,128}$`)
)

// pattern compiles on first use, which keeps the start of the program cheap.
func pattern(expression string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	return func(s string) bool { return compiled().MatchString(s) }
}

func isRoute(s string) bool { return isKey(s) && s != "auto" }

func oneOf(values ...string) func(string) bool {
	return func(s string) bool { return slices.Contains(values, s) }
}

func isEndStatus(s string) bool { return s == "completed" || s == "failed" || s == "cancelled" }

func units(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// cutBytes keeps at most limit bytes and ends on a character boundary.
func cutBytes(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// cut keeps at most limit UTF-16 units.
func cut(s string, limit int) string {
	for i, r := range s {
		limit -= utf16.RuneLen(r)
		if limit < 0 {
			return s[:i]
		}
	}
	return s
}

func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r == 0xFEFF || r != 0x85 && unicode.IsSpace(r) })
}

func isControl(r rune) bool { return r < 0x20 || r == 0x7F }

func forbiddenInText(r rune) bool { return isControl(r) && r != '\t' && r != '\n' && r != '\r' }

func sized(least, most int) func(string) bool {
	return func(s string) bool { n := units(s); return n >= least && n <= most }
}

func textUpTo(limit int) func(string) bool {
	return func(s string) bool { return units(s) <= limit && !strings.ContainsFunc(s, forbiddenInText) }
}

func filledText(limit int) func(string) bool {
	return func(s string) bool { return trim(s) != "" && textUpTo(limit)(s) }
}

func lineUpTo(limit int) func(string) bool {
	return func(s string) bool { return sized(1, limit)(s) && !strings.ContainsFunc(s, isControl) }
}

type wordSet map[string]bool

// words splits text for ranking. Plurals count as their singular, and the shortest words are noise.
func words(text string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) > 2 && word != "the" && word != "and" && word != "for" {
			set[strings.TrimSuffix(word, "s")] = true
		}
	}
	return set
}

func (s wordSet) shared(other wordSet) int {
	n := 0
	for word := range s {
		if other[word] {
			n++
		}
	}
	return n
}
