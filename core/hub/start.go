package hub

import (
	"context"
	"time"

	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// SendStart starts a run, or replays the one that this request started. lost
// reports a failure after which the Hub may have the run all the same.
func (c *Client) SendStart(ctx context.Context, request SharedTurn) (run Run, lost bool, err error) {
	input, err := c.fitMemory(ctx, withKnowledgeQuery(request.TurnRequest))
	if err != nil {
		return Run{}, false, err
	}
	if input != request.Input {
		request.Input = input
		request = request.Share()
	}
	run, err = fetch[Run](ctx, c, "turn context", call{path: c.workspacePath("/turns"), body: request.body, timeout: time.Minute, spends: true, replays: true})
	if isInternalError(err) {
		err = fault.From(err).Next("Repeat the same command later. If every new turn of this conversation fails so, " +
			"the Hub cannot use its memory of it: start a new conversation.")
	}
	switch {
	case err != nil:
		// A start is no business action, so its failure never says that one may have been sent.
		return Run{}, fault.From(err).Dispatch == fault.DispatchUnknown && fault.ClassOf(err) == fault.Unavailable, beforeSending(err)
	case !request.Task.Equal(run.Task):
		return Run{}, true, fault.TaskBinding.New("the Hub bound the run to another task than the conversation's")
	}
	return run, false, nil
}

// withKnowledgeQuery returns the input so that its start is not blank, if Core
// will search for hints with that.
func withKnowledgeQuery(request TurnRequest) string {
	if query, _ := text.Cut(request.Input, MaxQueryUnits); request.KnowledgeDelivery != "" && text.Blank(query) {
		return text.TrimStart(request.Input)
	}
	return request.Input
}
