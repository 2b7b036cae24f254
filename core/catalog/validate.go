package catalog

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
	"bailinghub/core/text"
	"bailinghub/core/words"
)

// The Hub's limits on arguments, whatever the schema says.
const (
	maxValidDepth = 16
	maxItems      = 1000
	maxNestedKeys = 256
)

// Rules is the part of a tool's schema that the Hub enforces. Keywords such as
// pattern and oneOf are left out, since the Hub lets those calls through.
type Rules struct{ schema object }

// Rules reads the tool's schema once, for checking many calls.
func (t Tool) Rules() Rules {
	var rules Rules
	_ = json.Unmarshal(t.InputSchema, &rules.schema)
	return rules
}

// Validate refuses encoded arguments that the Hub would refuse, and no others.
func (t Tool) Validate(arguments jsontext.Value) error {
	_, err := t.Rules().Check(arguments)
	return err
}

// Names lists the tool's arguments, sorted.
func (r Rules) Names() []string { return slices.Sorted(maps.Keys(propertiesOf(r.schema))) }

// Format is the format that the schema gives an argument, such as "date".
func (r Rules) Format(name string) string {
	property, _ := propertiesOf(r.schema)[name].(object)
	format, _ := property["format"].(string)
	return format
}

// CheckNames is the part of Check that needs no values.
func (r Rules) CheckNames(names []string) error {
	_, err := checkKeys(r.schema, names, "", false)
	return err
}

// Check is Validate that also names the argument at fault.
func (r Rules) Check(arguments jsontext.Value) (argument string, err error) {
	var values object
	if json.Unmarshal(arguments, &values) != nil {
		return "", fault.InvalidArguments.New("the arguments must be a JSON object")
	}
	return checkMembers(r.schema, values, "", 0)
}

func propertiesOf(schema object) object {
	properties, _ := schema["properties"].(object)
	return properties
}

func checkMembers(schema, values object, prefix string, depth int) (key string, err error) {
	others, described := schema["additionalProperties"].(object)
	keys := slices.Sorted(maps.Keys(values))
	if key, err := checkKeys(schema, keys, prefix, depth > 0 && (described || schema["additionalProperties"] == true)); err != nil {
		return key, err
	}
	for _, key := range keys {
		property, declared := propertiesOf(schema)[key].(object)
		if !declared {
			property = others
		}
		if err := checkValue(property, values[key], prefix+key, depth+1); err != nil {
			return key, err
		}
	}
	return "", nil
}

func checkKeys(schema object, keys []string, prefix string, open bool) (key string, err error) {
	properties := propertiesOf(schema)
	for _, key := range keys {
		if _, declared := properties[key]; !declared && !open {
			return key, fault.InvalidArguments.New("there is no argument %.64q", prefix+key).
				Next("%s", Offer("arguments", key, slices.Sorted(maps.Keys(properties))))
		}
	}
	required, _ := schema["required"].([]any)
	for _, each := range required {
		if key, named := each.(string); named && !slices.Contains(keys, key) {
			return key, fault.InvalidArguments.New("the required argument %.64q is missing", prefix+key)
		}
	}
	return "", nil
}

// Offer is advice that lists the valid names, and suggests the one that a
// mistyped word most likely means.
func Offer(what, word string, names []string) string {
	const mostListed = 40
	if len(names) == 0 {
		return "There are no " + what + "."
	}
	advice := "The " + what + " are: " + strings.Join(names[:min(len(names), mostListed)], ", ")
	if len(names) > mostListed {
		advice += " and " + strconv.Itoa(len(names)-mostListed) + " more"
	}
	lower := make([]string, len(names))
	for i, name := range names {
		lower[i] = strings.ToLower(name)
	}
	if closest := words.Closest(strings.ToLower(word), lower); closest != "" {
		advice = "Did you mean " + names[slices.Index(lower, closest)] + "? " + advice
	}
	return advice + "."
}

func checkValue(schema object, value any, path string, depth int) error {
	if depth > maxValidDepth {
		return fault.InvalidArguments.New("%.200s is nested more than %d levels deep", path, maxValidDepth)
	}
	if value == nil && schema["nullable"] == true {
		return nil
	}
	if !hasType(schema["type"], value) {
		return fault.InvalidArguments.New("%.200s takes the type %s, and %.40s is not of it", path, encode(schema["type"]), encode(value))
	}
	if choices, ok := schema["enum"].([]any); ok && !slices.ContainsFunc(choices, func(choice any) bool { return reflect.DeepEqual(choice, value) }) {
		written := make([]string, len(choices))
		for i, choice := range choices {
			written[i] = string(encode(choice))
		}
		return fault.InvalidArguments.New("%.200s cannot be %.40s", path, encode(value)).Next("%s", Offer("choices", string(encode(value)), written))
	}
	switch value := value.(type) {
	case string:
		return checkRange("the length of ", path, float64(text.Units(value)), schema["minLength"], schema["maxLength"])
	case float64:
		return checkRange("", path, value, schema["minimum"], schema["maximum"])
	case []any:
		if len(value) > maxItems {
			return fault.InvalidArguments.New("%.200s has %d items, and the Hub takes %d", path, len(value), maxItems)
		}
		items, _ := schema["items"].(object)
		for i, item := range value {
			if err := checkValue(items, item, path+"["+strconv.Itoa(i)+"]", depth+1); err != nil {
				return err
			}
		}
	case object:
		if len(value) > maxNestedKeys {
			return fault.InvalidArguments.New("%.200s has %d keys, and the Hub takes %d", path, len(value), maxNestedKeys)
		}
		_, err := checkMembers(schema, value, path+".", depth)
		return err
	}
	return nil
}

// hasType is true for every value where the schema names no type.
func hasType(declared, value any) bool {
	switch declared := declared.(type) {
	case []any:
		return slices.ContainsFunc(declared, func(each any) bool { return hasType(each, value) })
	case string:
		if number, ok := value.(float64); ok && declared == "integer" {
			return number == math.Trunc(number)
		}
		return declared == typeNames[reflect.ValueOf(value).Kind()]
	}
	return true
}

var typeNames = map[reflect.Kind]string{
	reflect.String: "string", reflect.Float64: "number", reflect.Bool: "boolean", reflect.Slice: "array", reflect.Map: "object", reflect.Invalid: "null",
}

func checkRange(measure, path string, n float64, least, most any) error {
	if low, ok := least.(float64); ok && n < low {
		return fault.InvalidArguments.New("%s%.200s must be at least %s, and is %s", measure, path, encode(low), encode(n))
	}
	if high, ok := most.(float64); ok && n > high {
		return fault.InvalidArguments.New("%s%.200s must be at most %s, and is %s", measure, path, encode(high), encode(n))
	}
	return nil
}
