package catalog

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Format is a model provider's way of declaring tools.
type Format string

// The formats. Native adds the Hub's governance fields.
const (
	Native          Format = "native"
	OpenAI          Format = "openai"
	OpenAIStrict    Format = "openai-strict"
	OpenAIResponses Format = "openai-responses"
	Anthropic       Format = "anthropic"
	Gemini          Format = "gemini"
)

// Formats lists every format, the default first.
func Formats() []Format {
	return []Format{Native, OpenAI, OpenAIStrict, OpenAIResponses, Anthropic, Gemini}
}

// Definition is a tool as it is offered to a model.
type Definition struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	InputSchema jsontext.Value `json:"input_schema"`
	// Governance is nil for a meta-tool.
	*Governance
	// actsAs is the member behind a tool that has no wrapper to name it.
	actsAs string
}

// Governance is how the Hub governs a business tool, and who offers it.
type Governance struct {
	Tool             string   `json:"tool"`
	Refs             []string `json:"authorization_refs"`
	Scope            string   `json:"scope"`
	Risk             string   `json:"risk"`
	ApprovalRequired bool     `json:"approval_required"`
	ReadOnly         bool     `json:"readonly"`
	Idempotent       bool     `json:"idempotent"`
	HasGuidance      bool     `json:"usage_guidance_available,omitzero"`
}

// Define offers an entry. With several members the schema is wrapped, so that
// every call names its authorization.
func (e Entry) Define(wrapped bool) Definition {
	t := e.Tool
	definition := Definition{Name: e.Name, Description: t.Description, InputSchema: t.InputSchema, Governance: &Governance{
		Tool: t.Name, Refs: e.Refs, Scope: t.Scope, Risk: t.Risk,
		ApprovalRequired: t.ApprovalRequired, ReadOnly: t.ReadOnly, Idempotent: t.Idempotent, HasGuidance: t.GuidanceAvailable,
	}}
	if wrapped {
		definition.InputSchema = closedObject(object{"authorization_ref": refSchema(e.Refs), "arguments": t.InputSchema}, "authorization_ref", "arguments")
	}
	return definition
}

// Wraps reports whether a call to this entry must name its member. An alias is
// enough where its system has only one, unless its arguments could pass for a wrapper.
func (a Audience) Wraps(e Entry) bool {
	if !a.Wrapped() {
		return false
	}
	return len(e.Refs) != 1 || !slices.Contains(a.AloneInSystem, e.Refs[0]) ||
		gjson.GetBytes(e.Tool.InputSchema, "properties.[authorization_ref,arguments].0").Exists()
}

// Define offers an entry to this audience.
func (a Audience) Define(e Entry) Definition {
	definition := e.Define(a.Wraps(e))
	if a.Wrapped() && !a.Wraps(e) {
		definition.actsAs = e.Refs[0]
	}
	return definition
}

type object = map[string]any

func refSchema(refs []string) object {
	return object{"type": "string", "enum": refs, "description": "The authorization to act as, from the directory."}
}

func closedObject(properties object, required ...string) jsontext.Value {
	return encode(object{"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

// encode cannot fail on the maps, strings and checked JSON that it is given.
func encode(value any) jsontext.Value {
	encoded, _ := json.Marshal(value, json.Deterministic(true))
	return encoded
}

// Render writes definitions as a provider's `tools` parameter.
func Render(definitions []Definition, format Format) []any {
	rendered := make([]any, len(definitions))
	for i, d := range definitions {
		if format == Native {
			rendered[i] = d
			continue
		}
		schema, rules := portable(d.InputSchema, format)
		if d.actsAs != "" {
			d.Description += " Acts as " + d.actsAs + "."
		}
		if d.Governance != nil && d.HasGuidance {
			d.Description += " Has usage guidance."
		}
		if rules != "" {
			d.Description += "\n\nThe arguments must also satisfy this JSON Schema: " + rules
		}
		switch format {
		case OpenAI:
			rendered[i] = object{"type": "function", "function": object{"name": d.Name, "description": d.Description, "parameters": schema}}
		case OpenAIStrict:
			rendered[i] = object{"type": "function", "function": object{"name": d.Name, "description": d.Description, "parameters": schema, "strict": true}}
		case Gemini:
			rendered[i] = object{"name": d.Name, "description": d.Description, "parametersJsonSchema": schema}
		case OpenAIResponses:
			// This API is strict by default, which would make every optional argument required.
			rendered[i] = object{"type": "function", "name": d.Name, "description": d.Description, "parameters": schema, "strict": false}
		default:
			rendered[i] = object{"name": d.Name, "description": d.Description, "input_schema": schema}
		}
	}
	if format == Gemini && len(rendered) > 0 {
		return []any{object{"functionDeclarations": rendered}}
	}
	return rendered
}
