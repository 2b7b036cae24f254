package turn

import (
	"cmp"
	"context"
	"slices"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/invocation"
	"bailinghub/core/scope"
	"bailinghub/core/text"
)

// SearchRequest is a capability search, as the meta-tool takes it.
type SearchRequest struct {
	Query string `json:"query"`
	Ref   string `json:"authorization_ref"`
	Limit int    `json:"limit"`
	// ToolName asks for exactly this tool, in place of a ranking.
	ToolName string `json:"tool_name"`
	Guidance bool   `json:"include_usage_guidance"`
	// Bare leaves schemas unwrapped, for callers that pass the ref apart.
	Bare bool `json:"-"`

	// names, if set, are loaded from the catalog in place of a search. pin keeps later searches from unlisting them.
	names []string
	pin   bool
}

// Found is the answer to a search. Its tools are callable from now on.
type Found struct {
	Tools    []catalog.Definition `json:"tools"`
	Withheld []string             `json:"conflicting_tools,omitempty"`
	HasMore  bool                 `json:"has_more"`
	// Context is set when this search started a member's run, across systems.
	Context []Context `json:"context,omitempty"`
	// Prompt is that context as text to add to the system prompt, where the host opened it.
	Prompt string `json:"prompt,omitempty"`
	// Failed names the members that could not be searched, by ref.
	Failed   map[string]*fault.Document `json:"failed,omitempty"`
	Guidance []*Guidance                `json:"usage_guidance,omitempty"`
	// Listed names the tools that are now offered to the model.
	Listed []string `json:"-"`
}

// Search loads tools. Across systems it first opens its one target, with the
// query as that run's only input.
func Search(ctx context.Context, g scope.Group, turnID string, request SearchRequest) (*Found, error) {
	state, turn, err := g.ReadOpen(ctx, turnID)
	if err != nil {
		return nil, err
	}
	targets, err := request.check(state, turn)
	if err := cmp.Or(err, request.resolveNames(state, turn)); err != nil {
		return nil, err
	}
	opening, purpose := newOpening(g, turn, ""), scope.ToAct
	// A run's first tools are the hits for this same query.
	if opening.mostTools = request.Limit; request.names != nil {
		opening.mostTools = 0
	}
	// Repeating the query that opened a target repeats its context too.
	if run := turn.Runs[request.Ref]; state.Scope.CrossSystem() && (run.ID == "" || run.QueryDigest == state.Head.Digest(request.Query)) {
		opening.members, purpose = targets, scope.ToStartRuns
	}
	ctx = hub.KeepingMemoryCuts(ctx)
	proof, err := g.Prove(ctx, state, purpose, opening.negotiate(ctx, request.Query)...)
	if err != nil {
		return nil, err
	}
	err = proof.Admit(ctx, func(tx *conversation.Tx) (err error) {
		if turn, err = tx.OpenTurn(turnID); err == nil && opening.members != nil {
			opening.input, err = tx.FreezeQuery(turn, request.Ref, request.Query)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	found := &Found{Failed: map[string]*fault.Document{}}
	if opening.input != "" {
		defer opening.finish(ctx)
		if state, err = opening.start(ctx, proof); err == nil {
			turn, err = state.OpenTurn(turnID)
		}
		if err != nil {
			return nil, err
		}
		found.Context = opening.contexts(proof)
	}
	// Only this answer has the target's context, so an outage or a wrong name must not take it along.
	err = found.search(ctx, g, turn, targets, request)
	if err != nil && (found.Context == nil || fault.ClassOf(err) != fault.Unavailable && !fault.Is(err, fault.ToolNotFound, fault.CapabilityChanged)) {
		return nil, err
	}
	return found, err
}

// check cleans the query and returns the members to ask.
func (r *SearchRequest) check(state *conversation.State, turn *conversation.Turn) ([]conversation.Member, error) {
	r.Query = cmp.Or(r.Query, r.ToolName)
	if err := state.Scope.Audience(false).CheckSearch(r.Query, r.Limit, hub.MaxSearchResults); err != nil {
		return nil, err
	}
	r.Query, r.Limit = text.ShowControls(r.Query), cmp.Or(r.Limit, hub.MaxSearchResults)
	cross := state.Scope.CrossSystem()
	members := state.Scope.Members
	if cross || r.Ref != "" {
		member, err := state.Scope.Member(r.Ref)
		members = []conversation.Member{member}
		if err != nil || cross {
			return members, err
		}
	}
	running := slices.DeleteFunc(slices.Clone(members), func(m conversation.Member) bool { return turn.Runs[m.Ref].ID == "" })
	if len(running) == 0 {
		_, err := invocation.RunOf(state, turn, members[0])
		return nil, err
	}
	return running, nil
}

func (f *Found) search(ctx context.Context, g scope.Group, turn *conversation.Turn, targets []conversation.Member, request SearchRequest) error {
	lists, failures := make([]hub.ToolList, len(targets)), make([]error, len(targets))
	scope.Together(scope.ForEach(targets, func(i int, member conversation.Member) {
		if request.names != nil {
			lists[i], failures[i] = g.Client(member).Catalog(ctx)
		} else {
			lists[i], failures[i] = g.Client(member).Search(ctx, turn.Runs[member.Ref].ID, request.Query, request.Limit)
		}
	})...)
	if err := g.ObserveAll(ctx, targets, failures); err != nil {
		return err
	}
	if !slices.Contains(failures, nil) {
		return fault.Worst(failures...)
	}
	if request.names != nil {
		if missing := pickNamed(lists, request.names); missing != nil {
			// A member that could not be asked may have it.
			return cmp.Or(fault.Worst(failures...), missing)
		}
	}
	err := g.Update(ctx, func(tx *conversation.Tx) error {
		turn, err := tx.OpenTurn(turn.ID)
		if err := cmp.Or(err, tx.Head.Block.Err()); err != nil {
			return err
		}
		window, err := tx.Window(turn)
		if err != nil {
			return err
		}
		var names []string
		for i, member := range targets {
			if failures[i] != nil {
				f.Failed[member.Ref] = fault.ForModel(failures[i])
			}
			f.HasMore = f.HasMore || lists[i].Discovery.HasMore
			names = append(names, window.Merge(tx.Scope.Found(member, lists[i].Revision, lists[i].Tools))...)
		}
		window.Promote(names)
		if request.pin {
			window.Pin(names)
		}
		f.describe(window, names, tx.Scope.Audience(false), request.Bare)
		tx.StoreWindow(turn, window)
		return nil
	})
	if err != nil || !request.Guidance {
		return err
	}
	return f.guide(ctx, g, targets, lists, request)
}

func (f *Found) describe(window *catalog.Window, names []string, audience catalog.Audience, bare bool) {
	for _, entry := range window.Callable() {
		if slices.Contains(names, entry.Name) {
			f.Tools = append(f.Tools, entry.Define(!bare && audience.Wraps(entry)))
		}
	}
	for _, entry := range window.Listed() {
		f.Listed = append(f.Listed, entry.Name)
	}
	f.Withheld = window.Withheld()
}
