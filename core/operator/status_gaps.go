package operator

import (
	"cmp"
	"context"
	"slices"

	"bailinghub/core/conversation"
)

// Gap is a conversation with visible text that never reached its archive. Nothing
// can fill one, so it is no Item.
type Gap struct {
	Conversation string `json:"conversation"`
	Person       string `json:"person"`
	Missing      int    `json:"missing_messages"`
}

// gaps passes over a conversation that it cannot read, which is the doctor's to report.
func (h Home) gaps(ctx context.Context) (gaps []Gap, err error) {
	listed, err := conversation.WithGaps(ctx, h.Connections.Store)
	for _, each := range listed {
		if state, err := each.Read(ctx); err == nil && state.Head.Outbox.Gap() > 0 {
			gaps = append(gaps, Gap{state.ID, people(state), state.Head.Outbox.Gap()})
		}
	}
	slices.SortFunc(gaps, func(a, b Gap) int { return cmp.Compare(a.Conversation, b.Conversation) })
	return gaps, err
}
