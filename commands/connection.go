package commands

import (
	"sync"

	"github.com/urfave/cli/v2"

	"bailinghub/core/client"
	"bailinghub/core/connection"
	"bailinghub/core/words"
)

func connectionCommand() *command {
	force := boolFlag("force", "revoke even if text, an approval or an unknown outcome is still open")
	return &command{
		name: "connection", summary: "Log in to a Hub, and manage logins",
		about: "A connection is one person's login to one workspace. Where NAME is optional, it defaults to\n" +
			"BAILINGHUB_CONNECTION_NAME, then to the current connection. A key works in place of a name.",
		example: "bailinghub connection add shop --hub https://hub.example.com --app shop --workspace orders",
		children: []*command{
			connectionAddCommand(), connectionLoginCommand(), connectionBeginCommand(), connectionFinishCommand(),
			{
				name: "list", summary: "List connections, without asking the Hub or the keyring",
				example: "bailinghub connection list", run: listConnections,
			},
			{
				name: "status", summary: "Ask the Hub whether a login is valid", args: "[NAME]",
				flags:   []cli.Flag{durationFlag("min-valid", "exit 4 if the login ends within this `DURATION`")},
				example: "bailinghub connection status shop --min-valid 7d", run: withName(connectionStatus),
			},
			{
				name: "workspaces", summary: "List the workspaces that a login may use", args: "[NAME]",
				example: "bailinghub connection workspaces shop", run: withName(listWorkspaces),
			},
			{
				name: "use", summary: "Make a connection the current one", args: "NAME",
				about:   "The current connection is only the default NAME of these commands. It never gives a conversation a scope.",
				example: "bailinghub connection use shop", run: withName(useConnection),
			},
			{
				name: "logout", summary: "Revoke a login and delete its tokens, keeping the name", args: "[NAME]",
				about: retirementAbout, flags: []cli.Flag{force},
				example: "bailinghub connection logout shop", run: withName(logout),
			},
			{
				name: "remove", summary: "Revoke a login and delete the connection", args: "NAME", about: retirementAbout,
				flags:   []cli.Flag{force, boolFlag("forget", "delete without delivering or revoking, for a Hub that no longer exists")},
				example: "bailinghub connection remove shop", run: withName(removeConnection),
			},
		},
	}
}

const retirementAbout = "New turns stop, pending work is delivered, and only then is the Session revoked. If work is still\n" +
	"open or the revoke fails, the login is kept. Conversations that used it are blocked for good."

// warnOfEndingLogins names no connection in a command that serves a model,
// whose host may show it stderr too. There one warning stands for all.
func (s *step) warnOfEndingLogins() func(connection.Connection) {
	var unnamed sync.Once
	return func(c connection.Connection) {
		ends := words.Relative(c.ExpiresAt)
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

// withName keeps an unset shell variable from selecting the current connection.
func withName(run func(*step) (result, error)) func(*step) (result, error) {
	return func(s *step) (result, error) {
		if len(s.args) > 0 && s.args[0] == "" {
			return result{}, s.usage("NAME is empty")
		}
		return run(s)
	}
}

// connectionName is "" for the current connection.
func (s *step) connectionName() string {
	if len(s.args) > 0 {
		return s.args[0]
	}
	return s.variable("CONNECTION_NAME")
}

func listConnections(s *step) (result, error) {
	listed, err := s.client.Connections(s.ctx)
	if err != nil {
		return result{}, err
	}
	return result{document: map[string]any{"connections": listed}, text: func(out *screen) { writeConnections(out, listed) }}, nil
}

func connectionStatus(s *step) (result, error) {
	status, err := s.client.ConnectionStatus(s.ctx, s.connectionName(), s.flags.Duration("min-valid"))
	return shown(status, writeConnectionStatus), err
}

func listWorkspaces(s *step) (result, error) {
	listed, err := s.client.Workspaces(s.ctx, s.connectionName())
	return shown(listed, func(out *screen, listed *client.Workspaces) { writeWorkspaces(out, listed.Workspaces) }), err
}

func useConnection(s *step) (result, error) {
	current, err := s.client.UseConnection(s.ctx, s.args[0])
	return shown(current, func(out *screen, c *client.Connection) { out.line("%s is now the current connection.", c.Name) }), err
}

func logout(s *step) (result, error) {
	done, err := s.client.LogOut(s.ctx, s.connectionName(), connection.RetireOptions{Force: s.flags.Bool("force")})
	return shown(done, writeRetirement), err
}

func removeConnection(s *step) (result, error) {
	done, err := s.client.RemoveConnection(s.ctx, s.args[0], connection.RetireOptions{Force: s.flags.Bool("force"), Forget: s.flags.Bool("forget")})
	if done != nil && !done.ValidUntil.IsZero() {
		s.notice("Nothing was revoked. If the Hub still exists, the Session stays valid until it ends %s.", words.Relative(done.ValidUntil))
	}
	return shown(done, writeRetirement), err
}
