package catalog

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
)

// maxDepth is four times what the Hub's validation allows.
const maxDepth = 64

// Arguments is a call's input before the tool's schema is known.
type Arguments struct {
	values map[string]jsontext.Value
	// untyped holds name=value pairs, which the schema must type.
	untyped map[string]string
	// nulls is set if a model sent them.
	nulls *modelNulls
}

// Typing gives the JSON types that an argument may have, nil for any.
type Typing func(name string) []string

// ArgumentsFromJSON reads one JSON object, and keeps data rather than a copy.
// The Hub validates arguments; this refuses only what it would silently change.
func ArgumentsFromJSON(data []byte) (Arguments, error) {
	var a Arguments
	if err := checkJSON("the arguments", data); err != nil {
		return a, err
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	if opening, _ := decoder.ReadToken(); opening.Kind() != '{' {
		return a, fault.InvalidArguments.New("the arguments must be a JSON object")
	}
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		name := token.String()
		value, _ := decoder.ReadValue()
		end := int(decoder.InputOffset())
		a.values = with(a.values, name, data[end-len(value):end:end])
	}
	return a, nil
}

// Add takes one name=value or name:=json.
func (a *Arguments) Add(pair string) error {
	name, value, ok := strings.Cut(pair, "=")
	name, isJSON := strings.CutSuffix(name, ":")
	_, inValues := a.values[name]
	_, inUntyped := a.untyped[name]
	switch {
	case !utf8.ValidString(pair):
		return fault.InvalidText.New("an argument is not valid UTF-8; the shell may use a legacy encoding such as GBK or Latin-1")
	case strings.HasPrefix(pair, "{"):
		return fault.InvalidArguments.New("a JSON object is not name=value").Next(fault.GiveArgumentsAsObject)
	case !ok || name == "":
		return fault.InvalidArguments.New("%.40q is not name=value or name:=json", pair).Next("Quote a value that holds spaces.")
	case inValues || inUntyped:
		return fault.InvalidArguments.New("the argument %.64q is given twice", name)
	case isJSON:
		a.values = with(a.values, name, jsontext.Value(value))
		return checkJSON("the value of "+strconv.Quote(name), []byte(value))
	}
	a.untyped = with(a.untyped, name, value)
	return nil
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// Encode returns the arguments as canonical JSON, so equal calls are equal
// bytes. It also lists those for which name=value is no string: with Retyping,
// that is enough to encode them again without the schema.
func (a Arguments) Encode(typing Typing) (encoded jsontext.Value, typed []string, err error) {
	values := maps.Clone(a.values)
	for _, name := range slices.Sorted(maps.Keys(a.untyped)) {
		value, err := typeValue(name, a.untyped[name], typing(name))
		if err != nil {
			return nil, nil, err
		}
		values = with(values, name, value)
	}
	size := 0
	for name, value := range values {
		size += len(name) + len(value) + len(`"":,`)
		if value.Kind() != '"' && !takesText(typing(name)) {
			typed = append(typed, name)
		}
	}
	slices.Sort(typed)
	// Value.Canonicalize gives the same bytes, with two more copies of them.
	encoded, err = hub.EncodeJSON(canonicalObject(values), size,
		jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawInts(true), jsontext.CanonicalizeRawFloats(true))
	if len(encoded) > hub.MaxArgumentBytes {
		return nil, nil, fault.InputTooLarge.New("the arguments are %d bytes of JSON, and the Hub takes %d", len(encoded), hub.MaxArgumentBytes)
	}
	return encoded, typed, err
}

// canonicalObject has its members in the order of RFC 8785, which is by UTF-16
// units. Stored fingerprints depend on it.
type canonicalObject map[string]jsontext.Value

func (o canonicalObject) MarshalJSONTo(encoder *jsontext.Encoder) error {
	err := encoder.WriteToken(jsontext.BeginObject)
	for _, name := range slices.SortedFunc(maps.Keys(o), text.CompareUnits) {
		err = cmp.Or(err, encoder.WriteToken(jsontext.String(name)), encoder.WriteValue(o[name]))
	}
	return cmp.Or(err, encoder.WriteToken(jsontext.EndObject))
}

func takesText(types []string) bool { return types == nil || slices.Contains(types, "string") }

// typeValue never goes by how a value looks: 007 stays a string wherever the
// schema allows one.
func typeValue(name, value string, types []string) (jsontext.Value, error) {
	if takesText(types) {
		return encode(value), nil
	}
	parsed := jsontext.Value(value)
	if unsigned := jsontext.Value(strings.TrimPrefix(value, "+")); len(unsigned) > 0 && '0' <= unsigned[0] && unsigned[0] <= '9' {
		parsed = unsigned
	}
	kind := typeName(parsed.Kind())
	allowed := slices.Contains(types, kind) || kind == "number" && slices.Contains(types, "integer")
	if !allowed || !parsed.IsValid(jsontext.AllowDuplicateNames(true)) {
		return nil, fault.InvalidArguments.New("%s takes a JSON %s, and %.40q is not one", name, strings.Join(slices.Compact(types), " or "), value).
			Next("Write numbers like 1234.5, with no grouping, unit or leading zero, and booleans as true or false.")
	}
	return parsed, checkJSON("the value of "+strconv.Quote(name), parsed)
}

// Typing reads the types of a tool's arguments from its schema.
func (t Tool) Typing() Typing {
	var schema struct {
		Properties object `json:"properties"`
	}
	_ = json.Unmarshal(t.InputSchema, &schema)
	return func(name string) []string { return typesOf(schema.Properties[name]) }
}

// Retyping types arguments as an earlier Encode did.
func Retyping(typed []string) Typing {
	return func(name string) []string {
		if slices.Contains(typed, name) {
			return []string{"number", "boolean", "object", "array", "null"}
		}
		return nil
	}
}

// checkJSON refuses bad syntax, duplicate keys, broken Unicode, deep nesting
// and numbers that a double cannot hold.
func checkJSON(what string, data []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for {
		token, err := decoder.ReadToken()
		switch {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return fault.InvalidArguments.New("the key %.64q appears twice in %s", keyOf(err), what).Next("Give each key once.")
		case err != nil:
			return syntaxFailure(what, data, err)
		case decoder.StackDepth() > maxDepth:
			return fault.InputTooLarge.New("JSON is nested more than %d levels deep in %s", maxDepth, what)
		case token.Kind() == '0' && !fitsDouble(token.String()):
			return fault.InvalidArguments.New("the Hub would round the number %.40s in %s", token.String(), what).Next("Send it as a string.")
		case decoder.StackDepth() > 0:
			continue
		case len(bytes.Trim(data[decoder.InputOffset():], " \t\r\n")) > 0:
			return fault.InvalidArguments.New("there is more text after the JSON value in %s", what)
		}
		return nil
	}
}

// keyOf names the object member at which decoding failed.
func keyOf(err error) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntax.JSONPointer.LastToken()
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return semantic.JSONPointer.LastToken()
	}
	return ""
}

