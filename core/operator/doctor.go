package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
	"bailinghub/stores"
)

// Check is one finding. It holds no URL, name, id or path outside the home, so
// a report can be pasted anywhere.
type Check struct {
	Name string `json:"check"`
	// Status is ok, warning or failed.
	Status  string `json:"status"`
	Summary string `json:"summary"`
	Fix     string `json:"fix,omitempty"`

	err error
}

// Examination is what the doctor needs to know of the machine.
type Examination struct {
	// Dir is the home directory, which findings never spell out.
	Dir string
	// FileCredentials says that the next login would not need the keyring.
	FileCredentials bool
}

// maxClockSkew is enough to make expiry times that we show misleading.
const maxClockSkew = 2 * time.Minute

// Doctor checks everything that it can, and repairs only the pending index.
func (h Home) Doctor(ctx context.Context, exam Examination) ([]Check, error) {
	checks := slices.Concat(h.checkHome(exam), h.checkConversations(ctx, exam))
	registry, err := h.Connections.Registry()
	if err != nil {
		checks = append(checks, exam.storageFailure("connections", err))
	}
	if !exam.FileCredentials && len(registry.Connections) == 0 || slices.ContainsFunc(registry.Connections, func(c connection.Connection) bool { return c.Backend == connection.InKeyring && c.LoggedIn() }) {
		checks = append(checks, finding("keyring", "it answers", h.Connections.CheckKeyring(ctx)))
	}
	if err == nil && len(registry.Connections) == 0 {
		checks = append(checks, Check{Name: "connections", Status: "warning", Summary: "there are none", Fix: "Run `bailinghub connection add`."})
	}
	found := make([][]Check, len(registry.Connections))
	round := []func(){func() {}}
	for i, c := range registry.Connections {
		firstOnHub := slices.IndexFunc(registry.Connections, func(other connection.Connection) bool { return other.HubURL == c.HubURL && other.LoggedIn() }) == i
		round = append(round, func() { found[i] = h.checkLogin(ctx, exam, fmt.Sprintf("connection %d", i+1), c, firstOnHub) })
	}
	scope.Together(round...)
	checks = append(checks, slices.Concat(found...)...)

	var failures []error
	for _, check := range checks {
		if check.err != nil {
			failure := fault.From(check.err)
			failures = append(failures, failure.Code.New("%s: %s", check.Name, check.Summary).Next("%s", check.Fix))
		}
	}
	return checks, fault.Worst(failures...)
}

func finding(name, healthy string, err error) Check {
	if failure := fault.From(err); failure != nil {
		return Check{name, "failed", failure.Message, strings.TrimPrefix(failure.NextAction, "Stop. "), err}
	}
	return Check{Name: name, Status: "ok", Summary: healthy}
}

func (e Examination) storageFailure(name string, err error) Check {
	check := finding(name, "", err)
	failure := fault.From(err)
	if failure.Code.Class != fault.Storage {
		return check
	}
	if check.Summary = failure.Detail; e.Dir != "" {
		check.Summary = strings.ReplaceAll(check.Summary, e.Dir, "<home>")
	}
	switch failure.Code {
	case fault.StorageUnsafe:
		check.Fix = "Make it a real file of this user with mode 0600, or a directory with 0700. For modes: chmod -R u=rwX,go= on the home."
	case fault.StorageCorrupt:
		check.Fix = "Restore the file from a backup. For a conversation without one, check its writes in the Hub's audit, then run `bailinghub conversation abandon --force`; its text stays in its outbox folder."
	case fault.StorageError:
		check.Fix = "Free some space, and check that the home is writable."
	}
	return check
}

func (h Home) checkHome(exam Examination) (checks []Check) {
	store := h.Connections.Store
	if files, ok := store.(*stores.Files); ok {
		unsafe := files.Audit()
		for _, err := range unsafe[:min(len(unsafe), 10)] {
			checks = append(checks, exam.storageFailure("home", err))
		}
	}
	if checks != nil {
		return checks
	}
	err := stores.Locked(context.Background(), store, "probe", func() error {
		return errors.Join(store.Write("probe", []byte("{}")), store.Remove("probe"))
	})
	if err != nil {
		return []Check{exam.storageFailure("home", err)}
	}
	return []Check{finding("home", "private and writable", nil)}
}

