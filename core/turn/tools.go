package turn

import (
	"cmp"
	"context"
	"slices"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
)

// Tools is what to offer a model with its next request.
type Tools struct {
	Tools []any `json:"tools"`
	// Withheld names tools whose declarations differ.
	Withheld []string `json:"conflicting_tools,omitempty"`
}

func audienceOf(state *conversation.State, turn *conversation.Turn) catalog.Audience {
	// Across systems the knowledge tools are offered before any run can say.
	return state.Scope.Audience(turn.Knowledge || turn.OnDemand && state.Scope.CrossSystem())
}

func offer(state *conversation.State, turn *conversation.Turn, format catalog.Format) (Tools, error) {
	window, err := state.Window(turn)
	if err != nil || !turn.Open() {
		return Tools{}, err
	}
	audience := audienceOf(state, turn)
	var definitions []catalog.Definition
	for _, entry := range window.Listed() {
		definitions = append(definitions, audience.Define(entry))
	}
	return Tools{catalog.Render(append(definitions, audience.MetaTools()...), format), window.Withheld()}, nil
}

// ListTools makes no request. A chat and an ended turn have no tools.
func ListTools(ctx context.Context, g scope.Group, turnID string, format catalog.Format) (Tools, error) {
	state, err := g.Read(ctx)
	if err != nil || state.Scope.Chat() {
		return Tools{}, err
	}
	turn, err := state.StartedTurn(turnID)
	if err := cmp.Or(err, g.Blocked(ctx, state)); err != nil {
		return Tools{}, err
	}
	return offer(state, turn, format)
}

// ShowTool returns one loaded declaration, with the tool's own schema.
func ShowTool(ctx context.Context, g scope.Group, turnID, name, ref string) (*catalog.Definition, error) {
	state, err := g.Read(ctx)
	if err != nil {
		return nil, err
	}
	turn, err := state.OpenTurn(turnID)
	if err := cmp.Or(err, g.Blocked(ctx, state)); err != nil {
		return nil, err
	}
	if _, err := state.Scope.Member(ref); err != nil && ref != "" {
		return nil, err
	}
	for _, meta := range audienceOf(state, turn).MetaTools() {
		if meta.Name == name {
			return &meta, nil
		}
	}
	window, err := state.Window(turn)
	if err != nil {
		return nil, err
	}
	entry, err := window.Find(name, ref)
	if kept, ok := window.Named(name); ok && fault.Is(err, fault.ToolNotFound) && (ref == "" || slices.Contains(kept.Refs, ref)) {
		entry, err = kept, nil
	}
	if err != nil {
		return nil, err
	}
	namesake := func(e catalog.Entry) bool { return e.Tool.Name == name && e.Name != entry.Name }
	if ref == "" && entry.Name != name && slices.ContainsFunc(window.Entries, namesake) {
		return nil, fault.AuthorizationRequired.New("several systems have a tool %s", name)
	}
	return new(entry.Define(false)), nil
}
