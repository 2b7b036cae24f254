package sandbox

import (
	"math"
	"slices"
	"strings"
)

// fields reads a decoded JSON object as the Hub does: exact key spelling, no unknown keys, and null
// is never "absent". It keeps the first problem, so a handler reads everything and then checks once.
type fields struct {
	values  object
	problem *string // shared with nested objects
}

func readFields(value any, allowed ...string) fields {
	return fields{problem: new(string)}.nested("the body", value, allowed...)
}

func (f fields) nested(name string, value any, allowed ...string) fields {
	values, ok := value.(object)
	f.require(ok, name+" must be a JSON object")
	for key := range values {
		f.require(slices.Contains(allowed, key), name+" has the unknown field "+cut(key, 64))
	}
	return fields{values, f.problem}
}

func (f fields) require(ok bool, problem string) {
	if !ok && *f.problem == "" {
		*f.problem = problem
	}
}

func (f fields) check(key string, ok bool) {
	f.require(ok, key+" is missing, malformed or over its limit")
}

func (f fields) failed() bool { return *f.problem != "" }

func (f fields) err() error {
	if f.failed() {
		return invalid(*f.problem)
	}
	return nil
}

func (f fields) has(key string) bool {
	_, ok := f.values[key]
	return ok
}

func (f fields) text(key string, valid func(string) bool) string {
	s, ok := f.values[key].(string)
	f.check(key, ok && valid(s))
	return s
}

func (f fields) optionalText(key string, valid func(string) bool) string {
	if !f.has(key) {
		return ""
	}
	return f.text(key, valid)
}

func (f fields) trimmed(key string, valid func(string) bool) string {
	return trim(f.text(key, func(s string) bool { return valid(trim(s)) }))
}

func (f fields) uuid(key string) string { return strings.ToLower(f.text(key, isUUID)) }

func (f fields) optionalUUID(key string) string { return strings.ToLower(f.optionalText(key, isUUID)) }

func (f fields) integer(key string, least, most int) int {
	n, ok := f.values[key].(float64)
	f.check(key, ok && n == math.Trunc(n) && n >= float64(least) && n <= float64(most))
	return int(n)
}

func (f fields) optionalInteger(key string, least, most, fallback int) int {
	if !f.has(key) {
		return fallback
	}
	return f.integer(key, least, most)
}

func (f fields) object(key string) object {
	value, ok := f.values[key].(object)
	f.check(key, ok)
	return value
}

func (f fields) array(key string, least, most int) []any {
	items, ok := f.values[key].([]any)
	if !ok || len(items) < least || len(items) > most {
		f.check(key, false)
		return nil
	}
	return items
}

// set reads an array of strings that are valid and distinct once normalised.
func (f fields) set(key string, least, most int, normalise func(string) string, valid func(string) bool) []string {
	out := []string{}
	for _, item := range f.array(key, least, most) {
		s, ok := item.(string)
		s = normalise(s)
		f.check(key, ok && valid(s) && !slices.Contains(out, s))
		out = append(out, s)
	}
	return out
}
