package turn

import (
	"cmp"
	"context"

	"bailinghub/core/scope"
)

// View is a turn as its host sees it.
type View struct {
	Mode string `json:"mode"`
	Turn string `json:"turn,omitempty"`
	// State is open, or the status that ended it.
	State string    `json:"state,omitempty"`
	Runs  []RunView `json:"runs"`
}

// RunView is one member's part in a turn.
type RunView struct {
	Ref     string `json:"authorization_ref"`
	Started bool   `json:"started"`
	Calls   int    `json:"calls"`
	// Undelivered marks a completion that the Hub has not acknowledged.
	Undelivered bool `json:"completion_undelivered,omitzero"`
	// Unconfirmed marks a run that the Hub may have started without our hearing of it.
	Unconfirmed bool `json:"unconfirmed,omitzero"`
}

// Show describes a turn from local records. With no id it takes the open one.
func Show(ctx context.Context, g scope.Group, turnID string) (*View, error) {
	state, err := g.Read(ctx)
	if err != nil {
		return nil, err
	}
	if state.Scope.Chat() {
		return &View{Mode: "chat"}, nil
	}
	if turnID == "" && state.Head.Turn != nil {
		turnID = state.Head.Turn.ID
	}
	turn, err := state.StartedTurn(turnID)
	if err != nil {
		return nil, err
	}
	view := &View{Mode: "business", Turn: turn.ID, State: cmp.Or(turn.Status, "open")}
	for _, member := range state.Scope.Members {
		run, tried := turn.Runs[member.Ref]
		view.Runs = append(view.Runs, RunView{
			Ref: member.Ref, Started: run.ID != "", Calls: run.Calls,
			Undelivered: state.Head.Owes(turn.ID, member.Ref), Unconfirmed: tried && run.Unconfirmed(),
		})
	}
	return view, nil
}
