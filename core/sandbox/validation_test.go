package sandbox

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	client "bailinghub/core/catalog"
)

// The client and the sandbox each follow the protocol, and share no code.
func TestTheClientValidatesAsTheHubDoes(t *testing.T) {
	accepted, refused := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		schema, _ := publishSchema(object{"properties": object{"a": anySchema(t, 2), "b": anySchema(t, 1)}, "additionalProperties": true})
		encoded, _ := json.Marshal(schema)
		rules := client.Tool{InputSchema: encoded}.Rules()
		for range 50 {
			values := object{pick(t, "a", "a", "b", "c"): anyValue(t, 2)}
			arguments, _ := json.Marshal(values)
			_, err := rules.Check(arguments)
			if token := checkValue(schema, values, "", 0); (token == "") != (err == nil) {
				t.Fatalf("%s under %s: the Hub says %q, and the client %v", arguments, encoded, token, err)
			}
			if err == nil {
				accepted++
			} else {
				refused++
			}
		}
	})
	if accepted < 100 || refused < 100 {
		t.Errorf("%d accepted and %d refused compare too little", accepted, refused)
	}
}

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

func anyValue(t *rapid.T, depth int) any {
	switch kind := pick(t, "plain", "plain", "array", "object"); {
	case depth > 0 && kind == "array":
		return []any{anyValue(t, depth-1)}
	case depth > 0 && kind == "object":
		return object{pick(t, "a", "b"): anyValue(t, depth-1)}
	}
	return pick[any](t, nil, true, "", "x", "😀", "xyz", 0.0, 1.0, 1.5, 3.0, object{}, []any{})
}

func anySchema(t *rapid.T, depth int) object {
	options := object{
		"type":     pick[any](t, "string", "integer", "number", "boolean", "array", "object", "null", "file", []any{"string", "null"}),
		"enum":     []any{anyValue(t, 1), anyValue(t, 0)},
		"nullable": pick(t, true, false), "required": []any{"a"}, "minLength": 2.0, "maxLength": 1.0, "minimum": 1.0, "maximum": 1.0,
		"pattern": "^$", "const": "x", "exclusiveMinimum": 5.0, "minItems": 2.0, "oneOf": []any{object{"type": "null"}},
	}
	if depth > 0 {
		options["items"], options["properties"] = anySchema(t, depth-1), object{"a": anySchema(t, depth-1)}
		options["additionalProperties"] = pick[any](t, true, false, anySchema(t, 0))
	}
	schema := object{}
	for _, keyword := range []string{
		"type", "enum", "nullable", "required", "minLength", "maxLength", "minimum", "maximum", "pattern", "const",
		"exclusiveMinimum", "minItems", "oneOf", "items", "properties", "additionalProperties",
	} {
		if value, ok := options[keyword]; ok && pick(t, false, false, true) {
			schema[keyword] = value
		}
	}
	return schema
}
