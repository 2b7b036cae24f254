package commands

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
	"github.com/pkg/browser"
	"github.com/urfave/cli/v2"

	"bailinghub/core/connection"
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
		about: "The same person's earlier login is retired once its pending work is delivered. Another person's login\n" +
			"is left alone, and the new one gets a free name such as NAME-2.",
		flags: loginFlags(), example: "bailinghub connection login shop --no-browser", run: withConnections(loginAgain),
	}
}

func addConnection(s *step, manager *connection.Manager) (result, error) {
	name := text.Trim(s.connectionName())
	if name == "" {
		return result{}, s.usage("missing NAME")
	}
	registry, err := manager.Registry()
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
	if i := slices.Index([]string{request.HubURL, request.App, request.Workspace}, ""); i >= 0 {
		return result{}, s.usage("missing --%s", []string{"hub", "app", "workspace"}[i])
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
	c, err := manager.Resolve(s.connectionName())
	if err != nil {
		return result{}, err
	}
	return s.logIn(manager, connection.LoginRequest{Name: c.Name, HubURL: c.HubURL, App: c.App, Workspace: c.Workspace}, manager.Login)
}

type loginMethod func(context.Context, connection.LoginRequest, connection.Drain) (connection.LoginResult, error)

func (s *step) logIn(manager *connection.Manager, request connection.LoginRequest, method loginMethod) (_ result, err error) {
	if request.AllowFile, err = s.optIn("allow-file-credential-store", "ALLOW_FILE_CREDENTIAL_STORE"); err != nil {
		return result{}, err
	}
	request.Device, request.Ask = s.deviceLabel(), s.askForConsent
	request.Queued = func() { s.notice("Waiting for another login to %s to finish.", request.Name) }
	login, err := method(s.ctx, request, s.drain(manager))
	if err != nil {
		return result{}, err
	}
	c := login.Connection
	if c.Name != request.Name {
		s.notice("%s still names the earlier login, so the new one is called %s.", request.Name, c.Name)
	}
	if c.CleanupRequired {
		s.notice("%s was replaced and takes no new turns. Finish with `bailinghub connection remove %s`.", c.Name, c.Key)
	}
	for _, old := range login.Leftover {
		s.notice("The earlier login stays as %s: %v. Do not log in again; finish with `bailinghub connection remove %s`.",
			old.Connection.Name, fault.From(old.Cause), old.Connection.Key)
	}
	view := viewLogin(manager, login)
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

// askForConsent may outlive the login, since a browser need not exit and
// stdin need not end. It says nothing once ctx is over.
func (s *step) askForConsent(ctx context.Context, url string, paste func(string) error) error {
	s.notice("Open this address to log in:\n\n  %s\n", url)
	if s.flags.Bool("no-browser") {
		return s.readCallback(ctx, paste)
	}
	if s.Browse != nil {
		return s.Browse(ctx, url)
	}
	if line := s.Getenv("BROWSER"); !text.Blank(line) {
		return runBrowser(line, url)
	}
	// A browser that inherited our stdout would keep $(...) waiting.
	browser.Stdout, browser.Stderr = nil, nil
	if browser.OpenURL(url) == nil || ctx.Err() != nil {
		return nil
	}
	if isTerminal(s.Stdin) {
		s.notice("No browser could be opened here.")
		return s.readCallback(ctx, paste)
	}
	s.notice("No browser could be opened here. Open the address yourself; if that is on another machine, start again with --no-browser.")
	return nil
}

// runBrowser runs $BROWSER without a shell, so the URL stays one argument. It
// takes the place of %s, or else comes last.
func runBrowser(line, url string) error {
	words := []string{line}
	// A plain path may hold spaces and backslashes.
	if _, err := exec.LookPath(line); err != nil {
		parser := shellwords.NewParser()
		if words, err = parser.Parse(line); err != nil || len(words) == 0 || parser.Position >= 0 {
			return fault.InvalidInput.New("$BROWSER must be one command with its arguments; no shell reads it").Next("Correct it, or add --no-browser.")
		}
	}
	if i := slices.IndexFunc(words[1:], func(word string) bool { return strings.Contains(word, "%s") }); i >= 0 {
		words[i+1] = strings.ReplaceAll(words[i+1], "%s", url)
	} else {
		words = append(words, url)
	}
	if err := exec.Command(words[0], words[1:]...).Run(); err != nil {
		return fault.LoginIncomplete.New("$BROWSER failed").Detailed("%s: %v", words[0], err)
	}
	return nil
}

// readCallback lets a person try again. An empty stdin is no failure: the
// browser may still reach the listener, here or through a forwarded port.
func (s *step) readCallback(ctx context.Context, paste func(string) error) (refused error) {
	s.notice("A browser on another machine will end on a page that does not load. Paste that page's address here:")
	lines := bufio.NewScanner(s.Stdin)
	for lines.Scan() && ctx.Err() == nil {
		if text.Blank(lines.Text()) {
			continue
		}
		if refused = paste(lines.Text()); refused == nil {
			return nil
		}
		s.notice("Not accepted: %s. %s", refused, fault.From(refused).NextAction)
	}
	if err := lines.Err(); err != nil {
		return fault.InvalidInput.New("no address could be read from stdin").Detailed("%v", err)
	}
	return refused
}
