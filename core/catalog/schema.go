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
	lifted := object{}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "enum", "const"} {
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
	if _, ok := schema["items"]; !ok && slices.Contains(typesOf(schema), "array") && schema["type"] != nil {
		schema["items"] = object{}
	}
	if schema["nullable"] == true {
		if name, ok := schema["type"].(string); ok && name != "null" {
			schema["type"] = []any{name, "null"}
		}
		if choices, ok := schema["enum"].([]any); ok && !slices.ContainsFunc(choices, func(c any) bool { return c == nil }) {
			schema["enum"] = append(choices, nil)
		}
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
