package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
)

func TestValidate(t *testing.T) {
	tool := Tool{InputSchema: jsontext.Value(`{"type":"object","required":["sku"],"additionalProperties":true,"properties":{
		"sku":{"type":"string","maxLength":3,"pattern":"^Z$"}, "delta":{"type":"integer","minimum":-5,"exclusiveMaximum":0},
		"state":{"enum":["open","closed"],"nullable":true}, "free":{"additionalProperties":true},
		"lines":{"type":"array","items":{"type":"object","required":["qty"],"properties":{"qty":{"type":"number"}}}}}}`)}
	nested := func(depth int) string { return `"free":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	items := func(count int) string { return `"free":[0` + strings.Repeat(",0", count-1) + "]" }
	keys := func(count int) string {
		members := make([]string, count)
		for i := range members {
			members[i] = fmt.Sprintf(`"k%d":0`, i)
		}
		return `"free":{` + strings.Join(members, ",") + "}"
	}
	for members, want := range map[string]string{
		`"delta":7`: "", `"state":null`: "", `"lines":[{"qty":1}]`: "", nested(16): "", items(1000): "", keys(256): "",
		`"detla":1`:           `there is no argument "detla" Did you mean delta? The arguments are: delta, free, lines, sku, state.`,
		`"delta":1.5`:         `delta takes the type "integer", and 1.5 is not of it`,
		`"delta":-6`:          "delta must be at least -5, and is -6",
		`"state":"Open"`:      `state cannot be "Open" Did you mean "open"?`,
		`"lines":[{}]`:        `the required argument "lines[0].qty" is missing`,
		`"lines":[{"qyt":1}]`: `there is no argument "lines[0].qyt"`,
		nested(17):            "more than 16 levels", items(1001): "has 1001 items", keys(257): "has 257 keys",
	} {
		got, err := "", tool.Validate(jsontext.Value(`{"sku":"A",`+members+"}"))
		if err != nil {
			got = err.Error() + " " + fault.From(err).NextAction.String()
		}
		if !strings.Contains(got, want) || (want != "") != fault.Is(err, fault.InvalidArguments) {
			t.Errorf("%.60s: got %q, want %q", members, got, want)
		}
	}
	for arguments, want := range map[string]string{`{}`: "sku", `{"sku":"😀😀"}`: "sku", `{"sku":"A","lines":[1]}`: "lines"} {
		if got, err := tool.Rules().Check(jsontext.Value(arguments)); got != want || err == nil {
			t.Errorf("%s: blamed %q, %v", arguments, got, err)
		}
	}
}
