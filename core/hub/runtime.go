package hub

import (
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// MaxMessageUnits bounds a user input, a completion and an archived message.
const MaxMessageUnits = 64000

// Workspace is a route that a Session may use.
type Workspace struct {
	Route       string `json:"route"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Permission  string `json:"permission"`
	Tools       int    `json:"authorized_tool_count"`
}

type workspaceList struct {
	Schema     string      `json:"schema_version"`
	Workspaces []Workspace `json:"workspaces"`
}

func (l workspaceList) valid() bool { return l.Schema == "bailing.agent-workspaces.v1" }

// Workspaces lists the routes open to this Session.
func (c *Client) Workspaces(ctx context.Context) ([]Workspace, error) {
	list, err := fetch[workspaceList](ctx, c, "workspace list", call{path: agentAPI + "/workspaces"})
	return list.Workspaces, err
}

// System is an administrator's description of a business system.
type System struct {
	Name       string   `json:"name"`
	Summary    string   `json:"summary"`
	Domains    []string `json:"domains"`
	Boundaries []string `json:"boundaries"`
}

// SystemInfo describes the workspace. System is nil if nobody described it.
type SystemInfo struct {
	Schema  string `json:"schema_version"`
	Binding struct {
		App       string `json:"client_app_id"`
		SessionID string `json:"session_id"`
		Workspace string `json:"workspace"`
	} `json:"binding"`
	Status       string  `json:"metadata_status"`
	System       *System `json:"system"`
	Availability string  `json:"availability"`
}

func (i SystemInfo) valid() bool {
	return i.Schema == "bailing.agent-system-info.v1" && IsUUID(i.Binding.SessionID) && IsKey(i.Binding.App) && IsKey(i.Binding.Workspace)
}

func (s *System) bounded() bool {
	lines := func(list []string, limit int) bool {
		return len(list) <= 6 && !slices.ContainsFunc(list, func(line string) bool { return !text.IsLine(line, limit) })
	}
	return s != nil && text.IsLine(s.Name, 120) && text.IsLine(s.Summary, 400) && lines(s.Domains, 120) && lines(s.Boundaries, 160)
}

// SystemInfo reads the description. It starts no run.
func (c *Client) SystemInfo(ctx context.Context) (SystemInfo, error) {
	info, err := fetch[SystemInfo](ctx, c, "system description", call{path: c.workspacePath("/system-info")})
	switch b := info.Binding; {
	case err != nil:
		return SystemInfo{}, err
	case b.App != c.App || b.SessionID != c.SessionID || b.Workspace != c.Workspace:
		return SystemInfo{}, fault.BindingChanged.New("the Hub described another authorization than the selected one")
	case info.Status == "missing" && info.System == nil, info.Status == "configured" && info.System.bounded():
		return info, nil
	}
	return SystemInfo{}, beforeSending(malformed("system description"))
}

// TurnRequest starts a run. A repeat must be equal in every field.
type TurnRequest struct {
	ConversationID    string       `json:"client_conversation_id"`
	TurnID            string       `json:"client_turn_id"`
	MessageID         string       `json:"user_message_id"`
	Input             string       `json:"user_input"`
	Task              *TaskBinding `json:"task_binding,omitzero"`
	KnowledgeDelivery string       `json:"knowledge_delivery,omitempty"`
}

// SharedTurn is a TurnRequest for any number of members, whose message is then
// in memory once.
type SharedTurn struct {
	TurnRequest
	body sharedBody
}

// Share encodes nothing until a run is started.
func (r TurnRequest) Share() SharedTurn {
	return SharedTurn{r, sync.OnceValues(call{body: r, size: len(r.Input)}.encode)}
}

// Run is a started run with what the model needs for it.
type Run struct {
	Schema   string         `json:"schema_version"`
	ID       string         `json:"run_id"`
	Revision string         `json:"capability_revision"`
	Context  jsontext.Value `json:"context"`
	Tools    []Tool         `json:"active_tools"`
	Task     *TaskBinding   `json:"task_binding"`
}

func (r Run) valid() bool {
	return r.Schema == "bailing.agent-turn-context.v1" && IsUUID(r.ID) && IsDigest(r.Revision) && r.Context.Kind() == '{' &&
		len(r.Tools) <= MaxSearchResults && validTools(r.Tools)
}

// Usage is the public count of what a turn cost.
type Usage struct {
	InputTokens       *float64 `json:"input_tokens,omitzero"`
	CachedInputTokens *float64 `json:"cached_input_tokens,omitzero"`
	OutputTokens      *float64 `json:"output_tokens,omitzero"`
	TotalTokens       *float64 `json:"total_tokens,omitzero"`
	ToolCalls         *float64 `json:"tool_calls,omitzero"`
	CostUSD           *float64 `json:"cost_usd,omitzero"`
}

// Completion ends a run. A repeat must be equal in every field.
type Completion struct {
	MessageID string `json:"assistant_message_id"`
	Status    string `json:"status"`
	Content   string `json:"content"`
	Model     string `json:"model,omitempty"`
	Runtime   string `json:"runtime,omitempty"`
	Usage     Usage  `json:"usage,omitzero"`
}

type completed struct {
	Schema    string `json:"schema_version"`
	RunID     string `json:"run_id"`
	MessageID string `json:"assistant_message_id"`
	Status    string `json:"status"`
}

func (c completed) valid() bool { return c.Schema == "bailing.agent-run-completion.v1" }

// CompleteRun delivers a completion.
func (c *Client) CompleteRun(ctx context.Context, runID string, completion Completion) (err error) {
	fitted := completion
	if fitted.Content, err = c.fitMemory(ctx, completion.Content); err != nil {
		return err
	}
	err = c.complete(ctx, runID, fitted)
	if fitted.Content != completion.Content && RefusedWith(err, "run_completion_conflict") {
		// An earlier attempt, under another memory cut, may have sent it as it is.
		return c.complete(ctx, runID, completion)
	}
	return err
}

func (c *Client) complete(ctx context.Context, runID string, completion Completion) error {
	done, err := fetch[completed](ctx, c, "completion", call{path: agentAPI + "/runs/" + runID + "/complete", body: completion, size: len(completion.Content)})
	if err == nil && (done.RunID != runID || done.MessageID != completion.MessageID || done.Status != completion.Status) {
		return foreign("completion")
	}
	return err
}
