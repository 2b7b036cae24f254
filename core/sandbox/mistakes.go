package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// mistake is something wrong in a file that a person wrote.
type mistake struct {
	// pointer is a JSON pointer to the place.
	pointer, problem string
}

func mistakeIn(field, problem string) *mistake { return &mistake{"/" + field, problem} }

// under moves a mistake, if there is one, into an item of a list.
func (m *mistake) under(list string, index int) *mistake {
	if m == nil {
		return nil
	}
	return &mistake{fmt.Sprintf("/%s/%d%s", list, index, m.pointer), m.problem}
}

// in names the line of the place or, for a field that is missing, of what should hold it.
func (m *mistake) in(data []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowDuplicateNames(true))
	var offset int64
	for matched := -1; ; {
		if _, err := decoder.ReadToken(); err != nil {
			return atLine(data, offset, m.problem)
		}
		if here := decoder.StackPointer(); len(here) > matched && here.Contains(jsontext.Pointer(m.pointer)) {
			matched, offset = len(here), decoder.InputOffset()
		}
	}
}

func atLine(data []byte, offset int64, problem string) error {
	return fmt.Errorf("line %d: %s", 1+bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n")), problem)
}

// decodeFile reads a file that a person wrote, and says in plain words where it is wrong.
func decodeFile(data []byte, target any, strict bool) error {
	err := json.Unmarshal(data, target, json.RejectUnknownMembers(strict), json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return atLine(data, int64(len(bytes.TrimRight(data, " \t\r\n"))), "the file ends before every bracket and quote is closed")
		}
		return atLine(data, syntax.ByteOffset, fmt.Sprintf("this is not JSON: %v. Look for a missing or extra comma, quote or bracket", syntax.Err))
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	name := wrong.JSONPointer.LastToken()
	if errors.Is(err, json.ErrUnknownName) {
		return (&mistake{string(wrong.JSONPointer), fmt.Sprintf("there is no field %q here, only %s", name, fieldNames(wrong.GoType))}).in(data)
	}
	if wrong.JSONPointer == "" {
		name = "the file"
	} else if strings.Trim(name, "0123456789") == "" {
		name = "each of " + wrong.JSONPointer.Parent().LastToken()
	}
	return (&mistake{string(wrong.JSONPointer), name + " must be " + plainType(wrong.GoType)}).in(data)
}

func fieldNames(t reflect.Type) string {
	var names []string
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func plainType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text in double quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Float64:
		return "a smaller number"
	case reflect.Slice:
		return "a list in [ ]"
	default:
		return "an object in { }"
	}
}
