package commands

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"bailinghub/core/connection"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

type connectionView struct {
	Name            string             `json:"name"`
	OtherNames      []string           `json:"other_names,omitempty"`
	Key             string             `json:"key"`
	State           string             `json:"state"`
	Current         bool               `json:"current"`
	HubURL          string             `json:"hub_url"`
	App             string             `json:"client_app_id"`
	Workspace       string             `json:"workspace"`
	Subject         connection.Subject `json:"subject"`
	SessionID       string             `json:"session_id,omitempty"`
	ExpiresAt       time.Time          `json:"expires_at,omitzero"`
	CredentialStore string             `json:"credential_store"`
	CleanupRequired bool               `json:"cleanup_required"`
}

func viewConnection(ctx context.Context, manager *connection.Manager, c connection.Connection) connectionView {
	// It was read a moment ago, and a finished step must not fail over a marker.
	registry, _ := manager.Registry(ctx)
	return connectionView{
		Name: c.Name, OtherNames: c.OtherNames, Key: c.Key, State: c.State(), Current: registry.Current == c.Key,
		HubURL: c.HubURL, App: c.App, Workspace: c.Workspace, Subject: manager.CachedSubject(ctx, c.Binding),
		SessionID: c.SessionID, ExpiresAt: c.ExpiresAt, CredentialStore: c.Backend, CleanupRequired: c.CleanupRequired,
	}
}

func (v connectionView) details() [][]string {
	rows := [][]string{
		{"  Account", cmp.Or(v.Subject.Name, "-")},
		{"  Workspace", v.App + "/" + v.Workspace + " on " + v.HubURL},
		{"  Key", v.Key},
		{"  Ends", relative(v.ExpiresAt)},
		{"  Tokens", v.CredentialStore},
	}
	if len(v.OtherNames) > 0 {
		rows = append(rows, []string{"  Also called", strings.Join(v.OtherNames, ", ")})
	}
	return rows
}

func allNames(name string, others []string) string {
	return strings.Join(append([]string{name}, others...), ", ")
}

func showConnections(out *screen, views []connectionView) {
	if len(views) == 0 {
		out.line("No connections yet. Add one with `bailinghub connection add NAME --hub URL --app ID --workspace ID`.")
		return
	}
	var rows [][]string
	for _, v := range views {
		mark := "  "
		if v.Current {
			mark = "* "
		}
		rows = append(rows, []string{mark + allNames(v.Name, v.OtherNames), cmp.Or(v.Subject.Name, "-"), inWords(v.State), v.Key})
	}
	out.table([]string{"  NAME", "ACCOUNT", "STATE", "KEY"}, rows)
	out.line("\n`bailinghub connection status NAME` shows the Hub, workspace and end date.")
	for _, v := range views {
		switch v.State {
		case connection.StateCleanupRequired:
			out.line("\n%s was replaced. Finish with `bailinghub connection remove %s`.", v.Name, v.Key)
		case connection.StateRetiring:
			out.line("\n%s is being logged out or removed. If that command was killed, repeat it.", v.Name)
		}
	}
}

type connectionStatusView struct {
	connectionView
	// Valid means that the Hub accepted the login just now.
	Valid      bool   `json:"valid"`
	OnBehalfOf string `json:"on_behalf_of,omitempty"`
	Device     string `json:"device_label,omitempty"`
}

func (v connectionStatusView) show(out *screen) {
	rows := v.details()
	switch {
	case v.Valid:
		out.line("%s: %s, confirmed by the Hub", v.Name, inWords(v.State))
		rows = append(rows, []string{"  Acts for", v.OnBehalfOf}, []string{"  Device", v.Device})
	case v.State == connection.StateLoggedIn:
		out.line("%s: could not be confirmed", v.Name)
	default:
		out.line("%s: %s", v.Name, inWords(v.State))
	}
	out.table(nil, rows)
}

func showWorkspaces(out *screen, workspaces []hub.Workspace) {
	if len(workspaces) == 0 {
		out.line("This login may use no workspace now. Ask the Hub's administrator.")
		return
	}
	var rows [][]string
	for _, w := range workspaces {
		rows = append(rows, []string{w.Route, w.Name, w.Permission, strconv.Itoa(w.Tools), w.Description})
	}
	out.table([]string{"WORKSPACE", "NAME", "PERMISSION", "TOOLS", "DESCRIPTION"}, rows)
}

type loginView struct {
	connectionView
	NewLogin    bool           `json:"new_login"`
	OtherPerson bool           `json:"identity_changed"`
	Replaced    []retiredView  `json:"replaced"`
	Cleanup     []leftoverView `json:"cleanup_connections"`
}

type retiredView struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

type leftoverView struct {
	retiredView
	Open  []string        `json:"open"`
	Cause *fault.Document `json:"cause"`
}

func viewLogin(ctx context.Context, manager *connection.Manager, login connection.LoginResult) loginView {
	view := loginView{connectionView: viewConnection(ctx, manager, login.Connection), NewLogin: !login.Existing, OtherPerson: login.OtherPerson}
	for _, old := range login.Replaced {
		view.Replaced = append(view.Replaced, retiredView{old.Name, old.Key})
	}
	for _, old := range login.Leftover {
		view.Cleanup = append(view.Cleanup, leftoverView{retiredView{old.Connection.Name, old.Connection.Key}, old.Open, fault.ForOperator(old.Cause)})
	}
	return view
}

func (v loginView) show(out *screen) {
	switch {
	case !v.NewLogin:
		out.line("%s is already logged in.", v.Name)
	case len(v.Replaced) > 0:
		var names []string
		for _, old := range v.Replaced {
			names = append(names, old.Name)
		}
		out.line("Logged in to %s, replacing your earlier %s.", v.Name, strings.Join(names, " and "))
	default:
		out.line("Logged in to %s.", v.Name)
	}
	out.table(nil, v.details())
}

type retirementView struct {
	retiredView
	OtherNames []string `json:"other_names,omitempty"`
	Revoked    bool     `json:"revoked"`
	LoggedOut  bool     `json:"logged_out"`
	Removed    bool     `json:"removed"`
	Open       []string `json:"open"`
}

func retirementResult(done connection.Retirement, removal bool, err error) (result, error) {
	c := done.Connection
	if c.Key == "" {
		return result{}, err
	}
	view := retirementView{
		retiredView: retiredView{c.Name, c.Key}, OtherNames: c.OtherNames,
		Revoked: done.Revoked, LoggedOut: err == nil, Removed: removal && err == nil, Open: done.Open,
	}
	return result{document: view, text: view.show}, err
}

func (v retirementView) show(out *screen) {
	names := allNames(v.Name, v.OtherNames)
	switch {
	case v.Removed && v.Revoked:
		out.line("Revoked and removed %s.", names)
	case v.Removed:
		out.line("Removed %s.", names)
	case v.LoggedOut && v.Revoked:
		out.line("Logged out of %s. Its Session is revoked.", names)
	case v.LoggedOut:
		out.line("%s is already logged out.", names)
	}
	if len(v.Open) > 0 {
		out.line("Still open:\n  %s", strings.Join(v.Open, "\n  "))
	}
}
