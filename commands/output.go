package commands

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"bailinghub/core/fault"
)

// result is what a command has to show, even when it also fails.
type result struct {
	// document is encoded as one JSON object.
	document any
	// text says the same to a person. Without it, they get indented JSON.
	text func(*screen)
	// written means that the command wrote stdout itself.
	written bool
	// failure, if set, is printed in place of the usual account of the failure.
	failure *fault.Document
	// holdsFailure means that the document tells of the failure itself.
	holdsFailure bool
}

var silence = result{written: true}

// report prints the outcome of a command and returns its exit code.
func (s *step) report(r result, err error) int {
	if !r.written {
		// The command's own failure says more than a failure to print it.
		if printErr := s.print(r, err); printErr != nil && err == nil {
			err = notPrinted(printErr)
		}
	}
	if failure := fault.From(err); failure != nil {
		advice := advise(failure.NextAction)
		if s.forPeople() {
			advice = adviseAPerson(failure)
		}
		lines := []string{failure.Error() + ". " + advice}
		if s.forPeople() && strings.Contains(failure.Message, "\n") {
			// A list, such as the problems of a file.
			lines = append(strings.Split(failure.Error(), "\n"), advice)
		}
		for i, line := range lines {
			lines[i] = strings.Join(strings.Fields(line), " ")
		}
		s.notice("bailinghub: %s", strings.Join(lines, "\n  "))
	}
	return int(fault.ClassOf(err))
}

func notPrinted(cause error) error {
	if cause == nil {
		return nil
	}
	return fault.Internal.New("the result could not be printed").Detailed("%v", cause).Dispatched(fault.DispatchUnknown)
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
	ascii := s.line.has("ascii")
	s.printedDocument = !get && !forPeople
	if failure == nil && r.document != nil && !get && !forPeople && !terminal {
		return streamDocument(s.Stdout, r.document, ascii)
	}
	describe := fault.ForOperator
	if s.line.command().forModel && !s.line.has("all") {
		describe = fault.ForModel
	}
	if r.failure == nil && !r.holdsFailure {
		r.failure = describe(failure)
	}
	document, err := encodeDocument(r.document, r.failure)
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
	_, err = s.Stdout.Write(append(escape(document, ascii), '\n'))
	return err
}
