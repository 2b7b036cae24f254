package scope

import (
	"context"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
)

// View is a scope as its host sees it.
type View struct {
	State conversation.ScopeState `json:"state"`
	// Mode is chat, business or blocked, and Reason the code of a block.
	Mode        string `json:"mode"`
	Reason      string `json:"reason,omitempty"`
	Locked      bool   `json:"locked"`
	Revision    int64  `json:"revision"`
	CrossSystem bool   `json:"cross_system"`
	// ExpiresAt is when the first member's login ends, and the conversation with it.
	ExpiresAt      *time.Time      `json:"expires_at"`
	Authorizations []Authorization `json:"authorizations"`
}

// Authorization is a member as its host sees it.
type Authorization struct {
	Ref       string `json:"authorization_ref"`
	Key       string `json:"connection_key"`
	Name      string `json:"connection_name,omitempty"`
	Label     string `json:"label"`
	App       string `json:"client_app_id"`
	Workspace string `json:"workspace"`
	SystemRef string `json:"system_ref"`
}

// Show describes the scope from local records alone.
func (g Group) Show(ctx context.Context) (*View, error) {
	state, err := g.Read(ctx)
	if err != nil {
		return nil, err
	}
	return g.view(ctx, state)
}

func (g Group) view(ctx context.Context, state *conversation.State) (*View, error) {
	scope := state.Scope
	view := &View{State: scope.State, Mode: "chat", Locked: scope.Locked, Revision: scope.Selection, CrossSystem: scope.CrossSystem()}
	blocked := g.Blocked(ctx, state)
	if scope.State == conversation.NeedsSelection || scope.State == conversation.Lost {
		blocked = scope.RequireBusiness()
	}
	if len(scope.Members) > 0 {
		view.Mode = "business"
		registry, err := g.Logins(ctx, scope.Members)
		if err != nil {
			return nil, err
		}
		for _, m := range scope.Members {
			c, found := registry.ByKey(m.Key)
			if found && c.LoggedIn() && (view.ExpiresAt == nil || c.ExpiresAt.Before(*view.ExpiresAt)) {
				view.ExpiresAt = &c.ExpiresAt
			}
			view.Authorizations = append(view.Authorizations, Authorization{
				Ref: m.Ref, Key: m.Key, Name: c.Name, Label: m.Label, App: m.App, Workspace: m.Workspace, SystemRef: m.SystemRef(),
			})
		}
	}
	if blocked != nil {
		view.Mode, view.Reason = "blocked", fault.From(blocked).Code.Name
	}
	return view, nil
}
