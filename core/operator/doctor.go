package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// Check is one finding. It holds no URL, name, id or path outside the home, so
// a report can be pasted anywhere.
type Check struct {
	Name string `json:"check"`
	// Status is ok, warning or failed.
	Status  string       `json:"status"`
	Summary string       `json:"summary"`
	Fix     fault.Advice `json:"fix,omitzero"`

	err error
}

// Examination is what the doctor needs to know of the machine.
type Examination struct {
	// Dir is the home directory, which findings never spell out.
	Dir string
	// FileCredentials says that the next login would not need the keyring.
	FileCredentials bool
	// MakePrivate first puts right the modes of the home's own files.
	MakePrivate bool
}

// Beyond maxClockSkew, the expiry times that we show would mislead.
const maxClockSkew = 2 * time.Minute

// Doctor checks everything that it can, and by itself repairs only indexes and unfinished upgrades.
func (h Home) Doctor(ctx context.Context, exam Examination) ([]Check, error) {
	repairs := h.makePrivate(exam)
	checks := h.checkHome(ctx, exam)
	if fault.Is(checks[0].err, fault.StoreUnavailable, fault.StoreKey, fault.StoreMoved) {
		return checks, verdict(checks)
	}
	checks = slices.Concat(repairs, checks, h.checkLedger(ctx, exam), h.checkConversations(ctx, exam))
	registry, err := h.Connections.Registry(ctx)
	if err != nil {
		checks = append(checks, exam.storageFailure("connections", err))
	}
	if exam.needsKeyring(registry.Connections) {
		checks = append(checks, finding("keyring", "it answers", h.Connections.CheckKeyring(ctx)))
	}
	if err == nil && len(registry.Connections) == 0 {
		checks = append(checks, Check{Name: "connections", Status: "warning", Summary: "there are none", Fix: fault.Advise(fault.AddFirstConnection)})
	}
	checks = once(append(checks, h.checkLogins(ctx, exam, registry.Connections)...))
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return checks, verdict(checks)
}

func verdict(checks []Check) error {
	var failures []error
	for _, check := range checks {
		if check.err != nil {
			failure := fault.From(check.err)
			failures = append(failures, failure.Code.New("%s: %s", check.Name, check.Summary).Next(check.Fix.Format, check.Fix.Args...))
		}
	}
	return fault.Worst(failures...)
}

// needsKeyring reports whether a login is kept there, or the first one will be.
func (e Examination) needsKeyring(connections []connection.Connection) bool {
	if len(connections) == 0 {
		return !e.FileCredentials
	}
	return slices.ContainsFunc(connections, func(c connection.Connection) bool { return c.Backend == connection.InKeyring && c.LoggedIn() })
}

// maxAlike is how many failures of one check are listed.
const maxAlike = 10

// once lists each damaged or unsafe file once, however many checks met it.
func once(checks []Check) []Check {
	seen := map[string]bool{}
	return shortened(slices.DeleteFunc(checks, func(check Check) bool {
		repeated := seen[check.Summary]
		seen[check.Summary] = fault.ClassOf(check.err) == fault.Storage
		return repeated
	}))
}

// shortened keeps maxAlike failures under each name, and counts the others.
func shortened(checks []Check) (kept []Check) {
	alike, shown := map[string]int{}, map[string]int{}
	for _, check := range checks {
		if check.err != nil {
			alike[check.Name]++
		}
	}
	for _, check := range checks {
		if check.err != nil {
			shown[check.Name]++
			if shown[check.Name] > maxAlike {
				continue
			}
			if more := alike[check.Name] - maxAlike; shown[check.Name] == maxAlike && more > 0 {
				check.Summary += fmt.Sprintf(" (and %d more files)", more)
			}
		}
		kept = append(kept, check)
	}
	return kept
}

func finding(name, healthy string, err error) Check {
	if failure := fault.From(err); failure != nil {
		return Check{Name: name, Status: "failed", Summary: failure.Message, Fix: fault.Advise(fault.ToOperator, failure.NextAction), err: err}
	}
	return Check{Name: name, Status: "ok", Summary: healthy}
}

// checkLedger says nothing if all is well.
func (h Home) checkLedger(ctx context.Context, exam Examination) (checks []Check) {
	if !h.Connections.HasRegistry(ctx) {
		return nil
	}
	store := h.Connections.Store
	err := conversation.Upgrade(ctx, store, h.Connections)
	var repaired bool
	var unreadable []error
	if err == nil {
		repaired, unreadable, err = ledger.Ledger{Store: store}.Reindex(ctx)
	}
	if err == nil {
		// A conversation may have been restored from a backup of an earlier release.
		err = conversation.UpgradeAll(ctx, store, h.Connections, conversation.Always)
	}
	for _, failure := range append(unreadable, err) { // a repeated failure is listed once
		if failure != nil {
			check := exam.storageFailure("ledger", failure)
			if fault.Is(failure, fault.StorageCorrupt) {
				check.Fix = fault.Advise(fault.RestoreOrSettle)
			}
			checks = append(checks, check)
		}
	}
	if repaired {
		checks = append(checks, Check{
			Name: "ledger", Status: "warning", Summary: "its index was incomplete, and is now rebuilt",
			Fix: fault.Advise("If files were deleted from the home, check the Hub's audit before you repeat old ids."),
		})
	}
	return checks
}

func (h Home) checkConversations(ctx context.Context, exam Examination) (checks []Check) {
	type repair struct{ Reindexed, Abandoned bool }
	rows, err := Sweep(ctx, h, Everything, func(g scope.Group) (r repair, err error) {
		err = g.Update(ctx, func(tx *conversation.Tx) (err error) {
			if r.Reindexed, err = tx.Reindex(); err != nil {
				return err
			}
			err = tx.Verify()
			if tx.Head.Abandoned && fault.Is(err, fault.StorageCorrupt) {
				_, err = tx.OpenCalls()
				r.Abandoned = true
			}
			return err
		})
		return r, err
	})
	if rows == nil && err != nil {
		return []Check{exam.storageFailure("conversations", err)}
	}
	// A folder that vanished is known only to the index.
	vanished, _ := Sweep(ctx, h, OnlyPending, func(g scope.Group) (repair, error) {
		_, err := g.ReadListed(ctx)
		return repair{}, err
	})
	for _, row := range vanished {
		if row.Err != nil {
			checks = append(checks, exam.storageFailure("conversations", row.Err))
		}
	}
	reindexed, writtenOff := 0, h.countWrittenOff(ctx)
	for _, row := range rows {
		if row.Result.Abandoned {
			writtenOff++
		}
		if row.Result.Reindexed {
			reindexed++
		}
		if row.Err != nil {
			checks = append(checks, exam.storageFailure("conversations", row.Err))
		}
	}
	if writtenOff > 0 {
		checks = append(checks, finding("conversations", fmt.Sprintf("%d damaged and written off", writtenOff), nil))
	}
	if reindexed > 0 {
		checks = append(checks, Check{Name: "conversations", Status: "warning", Summary: fmt.Sprintf("%d missing from the pending index, and now put back", reindexed), Fix: fault.Advise(fault.ReviewOpenItems)})
	}
	if checks == nil {
		checks = append(checks, finding("conversations", fmt.Sprintf("%d, all readable", len(rows)), nil))
	}
	return checks
}
