package batch

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/call"
	"bailinghub/core/connection"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
)

// Trial is what a batch would do.
type Trial struct {
	DryRun           bool `json:"dry_run"`
	Total            int  `json:"total"`
	WouldRun         int  `json:"would_run"`
	WouldContinue    int  `json:"would_continue"`
	WouldReplay      int  `json:"would_replay"`
	WouldRefuse      int  `json:"would_refuse"`
	ApprovalRequired bool `json:"approval_required"`
	// Equal lists the first rows that have an earlier row's arguments, and MoreEqual counts the rest.
	Equal     []EqualRow `json:"equal_rows"`
	MoreEqual int        `json:"more_equal_rows,omitzero"`
	Rows      []RowTrial `json:"rows"`
}

// RowTrial is what a row would do.
type RowTrial struct {
	Line  int          `json:"line"`
	ID    string       `json:"id"`
	Would string       `json:"would"`
	State ledger.State `json:"state"`
	// Arguments is given for the first rows only.
	Arguments jsontext.Value  `json:"arguments,omitzero"`
	Error     *fault.Document `json:"error,omitzero"`
}

// DryRun makes every check that Run makes before it sends, and changes nothing.
func DryRun(ctx context.Context, connections *connection.Manager, request Request) (*Trial, error) {
	b, err := open(ctx, connections, request)
	if err != nil {
		return nil, err
	}
	defer b.file.Close()
	trial := &Trial{DryRun: true, Total: len(b.results), ApprovalRequired: b.tool.ApprovalRequired, Equal: b.checked.Equal, MoreEqual: b.checked.MoreEqual}
	counts := map[string]*int{call.WouldRun: &trial.WouldRun, call.WouldContinue: &trial.WouldContinue, call.WouldReplay: &trial.WouldReplay, wouldRefuse: &trial.WouldRefuse}
	var refusal error
	err = b.eachRow(func(row Row, _ *RowResult) error {
		forecast, err := b.foresee(ctx, row)
		if err == nil && forecast.New {
			err = forecast.Vet(ctx, call.MemberFor(b.login), b.catalog)
		}
		tried := RowTrial{Line: row.Line, ID: row.ID, Would: call.Would(forecast), State: forecast.State}
		if fault.Is(err, fault.DuplicateWrite) {
			tried.Would, tried.Error = wouldRefuse, fault.ForModel(err)
			refusal, err = cmp.Or(refusal, error(atLine(row.Line, err))), nil
		}
		if len(trial.Rows) < mostListed {
			tried.Arguments = row.Encoded
		}
		*counts[tried.Would]++
		trial.Rows = append(trial.Rows, tried)
		return cmp.Or(err, ctx.Err())
	})
	if err != nil {
		return nil, err
	}
	return trial, refusal
}

const wouldRefuse = "refuse"
