package sandbox

import (
	"cmp"
	"encoding/json"
	"slices"
)

// ToolsFile declares apps, workspaces and tools. It is laid over the demo: an app, workspace or tool
// that already exists keeps whatever the file does not mention.
type ToolsFile struct {
	Demo *bool     `json:"demo,omitempty"` // whether to start from the demo apps; default true, unless there is a catalog
	Apps []AppSpec `json:"apps"`
}

// AppSpec is a Client App and the workspaces it may use. Apps that name the same route share it.
type AppSpec struct {
	ID         string          `json:"id"`
	Name       string          `json:"name,omitempty"`
	Workspaces []WorkspaceSpec `json:"workspaces"`
}

// WorkspaceSpec is a route.
type WorkspaceSpec struct {
	Route        string          `json:"route"`
	Name         string          `json:"name,omitempty"`
	Description  string          `json:"description,omitempty"`
	Instructions string          `json:"instructions,omitempty"`
	ActiveLimit  int             `json:"active_limit,omitempty"`   // 1-12, default 8
	MaxToolCalls int             `json:"max_tool_calls,omitempty"` // 1-50, default 5
	System       json.RawMessage `json:"system,omitempty"`         // {name, summary, domains, boundaries}, served as given
	Documents    []Document      `json:"documents,omitempty"`      // replaces the workspace's knowledge
	Tools        []ToolSpec      `json:"tools,omitempty"`
	Forward      *Forward        `json:"forward,omitempty"` // for the tools that have no answer of their own

	PerMessageChars int      `json:"per_message_chars,omitempty"` // where memory cuts a message: 50-12000, default 2000
	UploadMaxBytes  int      `json:"upload_max_bytes,omitempty"`  // default 6 MiB
	UploadTypes     []string `json:"upload_types,omitempty"`      // default: PNG, JPEG and WebP
}

// Document is one piece of a workspace's knowledge.
type Document struct {
	Title   string `json:"title"`
	Content string `json:"content"`
}

// ToolSpec declares a tool, or changes the earlier one of that name. A new tool is a low-risk write
// without arguments that answers {"ok":true}, until its fields say otherwise.
type ToolSpec struct {
	Name             string         `json:"name"`
	Accounts         []string       `json:"accounts,omitempty"` // the entry applies to these accounts only
	Remove           bool           `json:"remove,omitempty"`
	Duplicate        bool           `json:"duplicate,omitempty"` // declared beside the earlier tool of that name
	Description      string         `json:"description,omitempty"`
	InputSchema      map[string]any `json:"input_schema,omitempty"`
	Scope            string         `json:"scope,omitempty"`
	Risk             string         `json:"risk,omitempty"` // low, medium or high; high needs approval
	ApprovalRequired *bool          `json:"approval_required,omitempty"`
	Readonly         *bool          `json:"readonly,omitempty"`
	Idempotent       *bool          `json:"idempotent,omitempty"` // default: as readonly
	UsageGuidance    string         `json:"usage_guidance,omitempty"`
	RateLimit        *RateLimit     `json:"rate_limit,omitempty"`
	Response         *Response      `json:"response,omitempty"`
	Responses        []Response     `json:"responses,omitempty"` // the first that matches the arguments comes before Response and Forward
	Forward          *Forward       `json:"forward,omitempty"`

	behaviour behaviour
}

// RateLimit is a sliding window that all accounts share.
type RateLimit struct {
	Count     int `json:"count"`
	WindowSec int `json:"window_sec"` // 1, 60, 3600 or 86400
}

const keyRule = "2 to 64 lower-case letters, digits, - or _"

func (s AppSpec) check() *mistake {
	if !isKey(s.ID) {
		return mistakeIn("id", "id must be "+keyRule)
	}
	for i, ws := range s.Workspaces {
		if m := ws.check(); m != nil {
			return m.under("workspaces", i)
		}
	}
	return nil
}

