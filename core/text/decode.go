package text

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"bailinghub/core/fault"
)

// Decode turns a file's bytes into UTF-8, from that or whatever its byte order
// mark says. It refuses rather than guess or substitute, and copies no plain UTF-8.
func Decode(what, data string) (string, error) {
	decoded, _, err := transform.String(unicode.BOMOverride(transform.Nop), data)
	switch {
	case err != nil || !utf8.ValidString(decoded):
		return "", fault.InvalidText.New("%s is not valid UTF-8; it may be in a legacy encoding such as GBK or Latin-1", what)
	case !utf8.ValidString(data) && strings.Contains(decoded, "\uFFFD"):
		return "", fault.InvalidText.New("%s is broken UTF-16", what)
	case strings.IndexByte(decoded, 0) >= 0:
		return "", fault.InvalidText.New("%s holds NUL bytes; it may be binary, UTF-32, or UTF-16 without a byte order mark", what)
	}
	return strings.TrimPrefix(decoded, "\uFEFF"), nil
}
