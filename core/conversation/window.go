package conversation

import (
	"slices"

	"bailinghub/core/catalog"
	"bailinghub/core/hub"
	"bailinghub/stores"
)

var windowKind = stores.Kind[storedWindow]{Schema: "bailinghub.tools", Version: 1, Limit: 16 << 20}

// storedWindow names its turn, so the next turn starts empty without a write.
type storedWindow struct {
	Turn   string         `json:"turn"`
	Window catalog.Window `json:"window"`
}

// Window reads the tools that an open turn has loaded.
func (s *State) Window(turn *Turn) (*catalog.Window, error) {
	stored, _, err := windowKind.Load(s.ctx, s.store, s.key("tools"))
	if err != nil || stored.Turn != turn.ID || !turn.Open() {
		return &catalog.Window{}, err
	}
	for ref := range stored.Window.Members {
		if turn.Runs[ref].ID == "" {
			// The step that loaded these was never committed.
			stored.Window.Forget(ref)
		}
	}
	stored.Window.Promote(turn.Used)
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

func (t *Turn) use(name string) {
	others := slices.DeleteFunc(t.Used, func(used string) bool { return used == name })
	t.Used = slices.Insert(others, 0, name)[:min(len(others)+1, catalog.MaxCallable)]
}

// Audience describes the scope to the meta-tools.
func (s Scope) Audience(knowledge bool) catalog.Audience {
	audience := catalog.Audience{CrossSystem: s.CrossSystem(), Knowledge: knowledge}
	for _, member := range s.Members {
		audience.Refs = append(audience.Refs, member.Ref)
	}
	return audience
}
