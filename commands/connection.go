package commands

import (
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/operator"
	"bailinghub/stores/credentials"
)

func connectionCommand() *command {
	force := boolFlag("force", "revoke even if text, an approval or an unknown outcome is still open")
	return &command{
		name: "connection", summary: "Log in to a Hub, and manage logins",
		about: "A connection is one person's login to one workspace. Where NAME is optional, it defaults to\n" +
			"BAILINGHUB_CONNECTION_NAME, then to the current connection. A key works in place of a name.",
		example: "bailinghub connection add shop --hub https://hub.example.com --app shop --workspace orders",
		children: []*command{
			connectionAddCommand(), connectionLoginCommand(),
			{
				name: "list", summary: "List connections, without asking the Hub or the keyring",
				example: "bailinghub connection list", run: withConnections(listConnections),
			},
			{
				name: "status", summary: "Ask the Hub whether a login is valid", args: "[NAME]",
				flags:   []cli.Flag{durationFlag("min-valid", "exit 4 if the login ends within this `DURATION`")},
				example: "bailinghub connection status shop --min-valid 7d", run: withConnections(connectionStatus),
			},
			{
				name: "workspaces", summary: "List the workspaces that a login may use", args: "[NAME]",
				example: "bailinghub connection workspaces shop", run: withConnections(listWorkspaces),
			},
			{
				name: "use", summary: "Make a connection the current one", args: "NAME",
				about:   "The current connection is only the default NAME of these commands. It never gives a conversation a scope.",
				example: "bailinghub connection use shop", run: withConnections(useConnection),
			},
			{
				name: "logout", summary: "Revoke a login and delete its tokens, keeping the name", args: "[NAME]",
				about: retirementAbout, flags: []cli.Flag{force},
				example: "bailinghub connection logout shop", run: withConnections(logout),
			},
			{
				name: "remove", summary: "Revoke a login and delete the connection", args: "NAME", about: retirementAbout,
				flags:   []cli.Flag{force, boolFlag("forget", "delete without delivering or revoking, for a Hub that no longer exists")},
				example: "bailinghub connection remove shop", run: withConnections(removeConnection),
			},
		},
	}
}

const retirementAbout = "New turns stop, pending work is delivered, and only then is the Session revoked. If work is still\n" +
	"open or the revoke fails, the login is kept. Conversations that used it are blocked for good."

// connections makes a new connection pool, so a command calls it once.
func (s *step) connections() (*connection.Manager, error) {
	manager, err := s.connectionsAsStored()
	if err != nil || s.line.command().name == "doctor" {
		return manager, err
	}
	return manager, conversation.Upgrade(s.ctx, manager.Store, manager)
}

func (s *step) connectionsAsStored() (*connection.Manager, error) {
	store, err := s.store()
	if err != nil {
		return nil, err
	}
	keyring := s.Keyring
	if keyring == nil {
		keyring = &credentials.Keyring{}
	}
	manager := connection.NewManager(store, s.transport(), keyring)
	manager.EndsSoon = s.warnOfEndingLogins()
	return manager, nil
}

// warnOfEndingLogins names no connection in a command that serves a model,
// whose host may show it stderr too. There one warning stands for all.
func (s *step) warnOfEndingLogins() func(connection.Connection) {
	var unnamed sync.Once
	return func(c connection.Connection) {
		ends := relative(c.ExpiresAt)
		switch chosen := s.line.command(); {
		case chosen.forModel || chosen.name == "mcp":
			unnamed.Do(func() {
				s.notice("Warning: a login ends %s, and its open approvals with it. A person should run `bailinghub status`.", ends)
			})
		case c.CleanupRequired:
			s.notice("Warning: the replaced login %s ends %s. Finish its open work first; `bailinghub status` lists it.", c.Name, ends)
		default:
			s.notice("Warning: the login %s ends %s, and its open approvals with it. Renew it with `bailinghub connection login %s`.", c.Name, ends, c.Key)
		}
	}
}

func withConnections(run func(*step, *connection.Manager) (result, error)) func(*step) (result, error) {
	return func(s *step) (result, error) {
		// An unset shell variable must not select the current connection.
		if len(s.args) > 0 && s.args[0] == "" {
			return result{}, s.usage("NAME is empty")
		}
		manager, err := s.connections()
		if err != nil {
			return result{}, err
		}
		return run(s, manager)
	}
}

// drain is how a logout or removal delivers before it revokes.
func drain(connections *connection.Manager) connection.Drain {
	return operator.Home{Connections: connections}.Drain
}

// connectionName is "" for the current connection.
func (s *step) connectionName() string {
	if len(s.args) > 0 {
		return s.args[0]
	}
	return s.variable("CONNECTION_NAME")
}

func listConnections(s *step, manager *connection.Manager) (result, error) {
	registry, err := manager.Registry(s.ctx)
	if err != nil {
		return result{}, err
	}
	views := make([]connectionView, len(registry.Connections))
	for i, c := range registry.Connections {
		views[i] = viewConnection(s.ctx, manager, c)
	}
	return result{document: map[string]any{"connections": views}, text: func(out *screen) { showConnections(out, views) }}, nil
}

func connectionStatus(s *step, manager *connection.Manager) (result, error) {
	c, err := manager.Resolve(s.ctx, s.connectionName())
	if err != nil {
		return result{}, err
	}
	status, err := manager.Status(s.ctx, c)
	view := connectionStatusView{
		connectionView: viewConnection(s.ctx, manager, status.Connection), Valid: err == nil, OnBehalfOf: status.OnBehalfOf, Device: status.Device,
	}
	view.Subject = status.Subject
	if least := s.flags.Duration("min-valid"); err == nil && least > 0 && time.Until(status.ExpiresAt) < least {
		err = fault.LoginExpiring.New("the login ends %s", relative(status.ExpiresAt)).Detailed("%s", c.Name)
	}
	return result{document: view, text: view.show}, err
}

func listWorkspaces(s *step, manager *connection.Manager) (result, error) {
	c, err := manager.Resolve(s.ctx, s.connectionName())
	if err == nil {
		err = c.RequireLogin()
	}
	if err != nil {
		return result{}, err
	}
	workspaces, err := manager.Client(c.Binding).Workspaces(s.ctx)
	if err != nil {
		return result{}, err
	}
	return result{
		document: map[string]any{"name": c.Name, "key": c.Key, "workspaces": workspaces},
		text:     func(out *screen) { showWorkspaces(out, workspaces) },
	}, nil
}

func useConnection(s *step, manager *connection.Manager) (result, error) {
	c, err := manager.Use(s.ctx, s.args[0])
	if err != nil {
		return result{}, err
	}
	return result{document: viewConnection(s.ctx, manager, c), text: func(out *screen) { out.line("%s is now the current connection.", c.Name) }}, nil
}

func logout(s *step, manager *connection.Manager) (result, error) {
	done, err := manager.Logout(s.ctx, s.connectionName(), connection.RetireOptions{Force: s.flags.Bool("force")}, drain(manager))
	return retirementResult(done, false, err)
}

func removeConnection(s *step, manager *connection.Manager) (result, error) {
	options := connection.RetireOptions{Force: s.flags.Bool("force"), Forget: s.flags.Bool("forget")}
	done, err := manager.Remove(s.ctx, s.args[0], options, drain(manager))
	if err == nil && done.Connection.LoggedIn() && !done.Revoked {
		s.notice("Nothing was revoked. If the Hub still exists, the Session stays valid until it ends %s.", relative(done.Connection.ExpiresAt))
	}
	return retirementResult(done, true, err)
}
