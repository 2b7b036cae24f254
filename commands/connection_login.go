package commands

import (
	"cmp"
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"bailinghub/core/client"
	"bailinghub/core/connection"
	"bailinghub/core/fault"
	"bailinghub/core/text"
)

func systemFlags() []cli.Flag {
	return []cli.Flag{
		stringFlag("hub", "the Hub's `URL` (BAILINGHUB_HUB_URL)"),
		stringFlag("app", "the client app's `ID` (BAILINGHUB_CLIENT_APP_ID)"),
		stringFlag("workspace", "the workspace's `ID` (BAILINGHUB_WORKSPACE)"),
		boolFlag("allow-insecure-http", "allow plain HTTP to a Hub on another machine"),
	}
}

func expectIdentityFlag() cli.Flag {
	return stringFlag("expect-identity", "accept only the person whom the Hub calls `ON_BEHALF_OF`; another exits 4 and changes nothing")
}

func newLoginFlags() []cli.Flag {
	return []cli.Flag{
		expectIdentityFlag(),
		stringFlag("device", "the `LABEL` of this machine on the consent page; the default has its host name"),
		boolFlag("allow-file-credential-store", "keep tokens in a private file instead of the OS keyring"),
	}
}

func loginFlags() []cli.Flag {
	return append(newLoginFlags(), boolFlag("no-browser", "only print the URL, and read the address that the browser ends on from stdin"))
}

func connectionAddCommand() *command {
	return &command{
		name: "add", summary: "Register a connection and log in", args: "[NAME]",
		about:   "Opens $BROWSER or the default browser for consent. Repeated for a live login, it only prints that login.",
		flags:   append(systemFlags(), loginFlags()...),
		example: "bailinghub connection add shop --hub https://hub.example.com --app shop --workspace orders",
		run:     withName(addConnection),
	}
}

func connectionLoginCommand() *command {
	return &command{
		name: "login", summary: "Log in again, with a new Session and a new key", args: "[NAME]",
		about: "The new login takes over the names of the same person's earlier one, which is revoked, or stays as NAME-old\n" +
			"while it has open work. Another person's login is left alone, and the new one gets a free name such as NAME-2.",
		flags: loginFlags(), example: "bailinghub connection login shop --no-browser", run: withName(loginAgain),
	}
}

func addConnection(s *step) (result, error) {
	request, insecure, err := s.newConnectionRequest()
	if err != nil {
		return result{}, err
	}
	login, err := s.client.AddConnection(s.ctx, request, insecure)
	return s.shownLogin(login, s.namingMissingFlag(err))
}

func (s *step) newConnectionRequest() (request connection.LoginRequest, insecure bool, err error) {
	request, err = s.loginRequest(text.Trim(s.connectionName()))
	if err == nil && request.Name == "" {
		err = s.usage("missing NAME")
	}
	if err != nil {
		return request, false, err
	}
	request.HubURL, request.App, request.Workspace = s.setting("hub", "HUB_URL"), text.Trim(s.setting("app", "CLIENT_APP_ID")), text.Trim(s.setting("workspace", "WORKSPACE"))
	insecure, err = s.optIn("allow-insecure-http", "ALLOW_INSECURE_HTTP")
	return request, insecure, err
}

func (s *step) namingMissingFlag(err error) error {
	if missing, ok := errors.AsType[client.MissingValue](err); ok {
		flags := map[client.MissingValue]string{client.MissingHub: "--hub or BAILINGHUB_HUB_URL", client.MissingApp: "--app", client.MissingWorkspace: "--workspace"}
		return s.usage("missing %s", flags[missing])
	}
	return err
}

// expectedIdentity keeps an unset shell variable from letting anyone in.
func (s *step) expectedIdentity() (string, error) {
	expected := s.flags.String("expect-identity")
	if s.flags.IsSet("expect-identity") && text.Blank(expected) {
		return "", s.usage("--expect-identity is empty")
	}
	return expected, nil
}

func loginAgain(s *step) (result, error) {
	request, err := s.loginRequest(s.connectionName())
	if err != nil {
		return result{}, err
	}
	return s.shownLogin(s.client.LogIn(s.ctx, request))
}

func (s *step) loginRequest(name string) (request connection.LoginRequest, err error) {
	request = connection.LoginRequest{Name: name, Device: s.deviceLabel(), Ask: s.askForConsent}
	request.Queued = func() { s.notice("Waiting for another login to %s to finish.", cmp.Or(name, "this connection")) }
	if request.ExpectIdentity, err = s.expectedIdentity(); err != nil {
		return request, err
	}
	request.AllowFile, err = s.optIn("allow-file-credential-store", "ALLOW_FILE_CREDENTIAL_STORE")
	return request, err
}

func (s *step) shownLogin(login *client.Login, err error) (result, error) {
	if err != nil {
		return result{}, err
	}
	if login.NewLogin && login.Name != login.AskedName {
		s.notice("%s is another person's login, so the new one is called %s.", login.AskedName, login.Name)
	}
	if login.OtherPerson {
		s.notice("%s now acts as someone else than before. So will every script that uses this name.", login.Name)
	}
	if login.CleanupRequired {
		s.notice("%s was replaced and takes no new turns. Finish with `bailinghub connection remove %s`.", login.Name, login.Key)
	}
	for _, old := range login.Cleanup {
		cause := fault.Error{Message: old.Cause.Message, Detail: old.Cause.Detail}
		s.notice("The earlier login stays as %s: %s. Do not log in again; finish with `bailinghub connection remove %s`.", old.Name, cause.Error(), old.Key)
	}
	return shown(login, writeLogin), nil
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
