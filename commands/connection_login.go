package commands

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
)

func loginFlags() []cli.Flag {
	return []cli.Flag{
		boolFlag("no-browser", "only print the URL, and read the address that the browser ends on from stdin"),
		stringFlag("device", "the `LABEL` of this machine on the consent page; the default has its host name"),
		boolFlag("allow-file-credential-store", "keep tokens in a private file instead of the OS keyring"),
	}
}

func connectionAddCommand() *command {
	return &command{
		name: "add", summary: "Register a connection and log in", args: "[NAME]",
		about: "Opens $BROWSER or the default browser for consent. Repeated for a live login, it only prints that login.",
		flags: append([]cli.Flag{
			stringFlag("hub", "the Hub's `URL` (BAILINGHUB_HUB_URL)"),
			stringFlag("app", "the client app's `ID` (BAILINGHUB_CLIENT_APP_ID)"),
			stringFlag("workspace", "the workspace's `ID` (BAILINGHUB_WORKSPACE)"),
			boolFlag("allow-insecure-http", "allow plain HTTP to a Hub on another machine"),
		}, loginFlags()...),
		example: "bailinghub connection add shop --hub https://hub.example.com --app shop --workspace orders",
		run:     withConnections(addConnection),
	}
}

func connectionLoginCommand() *command {
	return &command{
		name: "login", summary: "Log in again, with a new Session and a new key", args: "[NAME]",
		about: "The new login takes over the names of the same person's earlier one, which is revoked, or stays as NAME-old\n" +
			"while it has open work. Another person's login is left alone, and the new one gets a free name such as NAME-2.",
		flags: loginFlags(), example: "bailinghub connection login shop --no-browser", run: withConnections(loginAgain),
	}
}

func addConnection(s *step, manager *connection.Manager) (result, error) {
	name := text.Trim(s.connectionName())
	if name == "" {
		return result{}, s.usage("missing NAME")
	}
	registry, err := manager.Registry(s.ctx)
	if err != nil {
		return result{}, err
	}
	known, _ := registry.ByName(name)
	request := connection.LoginRequest{
		Name:      name,
		HubURL:    cmp.Or(s.setting("hub", "HUB_URL"), known.HubURL),
		App:       cmp.Or(text.Trim(s.setting("app", "CLIENT_APP_ID")), known.App),
		Workspace: cmp.Or(text.Trim(s.setting("workspace", "WORKSPACE")), known.Workspace),
	}
	switch {
	case request.HubURL == "":
		return result{}, s.usage("missing --hub or BAILINGHUB_HUB_URL")
	case request.App == "":
		return result{}, s.usage("missing --app")
	case request.Workspace == "":
		return result{}, s.usage("missing --workspace")
	}
	insecure, err := s.optIn("allow-insecure-http", "ALLOW_INSECURE_HTTP")
	if err != nil {
		return result{}, err
	}
	// A connection that has this URL already had the opt-in.
	if request.HubURL, err = hub.NormalizeURL(request.HubURL, insecure || request.HubURL == known.HubURL); err != nil {
		return result{}, err
	}
	return s.logIn(manager, request, manager.Add)
}

func loginAgain(s *step, manager *connection.Manager) (result, error) {
	c, err := manager.Resolve(s.ctx, s.connectionName())
	if err != nil {
		return result{}, err
	}
	registry, err := manager.Registry(s.ctx)
	if err != nil {
		return result{}, err
	}
	c = registry.Successor(c)
	if slices.Contains(c.OtherNames, s.connectionName()) {
		c.Name = s.connectionName()
	}
	return s.logIn(manager, connection.LoginRequest{Name: c.Name, HubURL: c.HubURL, App: c.App, Workspace: c.Workspace}, manager.Login)
}

type loginMethod func(context.Context, connection.LoginRequest, connection.Drain) (connection.LoginResult, error)

func (s *step) logIn(manager *connection.Manager, request connection.LoginRequest, method loginMethod) (_ result, err error) {
	if request.AllowFile, err = s.optIn("allow-file-credential-store", "ALLOW_FILE_CREDENTIAL_STORE"); err != nil {
		return result{}, err
	}
	manager.EndsSoon = nil // the person is already doing what the warning asks
	request.Device, request.Ask = s.deviceLabel(), s.askForConsent
	request.Queued = func() { s.notice("Waiting for another login to %s to finish.", request.Name) }
	login, err := method(s.ctx, request, drain(manager))
	if err != nil {
		return result{}, err
	}
	// A new home gets its format now. If that fails, the next command sees to it.
	_ = conversation.Upgrade(s.ctx, manager.Store, manager)
	c := login.Connection
	if !login.Existing && c.Name != request.Name {
		s.notice("%s is another person's login, so the new one is called %s.", request.Name, c.Name)
	}
	if login.OtherPerson {
		s.notice("%s now acts as someone else than before. So will every script that uses this name.", c.Name)
	}
	if c.CleanupRequired {
		s.notice("%s was replaced and takes no new turns. Finish with `bailinghub connection remove %s`.", c.Name, c.Key)
	}
	for _, old := range login.Leftover {
		s.notice("The earlier login stays as %s: %v. Do not log in again; finish with `bailinghub connection remove %s`.",
			old.Connection.Name, fault.From(old.Cause), old.Connection.Key)
	}
	view := viewLogin(s.ctx, manager, login)
	return result{document: view, text: view.show}, nil
}

func (s *step) deviceLabel() string {
	if s.flags.IsSet("device") {
		return s.flags.String("device")
	}
	if host, _ := os.Hostname(); text.IsLine(host, 100) {
		return "bailinghub on " + host
	}
	return "bailinghub"
}