const (
	syntaxAdvice = "Give plain JSON, with double quotes and no trailing comma, comment or Markdown fence."
)

func syntaxFailure(what string, data []byte, err error) error {
	if errors.Is(err, io.EOF) {
		return fault.InvalidArguments.New("there is no JSON in %s", what)
	}
	line := 1
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line, err = 1+bytes.Count(data[:min(int(syntax.ByteOffset), len(data))], []byte("\n")), syntax.Err
	}
	failure := fault.InvalidArguments.New("invalid JSON in %s, line %d: %v", what, line, err)
	if !bytes.Contains(data, []byte(`"`)) {
		return failure.Next(fault.UseDoubleQuotes)
	}
	return failure.Next(syntaxAdvice)
}

// fitsDouble reports whether a number keeps its value through JavaScript.
func fitsDouble(literal string) bool {
	digits := func(number string) string {
		mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
		return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	}
	parsed, err := strconv.ParseFloat(literal, 64)
	given, shortest := digits(literal), digits(strconv.FormatFloat(parsed, 'e', -1, 64))
	if err != nil || given == shortest {
		return err == nil
	}
	// C, PHP and others print a double with more digits than it needs, 99.99 as
	// 99.989999999999995. In a whole number or a huge one, such digits are real.
	padded := parsed != math.Trunc(parsed) && (len(shortest) <= 15 || math.Abs(parsed) < 1e12)
	return padded && given == digits(strconv.FormatFloat(parsed, 'e', len(given)-1, 64))
}
