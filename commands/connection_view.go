package commands

import (
	"cmp"
	"strconv"
	"strings"

	"bailinghub/core/client"
	"bailinghub/core/connection"
	"bailinghub/core/hub"
	"bailinghub/core/words"
)

func connectionDetails(v client.Connection) [][]string {
	rows := [][]string{
		{"  Account", cmp.Or(v.Subject.Name, "-")},
		{"  Workspace", v.App + "/" + v.Workspace + " on " + v.HubURL},
		{"  Key", v.Key},
		{"  Ends", words.Relative(v.ExpiresAt)},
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

func writeConnections(out *screen, views []client.Connection) {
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

func writeConnectionStatus(out *screen, v *client.ConnectionStatus) {
	rows := connectionDetails(v.Connection)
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

func writeWorkspaces(out *screen, workspaces []hub.Workspace) {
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

func writeLogin(out *screen, v *client.Login) {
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
	out.table(nil, connectionDetails(v.Connection))
}

func writeRetirement(out *screen, v *client.Retirement) {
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
		out.line("Still open:")
	}
	for _, open := range v.Open {
		out.line("  %s", advise(open))
	}
}
