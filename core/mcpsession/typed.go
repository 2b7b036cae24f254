package mcpsession

import (
	"context"
	"maps"
	"path"
	"slices"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/invocation"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
)

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return fault.InvalidInput.New("%q is not a pattern for tool names", pattern).Next("Give a name, in which * stands for any characters.")
		}
	}
	return nil
}

// HasTypedTools reports whether any business tools are to be listed under their own names.
func (s *Session) HasTypedTools() bool { return len(s.options.Tools) > 0 }

// TypedList is the business tools that match the operator's patterns.
type TypedList struct {
	Tools []catalog.TypedTool
	// Ambiguous names stand for more than one tool, and are not listed.
	Ambiguous []string
	Unmatched []string
}

// offer is one member's declaration of a tool.
type offer struct {
	member conversation.Member
	tool   hub.Tool
}

// TypedTools reads the members' catalogs. It sends no content, starts no run and
// stores no block, since it also runs while nobody is at work.
func (s *Session) TypedTools(ctx context.Context) (list TypedList, err error) {
	p, err := s.current(ctx, nil)
	if err != nil {
		return list, err
	}
	state, err := p.Read(ctx)
	if err == nil {
		err = p.Blocked(ctx, state)
	}
	if err != nil {
		return list, err
	}
	members := p.scope.Members
	catalogs, failures := make([]hub.ToolList, len(members)), make([]error, len(members))
	scope.Together(scope.ForEach(members, func(i int, member conversation.Member) {
		catalogs[i], failures[i] = p.Client(member).Catalog(ctx)
	})...)
	if err := fault.Worst(failures...); err != nil {
		return list, err
	}
	offers, revisions := map[string][]offer{}, map[string]string{}
	for i, member := range members {
		revisions[member.Ref] = catalogs[i].Revision
		for _, tool := range catalogs[i].Tools {
			offers[tool.Name] = append(offers[tool.Name], offer{member, tool})
		}
	}
	s.mu.Lock()
	s.revisions = revisions
	s.mu.Unlock()
	return s.match(offers), nil
}

func (s *Session) match(offers map[string][]offer) (list TypedList) {
	list.Unmatched = slices.Clone(s.options.Tools)
	own := s.Tools()
	for _, name := range slices.Sorted(maps.Keys(offers)) {
		matches := func(pattern string) bool {
			matched, _ := path.Match(pattern, name)
			return matched
		}
		if !slices.ContainsFunc(s.options.Tools, matches) {
			continue
		}
		list.Unmatched = slices.DeleteFunc(list.Unmatched, matches)
		first := offers[name][0]
		differs := func(other offer) bool {
			return other.member.SystemRef() != first.member.SystemRef() || catalog.Digest(other.tool) != catalog.Digest(first.tool)
		}
		if catalog.IsReserved(name) || slices.ContainsFunc(own, func(t catalog.MCPTool) bool { return t.Name == name }) || slices.ContainsFunc(offers[name][1:], differs) {
			list.Ambiguous = append(list.Ambiguous, name)
			continue
		}
		var refs []string
		if len(s.first.Members) > 1 {
			for _, offered := range offers[name] {
				refs = append(refs, offered.member.Ref)
			}
		}
		list.Tools = append(list.Tools, catalog.Typed(first.tool, sortedSet(refs)))
	}
	return list
}

// CatalogMoved reports, once, that the open turn has met another catalog than the typed tools came from.
func (s *Session) CatalogMoved(ctx context.Context) bool {
	if !s.HasTypedTools() {
		return false
	}
	state, err := s.latest().Read(ctx)
	if err != nil || state.Head.Turn == nil {
		return false
	}
	window, err := state.Window(state.Head.Turn)
	if err != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var moved bool
	for ref, listed := range s.revisions {
		// A call that finds its tool withdrawn can leave the window with nothing of its member.
		if met := window.Members[ref].Revision; met != s.met[ref] {
			s.met[ref], moved = met, moved || met != listed
		}
	}
	return moved || s.revisions == nil
}

// AnswerTyped is Answer for a typed tool. Across systems, calling it chooses its
// system as a search would, and sends that only the tool's name.
func (s *Session) AnswerTyped(ctx context.Context, tool catalog.TypedTool, typed catalog.ToolCall, wait invocation.Wait) Answer {
	call, err := tool.Unwrap(typed)
	if err != nil {
		return Answer{Err: err}
	}
	return s.answer(ctx, call, func(p *participant) (any, error) {
		result, err := p.Invoke(ctx, call, wait)
		if !fault.Is(err, fault.TargetNotOpen) {
			return result, err
		}
		if err := p.openTarget(ctx, turn.LoadRequest{Names: []string{tool.Name}, Ref: stringArgument(call, "authorization_ref")}); err != nil {
			return result, err
		}
		return p.Invoke(ctx, call, wait)
	})
}

// openTarget keeps the system's context for the model's next search.
func (p *participant) openTarget(ctx context.Context, request turn.LoadRequest) error {
	id, err := p.openTurn(ctx)
	if err != nil {
		return err
	}
	found, err := turn.Load(ctx, p.Group, id, request)
	if found != nil {
		p.starting.Lock()
		defer p.starting.Unlock()
		p.briefing.Context = append(p.briefing.Context, found.Context...)
	}
	return err
}
