package text

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"bailinghub/core/fault"
)

// Decode turns a file's bytes into UTF-8, from that or whatever its byte order
// mark says. It refuses rather than guess or substitute.
func Decode(what string, data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	switch {
	case err != nil || !utf8.Valid(decoded):
		return nil, fault.InvalidText.New("%s is not valid UTF-8; it may be in a legacy encoding such as GBK or Latin-1", what)
	case !utf8.Valid(data) && bytes.Contains(decoded, []byte("\uFFFD")):
		return nil, fault.InvalidText.New("%s is broken UTF-16", what)
	case bytes.IndexByte(decoded, 0) >= 0:
		return nil, fault.InvalidText.New("%s holds NUL bytes; it may be binary, UTF-32, or UTF-16 without a byte order mark", what)
	}
	return bytes.TrimPrefix(decoded, []byte("\uFEFF")), nil
}
