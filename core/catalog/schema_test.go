package catalog

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

func TestOpenAPIBecomesJSONSchema(t *testing.T) {
	for from, want := range map[string]string{
		`{"type":"string","nullable":true,"enum":["a"]}`:                                         `{"enum":["a",null],"type":["string","null"]}`,
		`{"type":["string","integer"],"nullable":true}`:                                          `{"type":["string","integer","null"]}`,
		`{"oneOf":[{"type":"string"}],"nullable":true}`:                                          `{"oneOf":[{"type":"string"},{"type":"null"}]}`,
		`{"oneOf":[{"type":"string","nullable":true}],"nullable":true}`:                          `{"oneOf":[{"type":["string","null"]}]}`,
		`{"type":"string","pattern":"^\\p{L}+$","description":null}`:                             `{"description":"Must satisfy {\"pattern\":\"^\\\\p{L}+$\"}","type":"string"}`,
		`{"pattern":"^[a-z]\\d+$","minimum":"1","maximum":"many","minLength":-1,"maxItems":"2"}`: `{"maxItems":2,"minimum":1,"pattern":"^[a-z]\\d+$"}`,
		`{"properties":[],"items":[],"additionalProperties":[],"required":["a",1,"a"]}`:          `{"additionalProperties":{},"items":{},"properties":{},"required":["a"]}`,
		`{"type":"string","nullable":false}`:                                                     `{"type":"string"}`,
		`{"minimum":0,"exclusiveMinimum":true,"exclusiveMaximum":false}`:                         `{"exclusiveMinimum":0}`,
		`{"anyOf":[{"type":"array"}]}`:                                                           `{"anyOf":[{"items":{},"type":"array"}]}`,
		`{"type":"file","required":true,"allOf":[],"description":"A picture"}`:                   `{"description":"A picture"}`,
		`{"properties":{"nullable":{"const":{"nullable":true}}}}`:                                `{"properties":{"nullable":{"const":{"nullable":true}}}}`,
	} {
		schema, _ := portable(jsontext.Value(`{"type":"object","properties":{"p":`+from+`}}`), Anthropic)
		if got := gjson.GetBytes(schema, "properties.p").Raw; got != want {
			t.Errorf("%s became %s, want %s", from, got, want)
		}
	}
}

func TestFormatsThatNeedEveryType(t *testing.T) {
	for from, want := range map[string][2]string{
		`{"type":["string","null"],"enum":["a",null]}`: {
			`{"description":"May be null.","enum":["a"],"type":"string"}`,
			`{"anyOf":[{"enum":["a"],"type":"string"},{"type":"null"}]}`,
		},
		`{"enum":["a",1]}`: {
			`{"anyOf":[{"enum":["a"],"type":"string"},{"enum":[1],"type":"number"}]}`,
			`{"anyOf":[{"enum":["a"],"type":"string"},{"enum":[1],"type":"number"},{"type":"null"}]}`,
		},
		`{"allOf":[{"type":"object","properties":{"a":{"const":1}}},{"required":["a","b"]}]}`: {
			`{"properties":{"a":{"enum":[1],"type":"number"}},"required":["a"],"type":"object"}`,
			`{"anyOf":[{"additionalProperties":false,"properties":{"a":{"enum":[1],"type":"number"}},"required":["a"],"type":"object"},{"type":"null"}]}`,
		},
		`{"format":"uri","type":"string"}`: {`{"format":"uri","type":"string"}`, `{"description":"Must satisfy {\"format\":\"uri\"}","type":["string","null"]}`},
	} {
		for i, format := range []Format{Gemini, OpenAIStrict} {
			schema, _ := portable(jsontext.Value(`{"type":"object","properties":{"p":`+from+`}}`), format)
			if got := gjson.GetBytes(schema, "properties.p").Raw; got != want[i] {
				t.Errorf("%s became %s for %s, want %s", from, got, format, want[i])
			}
		}
	}
}

func TestRenderedShapes(t *testing.T) {
	const schema, rules = `{"properties":{},"type":"object"}`, `"D\n\nThe arguments must also satisfy this JSON Schema: {\"anyOf\":[{\"required\":[\"a\"]}]}"`
	definitions := []Definition{{Name: "t", Description: "D", InputSchema: jsontext.Value(`{"type":"object","anyOf":[{"required":["a"]}]}`)}}
	for format, want := range map[Format]string{
		OpenAI:          `{"function":{"description":` + rules + `,"name":"t","parameters":` + schema + `},"type":"function"}`,
		OpenAIResponses: `{"description":` + rules + `,"name":"t","parameters":` + schema + `,"strict":false,"type":"function"}`,
		Anthropic:       `{"description":` + rules + `,"input_schema":` + schema + `,"name":"t"}`,
	} {
		if got := string(encode(Render(definitions, format)[0])); got != want {
			t.Errorf("%s: %s", format, got)
		}
	}
}

