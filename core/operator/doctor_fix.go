package operator

import (
	"errors"
	"slices"
	"strings"

	"bailinghub/core/fault"
	"bailinghub/core/words"
	"bailinghub/stores"
)

// ownEntries names all that bailinghub keeps at the top of a home.
func ownEntries() []string {
	return []string{
		"arrival", "begun-logins", "connection-pages", "connections", "continued", "conversations", "credentials", "damaged", "format", "gaps",
		"jobs", "ledger", "locks", "logins", "moved", "no-http2", "open-writes", "pending", "probe", "unreported", "written-off",
		// 0.1.0 left locks here.
		"writes",
	}
}

// makePrivate says nothing if there was nothing to change.
func (h Home) makePrivate(exam Examination) (checks []Check) {
	files, ok := h.Connections.Store.(*stores.Files)
	if !ok || !exam.MakePrivate {
		return nil
	}
	changed, err := files.MakePrivate("connections", ownEntries())
	if changed != nil {
		check := Check{Name: "modes", Status: "warning", Summary: "made " + words.Count(len(changed), "path") + " private"}
		if slices.ContainsFunc(changed, func(path string) bool { return strings.HasPrefix(path, "credentials/") }) {
			check.Fix = fault.Advise(fault.RenewIfExposed)
		}
		checks = append(checks, check)
	}
	switch {
	case errors.Is(err, stores.ErrNoStore):
		checks = append(checks, Check{
			Name: "modes", Status: "warning", Summary: "none was changed, since the directory has no readable list of connections",
			Fix: fault.Advise("Check that BAILINGHUB_HOME names the home."),
		})
	case err != nil:
		checks = append(checks, exam.storageFailure("modes", err))
	}
	return checks
}
