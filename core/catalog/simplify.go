package catalog

import (
	"maps"
	"slices"
)

// keywordsOf lists the keywords that say something only of one type.
var keywordsOf = []struct {
	kind     string
	keywords []string
}{
	{"object", []string{"properties", "additionalProperties", "required"}},
	{"array", []string{"items", "minItems", "maxItems"}},
	{"string", []string{"pattern", "minLength", "maxLength"}},
	{"number", []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}},
}

// simplify rewrites a valid schema so that each part has one type, or is an anyOf
// of such parts, or has neither and so takes anything. A part that takes null
// has "nullable" and no other trace of it. The schema itself is left as it was.
func simplify(value any) object {
	source, _ := value.(object)
	schema := object{}
	mergeInto(schema, source)
	nullable := allowsNull(schema)
	if only, ok := schema["const"]; ok {
		schema["enum"] = []any{only}
		delete(schema, "const")
	}
	schema = splitChoices(schema)
	if nullable {
		schema["nullable"] = true
	}
	return schema
}

// mergeInto adds a schema and its allOf. Where two parts set one keyword the first stands.
func mergeInto(schema, part object) {
	for keyword, value := range part {
		switch known, has := schema[keyword]; {
		case keyword == "allOf":
		case !has:
			schema[keyword] = value
		case keyword == "required":
			schema[keyword] = distinct(slices.Concat(listed(known), listed(value)))
		case keyword == "properties":
			properties := maps.Clone(value.(object))
			maps.Copy(properties, known.(object))
			schema[keyword] = properties
		}
	}
	for _, inner := range listed(part["allOf"]) {
		branch, _ := inner.(object)
		mergeInto(schema, branch)
	}
}

// splitChoices gives each alternative, and each of several types, a branch of its own.
func splitChoices(schema object) object {
	var choices []any
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if choices != nil || schema["properties"] != nil || schema["items"] != nil {
			moveToDescription(schema, keyword)
		} else if list, ok := schema[keyword].([]any); ok {
			choices = list
			delete(schema, keyword)
		}
	}
	if choices == nil {
		types := valueTypes(schema)
		if len(types) == 1 {
			return ofType(schema, types[0])
		}
		for _, kind := range types {
			choices = append(choices, object{"type": kind})
		}
	}
	description := schema["description"]
	delete(schema, "description")
	var kept []any
	for _, choice := range choices {
		branch := simplify(object{"allOf": []any{choice, schema}})
		delete(branch, "nullable")
		if branch["type"] == nil && branch["anyOf"] == nil {
			kept = nil
			break
		}
		if branch["type"] != "null" {
			kept = append(kept, branch)
		}
	}
	split := object{}
	if len(kept) == 1 {
		split = kept[0].(object)
	} else if kept != nil {
		split["anyOf"] = kept
	}
	if text, ok := description.(string); ok {
		own, _ := split["description"].(string)
		split["description"] = text
		addToDescription(split, own)
	}
	return split
}

// valueTypes lists the types other than null that a schema names or implies.
func valueTypes(schema object) (types []string) {
	types = typesOf(schema)
	if types == nil {
		for _, each := range keywordsOf {
			if slices.ContainsFunc(each.keywords, func(keyword string) bool { return schema[keyword] != nil }) {
				types = append(types, each.kind)
			}
		}
	}
	if types = distinct(types); len(types) > 1 {
		types = slices.DeleteFunc(types, func(kind string) bool { return kind == "null" })
	}
	return types
}

// ofType keeps what bears on one type, and simplifies what that type holds.
func ofType(schema object, kind string) object {
	schema["type"] = kind
	family := kind
	if kind == "integer" {
		family = "number"
	}
	for _, each := range keywordsOf {
		if each.kind != family {
			maps.DeleteFunc(schema, func(keyword string, _ any) bool { return slices.Contains(each.keywords, keyword) })
		}
	}
	if choices, ok := schema["enum"].([]any); ok {
		fitting := slices.DeleteFunc(slices.Clone(choices), func(choice any) bool { return choice == nil || typeName(encode(choice).Kind()) != family })
		if len(fitting) > 0 && family != "object" && family != "array" {
			schema["enum"] = fitting
		} else {
			moveToDescription(schema, "enum")
		}
	}
	if kind == "array" {
		schema["items"] = simplify(schema["items"])
	}
	declared, _ := schema["properties"].(object)
	if declared != nil {
		properties := object{}
		for name, property := range declared {
			properties[name] = simplify(property)
		}
		schema["properties"] = properties
	}
	if required, ok := schema["required"].([]any); ok {
		schema["required"] = slices.DeleteFunc(slices.Clone(required), func(name any) bool { return declared[name.(string)] == nil })
	}
	if other, ok := schema["additionalProperties"].(object); ok {
		schema["additionalProperties"] = simplify(other)
	}
	return schema
}

// parts lists the schemas directly within a simplified one.
func parts(schema object) (inner []object) {
	properties, _ := schema["properties"].(object)
	for _, value := range slices.Concat(slices.Collect(maps.Values(properties)), listed(schema["anyOf"]), []any{schema["items"], schema["additionalProperties"]}) {
		if part, ok := value.(object); ok {
			inner = append(inner, part)
		}
	}
	return inner
}

func takesAnything(schema object) bool { return schema["type"] == nil && schema["anyOf"] == nil }

func scalars() []any {
	return []any{object{"type": "string"}, object{"type": "number"}, object{"type": "boolean"}}
}

// typeEverything finishes a simplified schema for providers that refuse a part
// without a type, and null as a type.
func typeEverything(schema object) {
	if other, ok := schema["additionalProperties"].(object); ok && takesAnything(other) {
		schema["additionalProperties"] = true
	}
	for _, part := range parts(schema) {
		typeEverything(part)
	}
	if takesAnything(schema) {
		element := append(scalars(), object{"type": "object"})
		schema["anyOf"] = append(slices.Clone(element), object{"type": "array", "items": object{"anyOf": element}})
	} else if schema["nullable"] == true {
		addToDescription(schema, "May be null.")
	}
	delete(schema, "nullable")
}
