package turn

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
	"bailinghub/core/text"
	"bailinghub/core/words"
)

// LoadRequest names tools that the host knows a model will need.
type LoadRequest struct {
	Names    []string
	Ref      string
	Guidance bool
}

// Load makes tools callable, and keeps them listed for the turn. Across systems
// it counts as a search, whose query is the names.
func Load(ctx context.Context, g scope.Group, turnID string, request LoadRequest) (*Found, error) {
	if len(request.Names) == 0 || len(request.Names) > catalog.MaxCallable {
		return nil, fault.InvalidInput.New("name 1-%d tools", catalog.MaxCallable)
	}
	query, _ := text.Cut(strings.Join(request.Names, " "), catalog.Audience{CrossSystem: true}.MaxQueryUnits())
	found, err := Search(ctx, g, turnID, SearchRequest{Query: query, Ref: request.Ref, Guidance: request.Guidance, names: request.Names, pin: true})
	if found != nil {
		found.Prompt = contextPrompt(found.Context)
	}
	return found, err
}

// resolveNames turns the aliases among the wanted names into the tools' own.
func (r *SearchRequest) resolveNames(state *conversation.State, turn *conversation.Turn) error {
	if r.ToolName != "" {
		r.names = []string{r.ToolName}
	}
	if r.names == nil {
		return nil
	}
	window, err := state.Window(turn)
	if err != nil {
		return err
	}
	r.names = slices.Clone(r.names)
	for i, name := range r.names {
		if !hub.IsToolName(name) {
			return fault.ToolNotFound.New("%.64q cannot be the name of a tool", name)
		}
		if entry, ok := window.Named(name); ok {
			r.names[i] = entry.Tool.Name
		}
	}
	return nil
}

// pickNamed cuts each catalog down to the named tools, and fails for a name that none has.
func pickNamed(catalogs []hub.ToolList, names []string) (missing error) {
	var known []string
	for i, list := range catalogs {
		catalogs[i].Tools = nil
		for _, tool := range list.Tools {
			known = append(known, tool.Name)
			if slices.Contains(names, tool.Name) {
				catalogs[i].Tools = append(catalogs[i].Tools, tool)
			}
		}
	}
	for _, name := range names {
		if slices.Contains(known, name) {
			continue
		}
		if closest := words.Closest(name, known); closest != "" {
			return fault.ToolNotFound.New("there is no tool %s (did you mean %s?)", name, closest)
		}
		return fault.ToolNotFound.New("there is no tool %s", name)
	}
	return nil
}

// Guidance is a member's long text on how to use one of its tools.
type Guidance struct {
	Tool string `json:"tool"`
	Ref  string `json:"authorization_ref"`
	// Text is empty for a tool that has none.
	Text      string `json:"text"`
	Truncated bool   `json:"truncated,omitzero"`
}

// guide reads the guidance of the named tools, or else of the best hit. Members
// that share a tool share its guidance, so the first one is asked.
func (f *Found) guide(ctx context.Context, g scope.Group, targets []conversation.Member, lists []hub.ToolList, request SearchRequest) error {
	var asked []conversation.Member
	var failures []error
	var round []func()
	for i, member := range targets {
		for _, tool := range lists[i].Tools {
			known := slices.ContainsFunc(f.Guidance, func(other *Guidance) bool { return other.Tool == tool.Name })
			if known || request.names == nil && f.Guidance != nil {
				continue
			}
			guidance, at := &Guidance{Tool: tool.Name, Ref: member.Ref}, len(asked)
			if f.Guidance = append(f.Guidance, guidance); !tool.GuidanceAvailable {
				continue
			}
			asked, failures = append(asked, member), append(failures, nil)
			round = append(round, func() {
				read, err := g.Client(member).UsageGuidance(ctx, tool.Name, lists[i].Revision)
				guidance.Text, guidance.Truncated, failures[at] = text.Redact(read.Text), read.Truncated, err
			})
		}
	}
	scope.Together(round...)
	err := cmp.Or(g.ObserveAll(ctx, asked, failures), fault.Worst(failures...))
	if err != nil {
		f.Guidance = nil
	}
	return err
}
