package call

import (
	"cmp"
	"context"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/invocation"
	"bailinghub/core/text"
)

// Tools is what a login may call, as the Hub declares it. Reading it starts no run
// and stores nothing.
type Tools struct {
	Connection string     `json:"connection"`
	App        string     `json:"client_app_id"`
	Workspace  string     `json:"workspace"`
	Tools      []hub.Tool `json:"tools"`
}

// Tools lists every tool.
func (l Login) Tools(ctx context.Context) (*Tools, error) {
	login, catalog, err := l.Catalog(ctx, false)
	if err != nil {
		return nil, err
	}
	return &Tools{login.Name, login.App, login.Workspace, catalog.Tools}, nil
}

// Search lists the tools that fit a query best. The Hub ranks and never filters.
func (l Login) Search(ctx context.Context, query string, limit int) (*Tools, error) {
	if text.Blank(query) || limit < 0 || limit > hub.MaxSearchResults {
		return nil, fault.InvalidInput.New("a search needs some words, and a limit from 1 to %d", hub.MaxSearchResults)
	}
	login, err := l.prove(ctx)
	if err != nil {
		return nil, err
	}
	found, err := l.Connections.Client(login.Binding).Search(ctx, "", text.ShowControls(query), cmp.Or(limit, hub.MaxSearchResults))
	if err != nil {
		return nil, err
	}
	return &Tools{login.Name, login.App, login.Workspace, found.Tools}, nil
}

// Declaration is hub.Tool without its methods, which embedding would pass on.
type Declaration hub.Tool

// Tool is one declaration, with the long text that says how to use it.
type Tool struct {
	Declaration
	Guidance hub.Guidance `json:"usage_guidance,omitzero"`
}

// Tool reads one tool.
func (l Login) Tool(ctx context.Context, name string) (*Tool, error) {
	login, catalog, err := l.Catalog(ctx, false)
	if err != nil {
		return nil, err
	}
	declared, err := invocation.FindTool(catalog, name)
	tool := Tool{Declaration: Declaration(declared)}
	if err == nil && tool.GuidanceAvailable {
		tool.Guidance, err = l.Connections.Client(login.Binding).UsageGuidance(ctx, name, catalog.Revision)
	}
	if err != nil {
		return nil, err
	}
	return &tool, nil
}