func drawSchema(t *rapid.T, depth int) object {
	schema := object{}
	maybe := func(keyword string, choices ...any) {
		if rapid.Bool().Draw(t, "has "+keyword) {
			schema[keyword] = rapid.SampledFrom(choices).Draw(t, keyword)
		}
	}
	maybe("type", "string", "array", "object", "file", []any{"array", "null"}, object{})
	maybe("nullable", true, false)
	maybe("enum", []any{"a", object{}}, []any{}, []any{1, nil})
	maybe("required", true, []any{"a"})
	maybe("additionalProperties", true, false, object{}, []any{})
	maybe("description", "D", nil)
	maybe("exclusiveMinimum", true, 1)
	if depth > 0 {
		maybe("items", drawSchema(t, depth-1))
		maybe("properties", object{rapid.SampledFrom([]string{"a", "ids[]", "订单"}).Draw(t, "name"): drawSchema(t, depth-1)})
		maybe(rapid.SampledFrom([]string{"anyOf", "oneOf", "allOf"}).Draw(t, "combinator"), []any{drawSchema(t, depth-1), drawSchema(t, 0)})
	}
	return schema
}

// Whatever the Hub declares, no provider gets a construct that it refuses.
func TestProvidersGetOnlyWhatTheyAccept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		root := drawSchema(t, 2)
		root["type"] = "object"
		entry := Entry{Name: "t", Refs: []string{"r"}, Tool: Tool{InputSchema: encode(root)}}
		format := rapid.SampledFrom(Formats()[1:]).Draw(t, "format")
		raw, _ := portable(entry.Define(rapid.Bool().Draw(t, "wrapped")).InputSchema, format)
		schema := gjson.ParseBytes(raw)
		if schema.Get("type").Str != "object" || !schema.Get("properties").IsObject() || schema.Get("[anyOf,oneOf,allOf,enum]").Raw != "[]" {
			t.Fatalf("top level: %s", raw)
		}
		if keys := schema.Get("properties.@keys").Raw; format == Anthropic && (strings.Contains(keys, "ids[]") || strings.Contains(keys, "订单")) {
			t.Fatalf("argument names: %s", raw)
		}
		checkPart(t, format, schema)
	})
}

func checkPart(t *rapid.T, format Format, part gjson.Result) {
	kind, properties := part.Get("type"), part.Get("properties")
	refuse := func(refused bool, what string) {
		if refused {
			t.Fatalf("%s in %s", what, part.Raw)
		}
	}
	refuse(part.Get("nullable").Exists() || part.Get("required").IsBool() || part.Get("exclusiveMinimum").IsBool(), "OpenAPI")
	refuse(kind.IsObject() || kind.Str == "file" || part.Get("enum").Raw == "[]" || part.Get("description").Raw == "null", "a malformed keyword")
	refuse(strings.Contains(kind.Raw, "array") && !part.Get("items").IsObject(), "an array without items")
	if format != Anthropic && format != OpenAIResponses {
		refuse(kind.Exists() == part.Get("anyOf").Exists() || part.Get("[oneOf,allOf]").Raw != "[]", "no one type")
	}
	if format == OpenAI || format == Gemini {
		refuse(kind.IsArray() || strings.Contains(part.Get("enum").Raw, "null"), "null as a type")
	}
	if format == OpenAIStrict && kind.Str == "object" {
		refuse(part.Get("additionalProperties").Raw != "false" || len(part.Get("required").Array()) != len(properties.Map()), "an open object")
	}
	inner := slices.Concat(slices.Collect(maps.Values(properties.Map())), part.Get("[items,additionalProperties,anyOf,oneOf,allOf].@flatten").Array())
	for _, each := range inner {
		if each.IsObject() {
			checkPart(t, format, each)
		}
	}
}

func FuzzSchema(f *testing.F) {
	f.Add([]byte(`{"type":"object","anyOf":[{}],"properties":{"a b":{"type":[{}],"nullable":true,"enum":[[]],"oneOf":[1]}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var root object
		if json.Unmarshal(data, &root) != nil || root["type"] != "object" {
			return
		}
		Tool{InputSchema: data}.Typing()("a b")
		for _, format := range Formats()[1:] {
			if schema, _ := portable(data, format); !schema.IsValid() || gjson.GetBytes(schema, "type").Str != "object" {
				t.Fatalf("became %s", schema)
			}
		}
	})
}
