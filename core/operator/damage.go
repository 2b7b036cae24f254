package operator

import (
	"context"
	"path"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/stores"
)

// WriteOff takes the damaged conversation in a folder out of every sweep.
func (h Home) WriteOff(ctx context.Context, folder string) (Summary, error) {
	for _, list := range []func(context.Context, stores.Backend) ([]conversation.Listed, error){conversation.Pending, conversation.All} {
		listed, err := list(ctx, h.Connections.Store)
		if err != nil {
			return Summary{}, err
		}
		i := slices.IndexFunc(listed, func(l conversation.Listed) bool { return path.Base(l.Folder()) == path.Base(folder) })
		if i >= 0 && listed[i].Damaged(ctx) {
			return Summary{State: "abandoned", Archive: "storage_error"}, listed[i].WriteOff(ctx)
		}
	}
	return Summary{}, fault.ConversationNotFound.New("no damaged conversation is in this folder")
}

func (h Home) countWrittenOff(ctx context.Context) int {
	all, _ := conversation.All(ctx, h.Connections.Store)
	rest, _ := conversation.WithoutWrittenOff(ctx, h.Connections.Store, slices.Clone(all))
	return len(all) - len(rest)
}
