package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// ToolsFile declares apps, workspaces and tools. It is laid over the demo: an app, workspace or tool
// that already exists keeps whatever the file does not mention.
type ToolsFile struct {
	Demo *bool     `json:"demo,omitempty"` // false starts without the demo apps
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

	behaviour behaviour
}

// RateLimit is a sliding window that all accounts share.
type RateLimit struct {
	Count     int `json:"count"`
	WindowSec int `json:"window_sec"` // 1, 60, 3600 or 86400
}

// Response is what the business system answers.
type Response struct {
	Status int             `json:"status,omitempty"` // default 200
	Body   json.RawMessage `json:"body,omitempty"`   // a string is sent as its text, any other value as JSON
}

func (r *Response) answer(*book, object) (int, string) {
	var text string
	if json.Unmarshal(r.Body, &text) != nil && len(r.Body) > 0 {
		text = string(encode(r.Body))
	}
	return cmp.Or(r.Status, 200), text
}

type app struct {
	name   string
	routes []string
}

func (a *app) allows(route string) bool { return slices.Contains(a.routes, route) }

// world is what an administrator has configured.
type world struct {
	apps       map[string]*app
	workspaces map[string]*workspace
}

func loadWorld(data []byte) (*world, error) {
	var file ToolsFile
	if len(data) > 0 {
		if err := decodeStrict(bytes.TrimPrefix(data, []byte("\xEF\xBB\xBF")), &file); err != nil {
			return nil, fmt.Errorf("tools file: %w", err)
		}
	}
	if file.Demo == nil || *file.Demo {
		file.Apps = append(demoApps(), file.Apps...)
	}
	w := &world{apps: map[string]*app{}, workspaces: map[string]*workspace{}}
	for _, spec := range file.Apps {
		if err := w.addApp(spec); err != nil {
			return nil, fmt.Errorf("tools file: app %q: %w", spec.ID, err)
		}
	}
	return w, nil
}

const keyRule = "2 to 64 lower-case letters, digits, - or _"

func (w *world) addApp(spec AppSpec) error {
	if !isKey(spec.ID) {
		return errors.New("id must be " + keyRule)
	}
	a := cmp.Or(w.apps[spec.ID], &app{name: spec.ID})
	w.apps[spec.ID], a.name = a, cmp.Or(spec.Name, a.name)
	for _, ws := range spec.Workspaces {
		if err := ws.check(); err != nil {
			return fmt.Errorf("workspace %q: %w", ws.Route, err)
		}
		a.routes = append(a.routes, ws.Route)
		if w.workspaces[ws.Route] == nil {
			w.workspaces[ws.Route] = newWorkspace(ws.Route)
		}
		w.workspaces[ws.Route].overlay(ws)
	}
	return nil
}

func (s WorkspaceSpec) check() error {
	switch {
	case !isRoute(s.Route):
		return errors.New("route must be " + keyRule + ", and not auto")
	case units(s.Name) > 128 || units(s.Description) > 1000 || units(s.Instructions) > 60000:
		return errors.New("name, description and instructions are limited to 128, 1000 and 60000 characters")
	case s.ActiveLimit < 0 || s.ActiveLimit > maxActiveTools:
		return errors.New("active_limit must be between 1 and 12")
	case s.MaxToolCalls < 0 || s.MaxToolCalls > 50:
		return errors.New("max_tool_calls must be between 1 and 50")
	case s.PerMessageChars != 0 && (s.PerMessageChars < 50 || s.PerMessageChars > 12000):
		return errors.New("per_message_chars must be between 50 and 12000")
	case s.UploadMaxBytes < 0 || s.UploadMaxBytes > maxArtifactBytes:
		return errors.New("upload_max_bytes must be between 1 and 6291456")
	}
	for _, t := range s.Tools {
		if err := t.check(); err != nil {
			return fmt.Errorf("tool %q: %w", t.Name, err)
		}
	}
	return nil
}

func (s ToolSpec) check() error {
	switch {
	case !isToolName(s.Name):
		return errors.New("name must be up to 64 letters, digits or _, and not start with a digit")
	case !oneOf("", "low", "medium", "high")(s.Risk):
		return errors.New("risk must be low, medium or high")
	case s.InputSchema["type"] != nil && s.InputSchema["type"] != "object":
		return errors.New(`input_schema must have the type "object"`)
	case s.RateLimit != nil && (s.RateLimit.Count < 1 || !slices.Contains([]int{1, 60, 3600, 86400}, s.RateLimit.WindowSec)):
		return errors.New("rate_limit needs a count of at least 1 and a window_sec of 1, 60, 3600 or 86400")
	case s.Response != nil && s.Response.Status != 0 && (s.Response.Status < 200 || s.Response.Status > 599):
		return errors.New("response.status must be between 200 and 599")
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
	s.Response = cmp.Or(top.Response, s.Response)
	if top.InputSchema != nil {
		s.InputSchema = top.InputSchema
	}
}
