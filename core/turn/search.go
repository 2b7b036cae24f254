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
	// Bare leaves schemas unwrapped, for callers that pass the ref apart.
	Bare bool `json:"-"`
}

// Found is the answer to a search. Its tools are callable from now on.
type Found struct {
	Tools    []catalog.Definition `json:"tools"`
	Withheld []string             `json:"conflicting_tools,omitempty"`
	HasMore  bool                 `json:"has_more"`
	// Context is a target's, in the answer that opens it.
	Context []Context `json:"context,omitempty"`
	// Failed names the members that could not be searched, by ref.
	Failed map[string]*fault.Document `json:"failed,omitempty"`
}

// Search loads tools. Across systems it first opens its one target, with the
// query as that run's only input.
func Search(ctx context.Context, g scope.Group, turnID string, request SearchRequest) (*Found, error) {
	state, turn, err := g.ReadOpen(ctx, turnID)
	if err != nil {
		return nil, err
	}
	targets, err := request.check(state, turn)
	if err != nil {
		return nil, err
	}
	opening, purpose := newOpening(g, turn, ""), scope.ToAct
	// Repeating the query that opened a target repeats its context too.
	if run := turn.Runs[request.Ref]; state.Scope.CrossSystem() && (run.ID == "" || run.QueryDigest == state.Head.Digest(request.Query)) {
		opening.members, purpose = targets, scope.ToStartRuns
	}
	proof, err := g.Prove(ctx, state, purpose, opening.negotiate(ctx)...)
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
	// Only this answer has the target's context, so an outage must not take it along.
	err = found.search(ctx, g, turn, targets, request)
	if err != nil && (found.Context == nil || fault.ClassOf(err) != fault.Unavailable) {
		return nil, err
	}
	return found, err
}

// check cleans the query and returns the members to ask.
func (r *SearchRequest) check(state *conversation.State, turn *conversation.Turn) ([]conversation.Member, error) {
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
		lists[i], failures[i] = g.Client(member).Search(ctx, turn.Runs[member.Ref].ID, request.Query, request.Limit)
	})...)
	if err := g.ObserveAll(ctx, targets, failures); err != nil {
		return err
	}
	if !slices.Contains(failures, nil) {
		return fault.Worst(failures...)
	}
	return g.Update(ctx, func(tx *conversation.Tx) error {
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
		for _, entry := range window.Callable() {
			if slices.Contains(names, entry.Name) {
				f.Tools = append(f.Tools, entry.Define(len(tx.Scope.Members) > 1 && !request.Bare))
			}
		}
		f.Withheld = window.Withheld()
		tx.StoreWindow(turn, window)
		return nil
	})
}
