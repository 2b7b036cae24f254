package conversation

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/stores"
)

const formatKey = "format"

// formatKind's version is the format of the store as a whole.
var formatKind = stores.Kind[format]{Schema: "bailinghub.format", Version: 2, Limit: 4 << 20, Upgrades: map[int]stores.Upgrade{1: stores.Unchanged}}

// format is stored once every conversation has been offered its upgrade.
type format struct {
	// Unreadable lists the folders of those that could not take it.
	Unreadable []string `json:"unreadable,omitempty"`
}

// Registry is what an upgrade needs of the connections.
type Registry interface {
	// HasRegistry is false only if there certainly is none.
	HasRegistry(ctx context.Context) bool
	UpgradeRegistry(context.Context) error
}

// Upgrade brings a store from an earlier release to today's format. It can be cut
// off anywhere, and run by several processes at once. When there is nothing to do
// it costs one read.
func Upgrade(ctx context.Context, store stores.Backend, registry Registry) error {
	current, revision, err := formatKind.Load(ctx, store, formatKey)
	switch {
	case errors.Is(err, stores.ErrCorrupt):
		// It is made again from the conversations.
	case err != nil:
		return err
	case revision > 0 && !slices.ContainsFunc(current.Unreadable, func(folder string) bool { return Listed{store, folder}.upgradable(ctx) }):
		return nil
	case revision == 0:
		// A store without a login has no calls, and must not be created by a look at it.
		if !registry.HasRegistry(ctx) {
			return nil
		}
	}
	return UpgradeAll(ctx, store, registry, revision)
}

// upgradable reports that MoveCalls would get further than it did.
func (l Listed) upgradable(ctx context.Context) bool {
	state, err := l.Read(ctx)
	if err != nil || state.Head.Format1 == nil {
		return err == nil && state.Scope.State != Lost
	}
	_, left, err := state.readFormat1Calls()
	return err == nil && (state.Head.Format1.Left == nil || len(left) < len(state.Head.Format1.Left))
}

// Always makes UpgradeAll look for itself, whatever others have done.
const Always = -1

// UpgradeAll visits every conversation, unless another process has done so since
// the format record was at revision seen.
func UpgradeAll(ctx context.Context, store stores.Backend, registry Registry, seen int64) error {
	ctx, unlock, err := store.Lock(ctx, stores.LockName("format", "upgrade"), stores.Forever)
	if err != nil {
		return err
	}
	defer unlock()
	before, revision, _ := formatKind.Load(ctx, store, formatKey)
	if revision > 0 && seen != Always && revision != seen {
		return nil
	}
	// From here on an older binary sends nothing, since it cannot read the logins.
	// Nor can it if they are damaged, which is for `doctor` to report.
	if err := registry.UpgradeRegistry(ctx); err != nil && !errors.Is(err, stores.ErrCorrupt) {
		return err
	}
	folders, err := moveAllCalls(ctx, store)
	if err != nil {
		return err
	}
	if revision > 0 {
		// What was damaged after the upgrade has its calls in the ledger.
		folders = slices.DeleteFunc(folders, func(folder string) bool {
			state, _ := Listed{store, folder}.Read(ctx)
			return !slices.Contains(before.Unreadable, folder) && state.Head.Format1 == nil
		})
	}
	// Beside a damaged record the index may stay unbuilt, which refuses writes by itself.
	if _, _, err := (ledger.Ledger{Store: store}).Reindex(ctx); err != nil && !errors.Is(err, stores.ErrCorrupt) {
		return err
	}
	return formatKind.Replace(ctx, store, formatKey, format{folders})
}

func moveAllCalls(ctx context.Context, store stores.Backend) (unreadableFolders []string, err error) {
	all, err := All(ctx, store)
	if err != nil {
		return nil, err
	}
	// A conversation whose folder is gone is known only to the pending index.
	pending, _ := Pending(ctx, store)
	var mu sync.Mutex
	var workers errgroup.Group
	workers.SetLimit(16)
	for _, listed := range slices.Concat(all, pending) {
		workers.Go(func() error {
			err := listed.moveCalls(ctx)
			if !unreadable(err) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			unreadableFolders = append(unreadableFolders, listed.hash)
			return nil
		})
	}
	err = workers.Wait()
	return slices.Compact(slices.Sorted(slices.Values(unreadableFolders))), err
}

func (l Listed) moveCalls(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	state, err := l.Read(ctx)
	switch {
	case err != nil:
		return err
	case state.Scope.State == Lost && state.scopeRevision == 0:
		return stores.Corrupt(state.key("scope"), "missing")
	}
	if err := state.MoveCalls(ctx); err != nil || state.Head.Format1 == nil {
		return err
	}
	if state, err = l.Read(ctx); err != nil {
		return err
	}
	return state.leftBehind(anyCall)
}

// RequireAllUpgraded refuses a write by `call` or `mcp` while the ledger may lack
// calls that it would have to be compared with.
func RequireAllUpgraded(ctx context.Context, store stores.Backend, id ledger.ID, acting Member) error {
	current, _, err := formatKind.Load(ctx, store, formatKey)
	if err != nil || current.Unreadable == nil {
		return err
	}
	// Format 1 gave an id a further conversation for each attempt that never ran.
	ownFolders := map[string]bool{}
	for n := 1; n <= 1000 && id.Owner == ledger.ByCall; n++ {
		ownFolders[folderOf(NumberedID(ledger.ByCall, n, id.Name))] = true
	}
	for _, folder := range current.Unreadable {
		listed := Listed{store, folder}
		if ownFolders[folder] || id.Owner == ledger.ByMCP && listed.hasRequest(ctx, id.Name) {
			return fault.StorageCorrupt.New("this id has a record that cannot be read, so it may have run").
				Detailed("%s", listed.Folder()).Dispatched(fault.DispatchUnknown)
		}
		if listed.mayConcern(ctx, acting) && !listed.WrittenOff(ctx) {
			return fault.StorageCorrupt.New("a conversation from an earlier release cannot be read, so this write cannot be checked against its calls").
				Detailed("%s", listed.Folder())
		}
	}
	return nil
}

// mayConcern reports that, for all that can be read, the conversation may have an
// open write or an MCP request id of this person.
func (l Listed) mayConcern(ctx context.Context, acting Member) bool {
	state, err := inFolder(l.store, l.hash).Read(ctx)
	switch {
	case state.Scope.Business() && !slices.ContainsFunc(state.Scope.Members, acting.SamePerson):
		return false
	case err != nil || state.Head.Format1 == nil:
		return true
	}
	if state.Head.Format1.Left == nil {
		return true
	}
	return len(state.Head.Format1.Open) > 0 && (!state.Head.Abandoned || !l.Damaged(ctx))
}

// hasRequest reports that an MCP request id still has a file from format 1 here.
func (l Listed) hasRequest(ctx context.Context, requestID string) bool {
	c, _ := l.Open(ctx)
	if c == nil {
		return false
	}
	id := ledger.ID{Owner: ledger.ByMCP, Space: c.ID, Name: requestID}.Invocation()
	_, err := l.store.Peek(ctx, c.key("journal/"+format1CallPrefix+id), 0)
	return !errors.Is(err, stores.ErrAbsent)
}

// FreeRoom deletes every conversation's loaded tools, which are looked up again
// when they are needed. That lets an upgrade go ahead on a full disk.
func FreeRoom(ctx context.Context, store stores.Backend) {
	all, _ := All(ctx, store)
	for _, listed := range all {
		_ = store.Remove(ctx, listed.Folder()+"/tools")
	}
}
