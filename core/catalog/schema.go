package catalog

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// envelopeKey holds the arguments of a tool whose own argument names a
// provider refuses.
const envelopeKey = "bailinghub_arguments"

// portable rewrites the Hub's OpenAPI dialect as JSON Schema that providers
// accept. They refuse combinators at the top, so those come back as rules to
// put in the description.
func portable(raw jsontext.Value, format Format) (schema jsontext.Value, rules string) {
	var root object
	if json.Unmarshal(raw, &root) != nil {
		return raw, ""
	}
	before := encode(root)
	delete(root, "nullable")
	modernize(root)
	if root["properties"] == nil {
		root["properties"] = object{}
	}
	lifted := object{}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "not", "enum", "const"} {
		if value, ok := root[keyword]; ok {
			lifted[keyword] = value
			delete(root, keyword)
		}
	}
	if len(lifted) > 0 {
		rules = string(encode(lifted))
	}
	properties, _ := root["properties"].(object)
	for name := range properties {
		if format == Anthropic && !isPlainName(name) {
			return closedObject(object{envelopeKey: root}, envelopeKey), rules
		}
	}
	if after := encode(root); !slices.Equal(before, after) {
		return after, rules
	}
	// Untouched, the schema keeps its author's order.
	return raw, rules
}

func isPlainName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
	return name != "" && len(name) <= 64 && strings.Trim(name, allowed) == ""
}

func modernize(value any) {
	schema, ok := value.(object)
	if !ok {
		return
	}
	dropMalformed(schema)
	if _, ok := schema["items"]; !ok && slices.Contains(listed(schema["type"]), "array") {
		schema["items"] = object{}
	}
	if schema["nullable"] == true {
		allowNull(schema)
	}
	delete(schema, "nullable")
	for exclusive, inclusive := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if on, isFlag := schema[exclusive].(bool); isFlag {
			delete(schema, exclusive)
			if bound, ok := schema[inclusive]; on && ok {
				schema[exclusive] = bound
				delete(schema, inclusive)
			}
		}
	}
	properties, _ := schema["properties"].(object)
	for _, property := range properties {
		modernize(property)
	}
	for _, inner := range append(branches(schema), schema["items"], schema["additionalProperties"]) {
		modernize(inner)
	}
}

// dropMalformed removes what hand-written OpenAPI often has and JSON Schema
// forbids, since one invalid schema makes a provider refuse the whole request.
func dropMalformed(schema object) {
	known := []any{"string", "number", "integer", "boolean", "object", "array", "null"}
	types := listed(schema["type"])
	if len(types) == 0 || slices.ContainsFunc(types, func(t any) bool { return !slices.Contains(known, t) }) {
		delete(schema, "type")
	}
	for _, keyword := range []string{"required", "enum", "anyOf", "oneOf", "allOf"} {
		if list, ok := schema[keyword].([]any); !ok || len(list) == 0 && keyword != "required" {
			delete(schema, keyword)
		}
	}
}

// allowNull says in JSON Schema what OpenAPI's nullable does.
func allowNull(schema object) {
	if types := listed(schema["type"]); types != nil && !slices.Contains(types, "null") {
		schema["type"] = append(types, "null")
	}
	if choices, ok := schema["enum"].([]any); ok && !slices.Contains(choices, nil) {
		schema["enum"] = append(choices, nil)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		list, ok := schema[keyword].([]any)
		if ok && !slices.Contains(typesOf(object{keyword: list}), "null") {
			schema[keyword] = append(list, object{"type": "null"})
		}
	}
}

// listed reads a keyword that takes one value or a list.
func listed(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

func branches(schema object) (all []any) {
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		list, _ := schema[keyword].([]any)
		all = append(all, list...)
	}
	return all
}

// typesOf lists the JSON types that a schema names, nil if it names none.
func typesOf(value any) (types []string) {
	schema, _ := value.(object)
	switch declared := schema["type"].(type) {
	case string:
		types = []string{declared}
	case []any:
		for _, each := range declared {
			name, _ := each.(string)
			types = append(types, name)
		}
	default:
		choices, _ := schema["enum"].([]any)
		if only, ok := schema["const"]; ok {
			choices = []any{only}
		}
		for _, choice := range choices {
			types = append(types, typeName(encode(choice).Kind()))
		}
		for _, branch := range branches(schema) {
			types = append(types, typesOf(branch)...)
		}
	}
	if types != nil && schema["nullable"] == true {
		types = append(types, "null")
	}
	return types
}

func typeName(kind jsontext.Kind) string {
	switch kind {
	case '"':
		return "string"
	case '0':
		return "number"
	case 't', 'f':
		return "boolean"
	case '{':
		return "object"
	case '[':
		return "array"
	}
	return "null"
}
