package operator

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"bailinghub/core/connection"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
	"bailinghub/core/words"
)

// checkLogins asks about all logins in one round, and about each Hub once.
func (h Home) checkLogins(ctx context.Context, exam Examination, connections []connection.Connection) []Check {
	found := make([][]Check, len(connections))
	var round errgroup.Group
	round.SetLimit(64)
	for i, c := range connections {
		sameHub := func(other connection.Connection) bool { return other.HubURL == c.HubURL && other.LoggedIn() }
		firstOnHub := slices.IndexFunc(connections, sameHub) == i
		round.Go(func() error {
			found[i] = h.checkLogin(ctx, exam, fmt.Sprintf("connection %d", i+1), c, firstOnHub)
			return nil
		})
	}
	_ = round.Wait()
	return slices.Concat(found...)
}

func (h Home) checkLogin(ctx context.Context, exam Examination, name string, c connection.Connection, alsoHub bool) (checks []Check) {
	if !c.LoggedIn() {
		return []Check{{Name: name, Status: "warning", Summary: "logged out", Fix: fault.Advise(fault.LogIn)}}
	}
	if alsoHub {
		checks = h.checkHub(ctx, name, c.HubURL)
		if checks[0].err != nil {
			return checks
		}
	}
	if err := h.Connections.Check(ctx, c.Binding); err != nil {
		check := exam.storageFailure(name, err)
		if fault.Is(err, fault.StorageCorrupt, fault.StorageNewer) {
			// The detail would name the connection.
			check.Summary = "its tokens cannot be read: " + fault.From(err).Message
		} else if scope.IsRejection(err) {
			check.Fix = fault.Advise(fault.RenewUnlessSwitchedOff)
		}
		return append(checks, check)
	}
	login := finding(name, fmt.Sprintf("valid for %d more days, in the %s store", int(time.Until(c.ExpiresAt).Hours()/24), c.Backend), nil)
	if item, needed := loginItem(c); needed {
		login.Status, login.Summary, login.Fix = "warning", item.Summary, fault.Advise(fault.SeeOpenItems)
	}
	checks = append(checks, login, checkTools(ctx, name+" tools", h.Connections.Client(c.Binding)))
	if alsoHub {
		checks = append(checks, checkFeatures(ctx, name+" features", h.Connections.Client(c.Binding)))
	}
	return checks
}

func (h Home) checkHub(ctx context.Context, name, url string) []Check {
	response, err := h.Connections.Transport.Exchange(ctx, hub.Request{Method: http.MethodGet, URL: url + "/health"})
	if err == nil && response.Status >= http.StatusInternalServerError {
		err = fault.HubUnavailable.New("the Hub or a proxy answered HTTP %d", response.Status).Next("Tell the Hub's administrator.")
	}
	reach := finding(name+" hub", "reachable, with a trusted certificate", err)
	if fault.Is(err, fault.HubUnreachable) {
		reach.Fix = fault.Advise("Check the network, HTTPS_PROXY and that the Hub is running; BAILINGHUB_DEBUG=1 shows each request.")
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
		clock.Status, clock.Summary, clock.Fix = "warning", fmt.Sprintf("differs from the Hub's by %s", skew.Round(time.Minute)), fault.Advise("Turn on time synchronisation.")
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

func checkTools(ctx context.Context, name string, client *hub.Client) Check {
	catalog, err := client.Catalog(ctx)
	if hub.RefusedWith(err, "agent_direct_disabled") {
		return Check{Name: name, Status: "warning", Summary: "they are switched off for this workspace", Fix: fault.Advise("Ask the Hub's administrator, unless it only offers knowledge.")}
	}
	check := finding(name, words.Count(len(catalog.Tools), "tool"), err)
	if twice := hub.DuplicateNames(catalog.Tools); twice != nil {
		check.Status, check.Fix = "warning", fault.Advise("The business system's OpenAPI document must use each operationId once.")
		check.Summary += ", with " + words.Count(len(twice), "name") + " declared twice and withheld"
	}
	return check
}
