package commands

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// result is what a command has to show, even when it also fails.
type result struct {
	// document is encoded as one JSON object.
	document any
	// text says the same to a person. Without it, they get indented JSON.
	text func(*screen)
	// written means that the command wrote stdout itself.
	written bool
}

var silence = result{written: true}

// report prints the outcome of a command and returns its exit code.
func (s *step) report(r result, err error) int {
	if !r.written {
		// The command's own failure says more than a failure to print it.
		if printErr := s.print(r, err); printErr != nil && err == nil {
			err = fault.Internal.New("the result could not be printed").Detailed("%v", printErr).Dispatched(fault.DispatchUnknown)
		}
	}
	if failure := fault.From(err); failure != nil {
		advice := failure.NextAction
		if s.forPeople() {
			advice = failure.AdviceForPerson()
		}
		s.notice("bailinghub: %s", strings.Join(strings.Fields(failure.Error()+". "+advice), " "))
	}
	return int(fault.ClassOf(err))
}

// forPeople reports that stdout gets tables and sentences.
func (s *step) forPeople() bool {
	output, _ := s.line.value("output")
	_, get := s.line.value("get")
	return !get && (output == "text" || output != "json" && isTerminal(s.Stdout))
}

func (s *step) print(r result, failure error) error {
	path, get := s.line.value("get")
	terminal, forPeople := isTerminal(s.Stdout), s.forPeople()
	if forPeople && (r.text != nil || r.document == nil) {
		var out screen
		if r.text != nil {
			r.text(&out)
		}
		_, err := io.WriteString(s.Stdout, out.String())
		return err
	}
	describe := fault.ForOperator
	if s.line.command().forModel && !s.line.has("all") {
		describe = fault.ForModel
	}
	document, err := encodeDocument(r.document, describe(failure))
	if err != nil {
		return err
	}
	if get {
		value := gjson.GetBytes(document, path)
		switch {
		case !value.Exists():
			s.notice("bailinghub: --get %s matches nothing", path)
			return nil
		case value.Type == gjson.String && terminal:
			_, err = fmt.Fprintln(s.Stdout, forTerminal(value.Str))
			return err
		case value.Type == gjson.String:
			_, err = fmt.Fprintln(s.Stdout, value.Str)
			return err
		}
		document = []byte(value.Raw)
	}
	if forPeople || terminal {
		_ = document.Indent(jsontext.WithIndent("  "))
	}
	_, err = s.Stdout.Write(append(escape(document, s.line.has("ascii")), '\n'))
	return err
}

// encodeDocument puts the error beside whatever result there is.
func encodeDocument(document any, failure *fault.Document) (jsontext.Value, error) {
	lenient := jsontext.AllowInvalidUTF8(true)
	encoded, err := text.EncodeJSON(document, 0, json.Deterministic(true), lenient)
	if string(encoded) == "null" {
		encoded = []byte("{}")
	}
	if err != nil || failure == nil {
		return encoded, err
	}
	return json.Marshal(struct {
		Result jsontext.Value  `json:",embed"`
		Error  *fault.Document `json:"error"`
	}{encoded, failure}, lenient)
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
