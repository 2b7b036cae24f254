package conversation

import (
	"slices"

	"bailinghub/core/catalog"
	"bailinghub/core/digests"
	"bailinghub/core/hub"
	"bailinghub/stores"
)

var windowKind = stores.Kind[storedWindow]{Schema: "bailinghub.tools", Version: 2, Limit: 16 << 20, Upgrades: map[int]stores.Upgrade{1: stores.Unchanged}}

// storedWindow names its turn, so the next turn starts with only the used tools, without a write.
type storedWindow struct {
	Turn   string         `json:"turn"`
	Window catalog.Window `json:"window"`
}

// Window reads the tools that an open turn has loaded.
func (s *State) Window(turn *Turn) (*catalog.Window, error) {
	stored, _, err := windowKind.Load(s.ctx, s.store, s.key("tools"))
	if err != nil || !turn.Open() {
		return &catalog.Window{}, err
	}
	if stored.Turn != turn.ID {
		return stored.Window.NextTurn(s.Head.UsedTools), nil
	}
	for ref := range stored.Window.Members {
		if turn.Runs[ref].ID == "" {
			// The step that loaded these was never committed.
			stored.Window.Forget(ref)
		}
	}
	stored.Window.Promote(turn.Used)
	stored.Window.Favor(turn.Used)
	return &stored.Window, nil
}

// Found labels a member's declarations for the window.
func (s Scope) Found(member Member, revision string, tools []hub.Tool) catalog.Found {
	found := catalog.Found{Ref: member.Ref, Revision: revision, Tools: tools}
	if s.CrossSystem() {
		found.System = member.SystemRef()
	}
	return found
}

// StoreWindow replaces the open turn's window. It is only a cache of what the
// Hub said, so a kill may keep it without the head, or the head without it.
func (tx *Tx) StoreWindow(turn *Turn, window *catalog.Window) {
	tx.beside = append(tx.beside, func() error { return windowKind.Put(tx.ctx, tx.store, tx.key("tools"), storedWindow{turn.ID, *window}) })
	if turn.Used != nil {
		turn.Used = nil
		tx.putTurn(turn)
	}
}

func (tx *Tx) useTool(turn *Turn, name string) {
	turn.Used = toFront(turn.Used, name, catalog.MaxCallable)
	tx.Head.UsedTools = toFront(tx.Head.UsedTools, name, catalog.MaxKept)
}

func toFront(names []string, name string, most int) []string {
	others := slices.DeleteFunc(names, func(other string) bool { return other == name })
	return slices.Insert(others, 0, name)[:min(len(others)+1, most)]
}

func onlyOpensName(turnID, callID string) string { return "opens-" + digests.Of(turnID, callID)[:32] }

// MarkOnlyOpens records a call that opened its system in place of running.
func (tx *Tx) MarkOnlyOpens(turnID, callID string) error {
	_, err := tx.OpenTurn(turnID)
	if err == nil {
		tx.journal(onlyOpensName(turnID, callID), entry{Note: "opened"})
	}
	return err
}

// OnlyOpens reports a call that MarkOnlyOpens has recorded.
func (s *State) OnlyOpens(turnID, callID string) (bool, error) {
	mark, err := s.entry(onlyOpensName(turnID, callID))
	return mark.Note != "", err
}

// Audience describes the scope to the meta-tools.
func (s Scope) Audience(knowledge bool) catalog.Audience {
	audience := catalog.Audience{CrossSystem: s.CrossSystem(), Knowledge: knowledge}
	for _, member := range s.Members {
		audience.Refs = append(audience.Refs, member.Ref)
		neighbour := func(m Member) bool {
			return m.Ref != member.Ref && m.App == member.App && m.Workspace == member.Workspace
		}
		if audience.CrossSystem && !slices.ContainsFunc(s.Members, neighbour) {
			audience.AloneInSystem = append(audience.AloneInSystem, member.Ref)
		}
	}
	return audience
}
