package commands

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestAStreamedDocumentIsEscapedLikeAWholeOne(t *testing.T) {
	// Many pieces, of lengths that put each character at many of their ends.
	var document []string
	for n := range 3000 {
		document = append(document, strings.Repeat("单\u009b😀\x7fé", n%23))
	}
	whole, err := encodeDocument(document, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, ascii := range []bool{false, true} {
		var streamed bytes.Buffer
		if err := streamDocument(&streamed, document, ascii); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(streamed.Bytes(), slices.Concat(escape(whole, ascii), []byte("\n"))) {
			t.Errorf("ascii %v: the two differ", ascii)
		}
		if bytes.ContainsAny(streamed.Bytes(), "\u009b\x7f") || bytes.ContainsAny(streamed.Bytes(), "单😀é") == ascii {
			t.Errorf("ascii %v: wrongly escaped: %.80q", ascii, &streamed)
		}
	}
}

func TestEachControlIsEscapedOnItsOwn(t *testing.T) {
	for raw, want := range map[string]string{"\x7f": `\u007f`, "\u0080": `\u0080`, "\u009f": `\u009f`, "\u00a0单": "\u00a0单"} {
		if got := string(escape([]byte(raw), false)); got != want {
			t.Errorf("%q became %q", raw, got)
		}
	}
}
