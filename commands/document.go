package commands

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"sync"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
)

// U+2028 and U+2029 are escaped, since some readers take them for the end of a line.
var documentOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true),
	json.WithMarshalers(json.MarshalToFunc(func(encoder *jsontext.Encoder, advice fault.Advice) error {
		return encoder.WriteToken(jsontext.String(advise(advice)))
	})))

// encodeDocument puts the error beside whatever result there is.
func encodeDocument(document any, failure *fault.Document) (jsontext.Value, error) {
	encoded, err := json.Marshal(document, documentOptions)
	if string(encoded) == "null" {
		encoded = []byte("{}")
	}
	if err != nil || failure == nil {
		return encoded, err
	}
	return json.Marshal(struct {
		Result jsontext.Value  `json:",embed"`
		Error  *fault.Document `json:"error"`
	}{encoded, failure}, documentOptions)
}

// A document that fits a buffer is one write, which parallel commands cannot interleave.
var documentBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// streamDocument prints a document as one line, without holding a large one whole.
func streamDocument(to io.Writer, document any, ascii bool) error {
	buffered := documentBuffers.Get().(*bufio.Writer)
	defer documentBuffers.Put(buffered)
	defer buffered.Reset(nil)
	buffered.Reset(to)
	// An encoder writes whole tokens, and ends a value with a newline.
	err := json.MarshalEncode(jsontext.NewEncoder(escaper{buffered, ascii}, documentOptions), document, documentOptions)
	if err != nil {
		return err
	}
	return buffered.Flush()
}

// escaper applies escape to writes that do not split a character.
type escaper struct {
	to    io.Writer
	ascii bool
}

func (e escaper) Write(piece []byte) (int, error) {
	if _, err := e.to.Write(escape(piece, e.ascii)); err != nil {
		return 0, err
	}
	return len(piece), nil
}

// escape writes as \u escapes the characters that JSON may leave raw but a
// terminal would obey, and with ascii everything beyond ASCII.
func escape(document []byte, ascii bool) []byte {
	unsafe := func(r rune) bool { return r >= 0x7F && (ascii || r <= 0x9F) }
	// In UTF-8, U+0080 to U+009F begin with 0xC2.
	suspect := ascii || bytes.IndexByte(document, 0x7F) >= 0 || bytes.IndexByte(document, 0xC2) >= 0
	if !suspect || !bytes.ContainsFunc(document, unsafe) {
		return document
	}
	var out bytes.Buffer
	for _, r := range string(document) {
		if !unsafe(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.Bytes()
}
