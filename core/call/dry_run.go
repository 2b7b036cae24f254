package call

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/connection"
	"bailinghub/core/fault"
	"bailinghub/core/invocation"
	"bailinghub/core/ledger"
)

// What a command would do about a call.
const (
	WouldRun      = "run"
	WouldContinue = "continue"
	WouldReplay   = "replay"
)

// Would says what a forecast means for a command.
func Would(forecast invocation.Forecast) string {
	switch {
	case forecast.New:
		return WouldRun
	case forecast.Unfinished:
		return WouldContinue
	}
	return WouldReplay
}

// Trial is what a call would do.
type Trial struct {
	DryRun bool   `json:"dry_run"`
	Would  string `json:"would"`
	Tool   string `json:"tool"`
	// State and InvocationID are those of the call that has this id already.
	State        ledger.State `json:"state"`
	InvocationID string       `json:"invocation_id,omitempty"`
	Settled      string       `json:"settled,omitempty"`
	// The rest is for a call that would run.
	Arguments        jsontext.Value `json:"arguments,omitzero"`
	ReadOnly         *bool          `json:"readonly,omitzero"`
	ApprovalRequired *bool          `json:"approval_required,omitzero"`
}

// DryRun makes every check that Run makes before it sends, and changes nothing.
func DryRun(ctx context.Context, connections *connection.Manager, request Request) (*Trial, error) {
	c := &caller{Login: Login{connections, request.Connection}, request: request}
	forecast, err := invocation.Foresee(ctx, connections, c, request.Request)
	if err != nil {
		return nil, err
	}
	trial := &Trial{DryRun: true, Would: Would(forecast), Tool: request.Tool, State: forecast.State, InvocationID: forecast.ID, Settled: forecast.Settled}
	if !forecast.New {
		return trial, nil
	}
	login, catalog, err := c.Catalog(ctx, false)
	if err == nil {
		err = forecast.Vet(ctx, MemberFor(login), catalog)
	}
	if err != nil {
		return nil, adviseAnID(err)
	}
	tool, err := invocation.FindTool(catalog, request.Tool)
	trial.Arguments, trial.ReadOnly, trial.ApprovalRequired = forecast.Arguments(), &tool.ReadOnly, &tool.ApprovalRequired
	return trial, err
}

func adviseAnID(err error) error {
	if fault.Is(err, fault.CallIDRequired) {
		return fault.From(err).Next(fault.GiveActionAnID)
	}
	return err
}
