package conversation

import (
	"context"

	"bailinghub/stores"
)

// NotUpgraded has a failure for each damaged conversation of an earlier release whose
// calls are not all in the ledger, unless a person has written it off.
func NotUpgraded(ctx context.Context, store stores.Backend) (failures []error) {
	current, _, err := formatKind.Load(ctx, store, formatKey)
	if err != nil {
		return []error{err}
	}
	for _, folder := range current.Unreadable {
		if listed := (Listed{store, folder}); !listed.WrittenOff(ctx) {
			failures = append(failures, stores.Corrupt(listed.Folder(), "its calls could not be upgraded"))
		}
	}
	return failures
}