func (h Home) checkConversations(ctx context.Context, exam Examination) (checks []Check) {
	type repair struct{ Reindexed bool }
	rows, err := Sweep(ctx, h, Everything, func(g scope.Group) (r repair, err error) {
		err = g.Update(ctx, func(tx *conversation.Tx) (err error) {
			if r.Reindexed, err = tx.Reindex(); err != nil {
				return err
			}
			return tx.Verify()
		})
		return r, err
	})
	if rows == nil && err != nil {
		return []Check{exam.storageFailure("conversations", err)}
	}
	reindexed := 0
	for _, row := range rows {
		if row.Result.Reindexed {
			reindexed++
		}
		if row.Err != nil {
			checks = append(checks, exam.storageFailure("conversations", row.Err))
		}
	}
	if reindexed > 0 {
		checks = append(checks, Check{Name: "conversations", Status: "warning", Summary: fmt.Sprintf("%d were missing from the pending index, and were put back", reindexed), Fix: "Run `bailinghub status`."})
	}
	if checks == nil {
		checks = append(checks, finding("conversations", fmt.Sprintf("%d, all readable", len(rows)), nil))
	}
	return checks
}

func (h Home) checkLogin(ctx context.Context, exam Examination, name string, c connection.Connection, alsoHub bool) (checks []Check) {
	if !c.LoggedIn() {
		return []Check{{Name: name, Status: "warning", Summary: "logged out", Fix: "Run `bailinghub connection login`."}}
	}
	if alsoHub {
		if checks = h.checkHub(ctx, name, c.HubURL); checks[0].err != nil {
			return checks
		}
	}
	if _, err := h.Connections.Prove(ctx, c.Binding); err != nil {
		return append(checks, exam.storageFailure(name, err))
	}
	login := finding(name, fmt.Sprintf("valid for %d more days, in the %s store", int(time.Until(c.ExpiresAt).Hours()/24), c.Backend), nil)
	if item, needed := loginItem(c); needed {
		login.Status, login.Summary, login.Fix = "warning", item.Summary, "See `bailinghub status`."
	}
	if checks = append(checks, login); alsoHub {
		checks = append(checks, checkFeatures(ctx, name+" features", h.Connections.Client(c.Binding)))
	}
	return checks
}

func (h Home) checkHub(ctx context.Context, name, url string) []Check {
	response, err := h.Connections.Transport.Exchange(ctx, hub.Request{Method: http.MethodGet, URL: url + "/health"})
	reach := finding(name+" hub", "reachable, with a trusted certificate", err)
	if fault.Is(err, fault.HubUnreachable) {
		reach.Fix = "Check the network, HTTPS_PROXY and that the Hub is running; BAILINGHUB_DEBUG=1 shows each request."
	}
	if err == nil && strings.HasPrefix(url, "http:") {
		reach.Summary = "reachable, over plain HTTP"
	}
	hubTime, dateErr := http.ParseTime(response.Header.Get("Date"))
	if dateErr != nil {
		return []Check{reach}
	}
	clock := finding(name+" clock", "agrees with the Hub's", nil)
	if skew := time.Since(hubTime).Abs(); skew > maxClockSkew {
		clock.Status, clock.Summary, clock.Fix = "warning", fmt.Sprintf("differs from the Hub's by %s", skew.Round(time.Minute)), "Turn on time synchronisation."
	}
	return []Check{reach, clock}
}

func checkFeatures(ctx context.Context, name string, client *hub.Client) Check {
	receipts, receiptsErr := client.HasReceipts(ctx)
	cross, crossErr := client.HasCrossSystemArchive(ctx)
	tasks, tasksErr := client.TaskControl(ctx)
	knowledge, knowledgeErr := client.KnowledgeSupport(ctx)
	answer := map[bool]string{true: "yes", false: "no"}
	summary := fmt.Sprintf("receipts %s, cross-system %s, tasks %s, knowledge %s", answer[receipts], answer[cross], answer[tasks.Supported], answer[knowledge.Enabled])
	return finding(name, summary, fault.Worst(receiptsErr, crossErr, tasksErr, knowledgeErr))
}
