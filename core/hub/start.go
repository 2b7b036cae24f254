package hub

import (
	"context"
	"time"

	"bailinghub/core/fault"
)

// SendStart starts a run, or replays the one that this request started. lost
// reports a failure after which the Hub may have the run all the same.
func (c *Client) SendStart(ctx context.Context, request SharedTurn) (run Run, lost bool, err error) {
	run, err = fetch[Run](ctx, c, "turn context", call{path: c.workspacePath("/turns"), body: request.body, timeout: time.Minute, spends: true})
	switch {
	case err != nil:
		// A start is no business action, so its failure never says that one may have been sent.
		return Run{}, fault.From(err).Dispatch == fault.DispatchUnknown && fault.ClassOf(err) == fault.Unavailable, beforeSending(err)
	case !request.task.Equal(run.Task):
		return Run{}, true, fault.TaskBinding.New("the Hub bound the run to another task than the conversation's")
	}
	return run, false, nil
}
