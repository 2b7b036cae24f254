package catalog

import (
	"regexp"
	"slices"
	"strings"
	"sync"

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
	switch format {
	case OpenAI, Gemini:
		root = simplify(root)
		typeEverything(root)
	case OpenAIStrict:
		root = strictRoot(simplify(root))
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

// dropMalformed mends or removes what hand-written OpenAPI often has and JSON
// Schema forbids, since one invalid schema makes a provider refuse the whole request.
func dropMalformed(schema object) {
	for keyword, value := range schema {
		if schema[keyword] = mended(keyword, value); schema[keyword] == nil && keyword != "const" {
			delete(schema, keyword)
		}
	}
	if pattern, ok := schema["pattern"].(string); ok && !isPortablePattern(pattern) {
		moveToDescription(schema, "pattern")
	}
}

// mended returns a keyword's value as JSON Schema has it, or nil if it has no one meaning.
func mended(keyword string, value any) any {
	list, _ := value.([]any)
	switch keyword {
	case "type":
		return mendedType(value)
	case "description", "format", "pattern":
		if _, ok := value.(string); !ok {
			return nil
		}
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems":
		return mendedBound(keyword, value)
	case "required":
		if list == nil {
			return nil
		}
		return distinct(slices.DeleteFunc(list, func(name any) bool { _, ok := name.(string); return !ok }))
	case "enum", "anyOf", "oneOf", "allOf":
		if len(list) == 0 {
			return nil
		}
		for i := 0; i < len(list) && keyword != "enum"; i++ {
			list[i] = asSchema(list[i])
		}
	case "properties":
		properties := asSchema(value)
		for name, property := range properties {
			properties[name] = asSchema(property)
		}
		return properties
	case "items":
		if len(list) > 0 {
			return object{"anyOf": list}
		}
		return asSchema(value)
	case "additionalProperties":
		if _, flag := value.(bool); !flag && value != nil {
			return asSchema(value)
		}
	}
	return value
}

// asSchema takes anything but an object, such as PHP's [] for {}, as the empty one.
func asSchema(value any) object {
	if schema, ok := value.(object); ok {
		return schema
	}
	return object{}
}

func mendedType(value any) any {
	known := []any{"string", "number", "integer", "boolean", "object", "array", "null"}
	types := listed(value)
	if len(types) == 0 || slices.ContainsFunc(types, func(t any) bool { return !slices.Contains(known, t) }) {
		return nil
	}
	if _, ok := value.(string); ok {
		return value
	}
	return distinct(types)
}

func mendedBound(keyword string, value any) any {
	if text, ok := value.(string); ok {
		value = decoded([]byte(text))
	}
	switch bound := value.(type) {
	case bool:
		if strings.HasPrefix(keyword, "exclusive") {
			return bound
		}
	case float64:
		if strings.HasSuffix(keyword, "imum") || bound >= 0 && bound == float64(int64(bound)) {
			return bound
		}
	}
	return nil
}

// unportable finds what Go takes in a pattern and JavaScript or Python reads
// otherwise, and PHP's delimiters.
var unportable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\[pPAzQC]|\\x\{|\(\?[^:]|\[\[:|\\[wdsWDS]-[^\]]|(^|[^\\\[])[\^$][*+?{]|\\[bB][*+?{]|^/.*/[a-zA-Z]*$`)
})

// isPortablePattern reports a pattern that any provider's engine reads alike.
func isPortablePattern(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil && !unportable().MatchString(pattern)
}

// moveToDescription tells the model of keywords that its provider would refuse.
func moveToDescription(schema object, keywords ...string) {
	moved := object{}
	for _, keyword := range keywords {
		if value, ok := schema[keyword]; ok {
			moved[keyword] = value
			delete(schema, keyword)
		}
	}
	if len(moved) > 0 {
		addToDescription(schema, "Must satisfy "+string(encode(moved)))
	}
}

func addToDescription(schema object, sentence string) {
	if description, _ := schema["description"].(string); sentence != "" {
		schema["description"] = strings.TrimSpace(description + " " + sentence)
	}
}

// distinct drops repeats, and keeps the order.
func distinct[T comparable](values []T) []T {
	var seen []T
	return slices.DeleteFunc(values, func(value T) bool {
		repeated := slices.Contains(seen, value)
		seen = append(seen, value)
		return repeated
	})
}

// allowsNull reports whether null passes a schema.
func allowsNull(schema object) bool {
	types := typesOf(schema)
	choices, restricted := schema["enum"].([]any)
	return (types == nil || slices.Contains(types, "null")) && (!restricted || slices.Contains(choices, nil))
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
	if all, ok := schema["allOf"]; ok && schema["anyOf"] == nil {
		schema["anyOf"] = []any{object{"allOf": all}, object{"type": "null"}}
		delete(schema, "allOf")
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
		// One alternative that takes anything leaves the choice open.
		alternatives := slices.Concat(listed(schema["anyOf"]), listed(schema["oneOf"]))
		if slices.ContainsFunc(alternatives, func(branch any) bool { return typesOf(branch) == nil }) {
			alternatives = nil
		}
		for _, branch := range slices.Concat(alternatives, listed(schema["allOf"])) {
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