func (s WorkspaceSpec) check() *mistake {
	switch {
	case !isRoute(s.Route):
		return mistakeIn("route", "route must be "+keyRule+", and not auto")
	case units(s.Name) > 128:
		return mistakeIn("name", "name is limited to 128 characters")
	case units(s.Description) > 1000:
		return mistakeIn("description", "description is limited to 1000 characters")
	case units(s.Instructions) > 60000:
		return mistakeIn("instructions", "instructions are limited to 60000 characters")
	case s.ActiveLimit < 0 || s.ActiveLimit > maxActiveTools:
		return mistakeIn("active_limit", "active_limit must be between 1 and 12")
	case s.MaxToolCalls < 0 || s.MaxToolCalls > 50:
		return mistakeIn("max_tool_calls", "max_tool_calls must be between 1 and 50")
	case s.PerMessageChars != 0 && (s.PerMessageChars < 50 || s.PerMessageChars > 12000):
		return mistakeIn("per_message_chars", "per_message_chars must be between 50 and 12000")
	case s.UploadMaxBytes < 0 || s.UploadMaxBytes > maxArtifactBytes:
		return mistakeIn("upload_max_bytes", "upload_max_bytes must be between 1 and 6291456")
	}
	for i, t := range s.Tools {
		if m := t.check(); m != nil {
			return m.under("tools", i)
		}
	}
	return s.Forward.check()
}

func (s ToolSpec) check() *mistake {
	switch {
	case !isToolName(s.Name):
		return mistakeIn("name", "name must be up to 64 letters, digits or _, and not start with a digit")
	case !oneOf("", "low", "medium", "high")(s.Risk):
		return mistakeIn("risk", "risk must be low, medium or high")
	case s.InputSchema["type"] != nil && s.InputSchema["type"] != "object":
		return mistakeIn("input_schema", `input_schema must have the type "object"`)
	case s.RateLimit != nil && (s.RateLimit.Count < 1 || !slices.Contains([]int{1, 60, 3600, 86400}, s.RateLimit.WindowSec)):
		return mistakeIn("rate_limit", "rate_limit needs a count of at least 1 and a window_sec of 1, 60, 3600 or 86400")
	case s.Response != nil && s.Forward != nil:
		return mistakeIn("forward", "forward and response exclude each other; responses can stand beside either")
	case s.Response != nil && s.Response.When != nil:
		return mistakeIn("response/when", "when belongs in the list responses")
	case s.Response != nil && s.Response.check() != nil:
		return mistakeIn("response/status", s.Response.check().problem)
	}
	for i, response := range s.Responses {
		if m := response.check(); m != nil {
			return m.under("responses", i)
		}
	}
	return s.Forward.check()
}

func (r *Response) check() *mistake {
	if r.Status != 0 && (r.Status < 200 || r.Status > 599) {
		return mistakeIn("status", "status must be between 200 and 599")
	}
	return nil
}

func (s *ToolSpec) overlay(top ToolSpec) {
	s.Remove = top.Remove
	s.Description = cmp.Or(top.Description, s.Description)
	s.Scope = cmp.Or(top.Scope, s.Scope)
	s.Risk = cmp.Or(top.Risk, s.Risk)
	s.ApprovalRequired = cmp.Or(top.ApprovalRequired, s.ApprovalRequired)
	s.Readonly = cmp.Or(top.Readonly, s.Readonly)
	s.Idempotent = cmp.Or(top.Idempotent, s.Idempotent)
	s.UsageGuidance = cmp.Or(top.UsageGuidance, s.UsageGuidance)
	s.RateLimit = cmp.Or(top.RateLimit, s.RateLimit)
	if top.Response != nil || top.Forward != nil {
		s.Response, s.Forward = top.Response, top.Forward
	}
	if top.Responses != nil {
		s.Responses = top.Responses
	}
	if top.InputSchema != nil {
		s.InputSchema = top.InputSchema
	}
}
