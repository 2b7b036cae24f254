package sandbox

import "slices"

// State is what really happened, each list in order of creation. Treat it as read-only: its maps are the Hub's own.
type State struct {
	Effects     []Effect     `json:"effects"`
	Runs        []Run        `json:"runs"`
	Archives    []Archive    `json:"archives"`
	Approvals   []Approval   `json:"approvals"`
	Invocations []Invocation `json:"invocations"`
	Sessions    []Session    `json:"sessions"`
	Tasks       []Task       `json:"tasks"`
	Jobs        []Job        `json:"jobs"`
	Artifacts   []Artifact   `json:"artifacts"`
	Faults      []Fault      `json:"faults"` // still armed, with the Times and Skip they have left
	Held        int          `json:"held"`
	Requests    []Request    `json:"requests"`
	// RequestsForgotten counts the oldest requests, which left the log to keep it under 32 MiB.
	RequestsForgotten int `json:"requests_forgotten"`
}

// Effect is one write that a business system carried out.
type Effect struct {
	Tool         string         `json:"tool"`
	Account      string         `json:"account"`
	Arguments    map[string]any `json:"arguments"`
	InvocationID string         `json:"invocation_id"`
}

// Run is one Session's part in a turn.
type Run struct {
	RunID                string         `json:"run_id"`
	Account              string         `json:"account"`
	App                  string         `json:"app"`
	Workspace            string         `json:"workspace"`
	ClientConversationID string         `json:"client_conversation_id"`
	ClientTurnID         string         `json:"client_turn_id"`
	UserInput            string         `json:"user_input"`
	Status               string         `json:"status"` // running, completed, failed or cancelled
	Content              string         `json:"content"`
	Model                string         `json:"model"`
	Runtime              string         `json:"runtime"`
	Usage                map[string]any `json:"usage"`
	TaskID               string         `json:"task_id"`
}

// Archive is the ledger of one conversation.
type Archive struct {
	ConversationID       string          `json:"conversation_id"`
	Version              int             `json:"version"`
	State                string          `json:"state"`
	ClientConversationID string          `json:"client_conversation_id"`
	Members              []ArchiveMember `json:"members"`
	Events               []Event         `json:"events"`
}

// ArchiveMember is one Session in an archive.
type ArchiveMember struct {
	SessionID string `json:"session_id"`
	Account   string `json:"account"`
	App       string `json:"client_app_id"`
	Route     string `json:"route"`
	Label     string `json:"label"`
	Confirmed bool   `json:"confirmed"`
}

// Approval is a call that needs, or needed, a person's decision.
type Approval struct {
	ID           int            `json:"id"`
	Status       string         `json:"status"` // pending, approved or denied
	Tool         string         `json:"tool"`
	Account      string         `json:"account"`
	Arguments    map[string]any `json:"arguments"`
	InvocationID string         `json:"invocation_id"`
}

// Invocation is a call that the Hub has recorded.
type Invocation struct {
	InvocationID string `json:"invocation_id"`
	Account      string `json:"account"`
	Tool         string `json:"tool"`
	State        string `json:"state"`
}

// Session is one login.
type Session struct {
	SessionID string `json:"session_id"`
	Account   string `json:"account"`
	App       string `json:"app"`
	State     string `json:"state"` // active, expired or revoked
	Refreshes int    `json:"refreshes"`
}

// State reports what has happened so far.
func (h *Hub) State() State {
	h.mu.Lock()
	defer h.mu.Unlock()
	return State{
		Effects:   append([]Effect{}, h.effects...),
		Runs:      mapped(h.runs.all, func(r *run) Run { return r.Run }),
		Archives:  mapped(h.archives.all, h.archiveView),
		Approvals: copies(h.approvals),
		Invocations: mapped(h.invocations.all, func(inv *invocation) Invocation {
			return Invocation{InvocationID: inv.id, Account: inv.session.account, Tool: inv.tool, State: inv.result.State}
		}),
		Sessions:          mapped(h.sessions.all, h.sessionView),
		Tasks:             mapped(h.tasks.all, func(t *task) Task { return t.Task }),
		Jobs:              mapped(h.jobs.all, func(j *job) Job { return j.Job }),
		Artifacts:         mapped(h.artifacts.all, func(a *artifact) Artifact { return a.Artifact }),
		Faults:            mapped(h.faults, func(f *fault) Fault { return f.Fault }),
		Held:              len(h.held),
		Requests:          copies(h.log.entries),
		RequestsForgotten: h.log.forgotten,
	}
}

func copies[T any](items []*T) []T { return mapped(items, func(item *T) T { return *item }) }

func (h *Hub) sessionView(s *session) Session {
	return Session{SessionID: s.id, Account: s.account, App: s.app, State: h.sessionState(s), Refreshes: s.refreshes}
}

func (h *Hub) archiveView(a *archive) Archive {
	members := slices.Clone(a.members)
	for i, m := range members {
		if s := h.sessions.get(m.SessionID); s != nil {
			members[i].Account = s.account
		}
	}
	return Archive{
		ConversationID: a.id, Version: a.version, State: a.state(), ClientConversationID: a.conversation,
		Members: members, Events: append([]Event{}, a.events...),
	}
}
