package operator

import (
	"context"
	"sync"
	"time"

	"bailinghub/core/connection"
	"bailinghub/core/fault"
	"bailinghub/core/scope"
)

const (
	// loginWarning leaves time for a weekend and a holiday.
	loginWarning = 5 * 24 * time.Hour
	// liveWait is how long a Hub may take before a live check calls it unreachable.
	liveWait = 10 * time.Second
)

// Login is a connection that has a Session.
type Login struct {
	Connection string    `json:"connection"`
	Person     string    `json:"person"`
	Workspace  string    `json:"workspace"`
	ExpiresAt  time.Time `json:"expires_at"`
	// Live is set by a live check, and says whether the Hub accepted the login.
	Live *bool `json:"live,omitzero"`
}

// logins describes each login, and lists those that need a person.
func (h Home) logins(ctx context.Context, live bool) (logins []Login, items []Item, err error) {
	registry, err := h.Connections.Registry(ctx)
	var answers map[string]error
	if err == nil && live {
		answers = h.askAboutLogins(ctx, registry.Connections)
		// Asking stores a rejection, or clears one.
		registry, err = h.Connections.Registry(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, c := range registry.Connections {
		login := Login{Connection: c.Name, Person: h.Connections.CachedSubject(ctx, c.Binding).Name, Workspace: c.Workspace, ExpiresAt: c.ExpiresAt}
		failure, asked := answers[c.Key]
		if asked {
			login.Live = new(failure == nil)
		}
		if c.LoggedIn() {
			logins = append(logins, login)
		}
		for _, item := range loginItems(c, failure) {
			item.Connection, item.Person = c.Name, login.Person
			items = append(items, item)
		}
	}
	return logins, items, nil
}

// askAboutLogins asks about all side by side, and returns each failure by key. It
// ends well before ctx does, so that a silent Hub is a finding and not a timeout.
func (h Home) askAboutLogins(ctx context.Context, connections []connection.Connection) map[string]error {
	wait := liveWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	answers := map[string]error{}
	var mu sync.Mutex
	var round sync.WaitGroup
	for _, c := range connections {
		if !c.LoggedIn() {
			continue
		}
		round.Go(func() {
			err := h.Connections.Check(ctx, c.Binding)
			if fault.Is(err, fault.TimedOut) {
				err = fault.HubUnreachable.New("the Hub did not answer in time")
			}
			mu.Lock()
			defer mu.Unlock()
			answers[c.Key] = err
		})
	}
	round.Wait()
	return answers
}

// loginItems adds what a live check met to what is known offline.
func loginItems(c connection.Connection, failure error) (items []Item) {
	item, needed := loginItem(c)
	switch {
	case failure == nil:
	case !scope.IsRejection(failure):
		items = append(items, Item{Kind: "unreachable", Summary: "the login could not be checked: " + fault.From(failure).Message, Command: remedy(fault.CheckStore)})
	case !c.CleanupRequired && !c.Retiring:
		item.Severity, item.Summary, needed = Critical, "the Hub rejects it: "+fault.From(failure).Message, true
	}
	if needed {
		items = append(items, item)
	}
	return items
}

func loginItem(c connection.Connection) (Item, bool) {
	item := Item{Kind: "login", Command: remedy(fault.RenewLogin, c.Name)}
	switch left := time.Until(c.ExpiresAt); {
	case c.CleanupRequired:
		item.Summary, item.Command = "replaced by a newer login, and not yet revoked", remedy(fault.RemoveLogin, c.Key)
	case c.Retiring:
		item.Summary, item.Command = "its logout or removal did not finish", remedy(fault.LogOut, c.Name)
	case !c.LoggedIn():
	case c.Rejected != "":
		item.Severity, item.Summary = Critical, "the Hub refused to refresh it ("+c.Rejected+")"
	case left <= 0:
		item.Severity, item.Summary = Critical, "the login has ended"
	case left < loginWarning:
		item.Summary = "the login ends on " + c.ExpiresAt.UTC().Format("2 Jan 2006 at 15:04 UTC")
	}
	return item, item.Summary != ""
}
