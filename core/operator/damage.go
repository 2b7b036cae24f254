package operator

import (
	"context"
	"path"
	"slices"
	"time"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
	"bailinghub/core/text"
	"bailinghub/stores"
)

// Damaged records are never rewritten, so their write-off is noted apart from
// them. The note counts only while the damage lasts: a restored file undoes it.
const writtenOffDir = "written-off"

var writeOffKind = stores.Kind[time.Time]{Schema: "bailinghub.written-off", Version: 1, Limit: 1 << 10}

// WriteOff takes the damaged conversation in a folder out of every sweep.
func (h Home) WriteOff(ctx context.Context, folder string) (Summary, error) {
	store := h.Connections.Store
	for _, list := range []func(stores.Backend) ([]conversation.Listed, error){conversation.Pending, conversation.All} {
		listed, err := list(store)
		if err != nil {
			return Summary{}, err
		}
		if i := slices.IndexFunc(listed, func(l conversation.Listed) bool { return folderName(l) == path.Base(folder) }); i >= 0 && damaged(listed[i]) {
			return Summary{State: "abandoned", Archive: "storage_error"}, stores.Locked(ctx, store, writtenOffDir, func() error {
				return writeOffKind.Put(store, writtenOffDir+"/"+folderName(listed[i]), time.Now().UTC())
			})
		}
	}
	return Summary{}, fault.ConversationNotFound.New("no damaged conversation is in this folder")
}

func folderName(listed conversation.Listed) string { return path.Base(listed.Folder()) }

func damaged(listed conversation.Listed) bool {
	c, err := listed.Open()
	if c != nil {
		var state *conversation.State
		if state, err = readPending(scope.Group{Conversation: c}); err == nil {
			return state.Scope.State == conversation.Lost || fault.Is(state.Verify(), fault.StorageCorrupt)
		}
	}
	return fault.Is(err, fault.StorageCorrupt)
}

// readPending reads a conversation that is known to have existed, so that
// finding nothing is damage and not the end of its work.
func readPending(g scope.Group) (*conversation.State, error) {
	state, err := g.Existing()
	if fault.Is(err, fault.ConversationNotFound) {
		err = stores.Corrupt("conversations/"+text.Hash(g.ID), "missing, though it had open work")
	}
	return state, err
}

func (h Home) withoutWrittenOff(listed []conversation.Listed) ([]conversation.Listed, error) {
	names, err := h.Connections.Store.List(writtenOffDir)
	return slices.DeleteFunc(listed, func(l conversation.Listed) bool {
		_, noted := slices.BinarySearch(names, folderName(l))
		return noted && damaged(l)
	}), err
}

func (h Home) countWrittenOff() int {
	all, _ := conversation.All(h.Connections.Store)
	rest, _ := h.withoutWrittenOff(slices.Clone(all))
	return len(all) - len(rest)
}
