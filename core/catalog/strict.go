package catalog

import (
	"maps"
	"slices"
)

// OpenAI's strict mode has no optional argument and no free-form object. A model
// sends null for what it leaves out, and these keys say what that cannot. A call
// that has them explains itself, so nothing need remember how its tool was declared.
const (
	// clearKey lists the members of its object whose null is meant.
	clearKey = "bailinghub_set_null"
	// jsonKey holds a value as JSON text.
	jsonKey = "bailinghub_json"
)

// These stay within strict mode's limits, which are 10 levels and 1,000 enum values.
const (
	maxStrictDepth = 8
	maxStrictEnum  = 250
)

var strictFormats = []any{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}

// strictRoot finishes a tool's simplified schema for strict mode.
func strictRoot(schema object) object {
	delete(schema, "additionalProperties")
	enumRoom := 4 * maxStrictEnum
	return strictPart(schema, 0, &enumRoom)
}

func strictPart(schema object, depth int, enumRoom *int) object {
	nullable := schema["nullable"] == true
	delete(schema, "nullable")
	other, restricted := schema["additionalProperties"]
	freeForm := schema["type"] == "object" && (schema["properties"] == nil || restricted && other != false)
	switch {
	case takesAnything(schema):
		schema["anyOf"] = append(scalars(), asJSONText(object{}))
	case freeForm || depth >= maxStrictDepth && len(parts(schema)) > 0:
		schema = asJSONText(schema)
	case schema["type"] == "object":
		closeObject(schema, depth, enumRoom)
	case schema["type"] == "array":
		schema["items"] = strictPart(schema["items"].(object), depth+1, enumRoom)
	case schema["anyOf"] != nil:
		choices := listed(schema["anyOf"])
		for i, choice := range choices {
			choices[i] = strictPart(choice.(object), depth, enumRoom)
		}
	}
	moveToDescription(schema, "minLength", "maxLength")
	if schema["type"] != "string" || !slices.Contains(strictFormats, schema["format"]) {
		moveToDescription(schema, "format")
	}
	if size := len(listed(schema["enum"])); size > min(maxStrictEnum, *enumRoom) {
		moveToDescription(schema, "enum")
	} else {
		*enumRoom -= size
	}
	if nullable {
		return orNull(schema)
	}
	return schema
}

// closeObject requires every property, and lets null stand for one that is left out.
func closeObject(schema object, depth int, enumRoom *int) {
	properties, clearable := schema["properties"].(object), []any{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		property := properties[name].(object)
		if !slices.Contains(listed(schema["required"]), any(name)) {
			if property["nullable"] == true {
				clearable = append(clearable, name)
			}
			property["nullable"] = true
		}
		properties[name] = strictPart(property, depth+1, enumRoom)
	}
	if len(clearable) > 0 {
		properties[clearKey] = object{
			"type": "array", "items": strictPart(object{"type": "string", "enum": clearable}, depth+1, enumRoom),
			"description": "A null leaves a field out. To set a field to null, also name it here. Usually empty.",
		}
	}
	schema["required"], schema["additionalProperties"] = append([]string{}, slices.Sorted(maps.Keys(properties))...), false
}

func asJSONText(schema object) object {
	text := object{"type": "string", "description": "The value, as JSON text."}
	holder := object{"type": "object", "properties": object{jsonKey: text}, "required": []string{jsonKey}, "additionalProperties": false}
	if description, ok := schema["description"]; ok {
		holder["description"] = description
		delete(schema, "description")
	}
	if len(schema) > 0 {
		addToDescription(text, "Schema: "+string(encode(schema)))
	}
	return holder
}

func orNull(schema object) object {
	null := object{"type": "null"}
	switch {
	case schema["type"] == "null":
	case schema["anyOf"] != nil:
		schema["anyOf"] = append(listed(schema["anyOf"]), null)
	case schema["enum"] != nil || len(parts(schema)) > 0:
		return object{"anyOf": []any{schema, null}}
	default:
		schema["type"] = []any{schema["type"], "null"}
	}
	return schema
}
