package hub

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestADeclarationMustStateItsGovernance(t *testing.T) {
	const declaration = `{"name":"refund","input_schema":{"title": "\ud83d"},"approval_required":true,"readonly":false,"idempotent":true}`
	var tool Tool
	if err := json.Unmarshal([]byte(declaration), &tool, lenient); err != nil || tool.Name != "refund" ||
		!tool.ApprovalRequired || tool.ReadOnly || !tool.Idempotent || string(tool.InputSchema) != "{\"title\":\"\uFFFD\"}" {
		t.Errorf("got %+v, %v", tool, err)
	}
	for _, flag := range []string{`"approval_required":true`, `"readonly":false`, `"idempotent":true`} {
		name, _, _ := strings.Cut(flag, ":")
		for _, instead := range []string{`"other":true`, name + ":null", name + `:"true"`, name + ":1"} {
			if json.Unmarshal([]byte(strings.Replace(declaration, flag, instead, 1)), &tool, lenient) == nil {
				t.Errorf("%s was taken in place of %s", instead, flag)
			}
		}
	}
}
