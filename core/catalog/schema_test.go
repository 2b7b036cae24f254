package catalog

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

func TestOpenAPIBecomesJSONSchema(t *testing.T) {
	for from, want := range map[string]string{
		`{"type":"string","nullable":true,"enum":["a"]}`:                       `{"enum":["a",null],"type":["string","null"]}`,
		`{"type":["string","integer"],"nullable":true}`:                        `{"type":["string","integer","null"]}`,
		`{"oneOf":[{"type":"string"}],"nullable":true}`:                        `{"oneOf":[{"type":"string"},{"type":"null"}]}`,
		`{"oneOf":[{"type":"string","nullable":true}],"nullable":true}`:        `{"oneOf":[{"type":["string","null"]}]}`,
		`{"type":"string","nullable":false}`:                                   `{"type":"string"}`,
		`{"minimum":0,"exclusiveMinimum":true,"exclusiveMaximum":false}`:       `{"exclusiveMinimum":0}`,
		`{"anyOf":[{"type":"array"}]}`:                                         `{"anyOf":[{"items":{},"type":"array"}]}`,
		`{"type":"file","required":true,"allOf":[],"description":"A picture"}`: `{"description":"A picture"}`,
		`{"properties":{"nullable":{"const":{"nullable":true}}}}`:              `{"properties":{"nullable":{"const":{"nullable":true}}}}`,
	} {
		schema, _ := portable(jsontext.Value(`{"type":"object","properties":{"p":`+from+`}}`), OpenAI)
		if got := gjson.GetBytes(schema, "properties.p").Raw; got != want {
			t.Errorf("%s became %s, want %s", from, got, want)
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
	maybe("enum", []any{"a", object{}}, []any{})
	maybe("required", true, []any{"a"})
	maybe("exclusiveMinimum", true, 1)
	if depth > 0 {
		maybe("items", drawSchema(t, depth-1))
		maybe("properties", object{rapid.SampledFrom([]string{"a", "ids[]", "订单"}).Draw(t, "name"): drawSchema(t, depth-1)})
		maybe(rapid.SampledFrom([]string{"anyOf", "oneOf", "allOf"}).Draw(t, "combinator"), []any{drawSchema(t, depth-1)})
	}
	return schema
}

// Whatever the Hub declares, no provider gets a construct that it refuses.
func TestProvidersGetOnlyWhatTheyAccept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		root := drawSchema(t, 2)
		root["type"] = "object"
		entry := Entry{Name: "t", Refs: []string{"r"}, Tool: Tool{InputSchema: encode(root)}}
		format := rapid.SampledFrom([]Format{OpenAI, OpenAIResponses, Anthropic}).Draw(t, "format")
		raw, _ := portable(entry.Define(rapid.Bool().Draw(t, "wrapped")).InputSchema, format)
		schema := gjson.ParseBytes(raw)
		if schema.Get("type").Str != "object" || !schema.Get("properties").IsObject() || schema.Get("[anyOf,oneOf,allOf,enum]").Raw != "[]" {
			t.Fatalf("top level: %s", raw)
		}
		if keys := schema.Get("properties.@keys").Raw; format == Anthropic && (strings.Contains(keys, "ids[]") || strings.Contains(keys, "订单")) {
			t.Fatalf("argument names: %s", raw)
		}
		for _, refused := range []string{"nullable", `"file"`, `"type":{`, `"required":true`, `"exclusiveMinimum":true`, `"enum":[]`} {
			if strings.Contains(string(raw), refused) {
				t.Fatalf("%s in %s", refused, raw)
			}
		}
		if strings.Count(string(raw), `"array"`) > strings.Count(string(raw), `"items"`) {
			t.Fatalf("an array without items in %s", raw)
		}
	})
}

func FuzzSchema(f *testing.F) {
	f.Add([]byte(`{"type":"object","anyOf":[{}],"properties":{"a b":{"type":[{}],"nullable":true,"enum":[[]],"oneOf":[1]}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var root object
		if json.Unmarshal(data, &root) != nil || root["type"] != "object" {
			return
		}
		Tool{InputSchema: data}.Typing()("a b")
		if schema, _ := portable(data, Anthropic); !schema.IsValid() || gjson.GetBytes(schema, "type").Str != "object" {
			t.Fatalf("became %s", schema)
		}
	})
}
