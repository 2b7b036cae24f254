package commands

import (
	"github.com/urfave/cli/v2"

	"bailinghub/core/connection"
	"bailinghub/core/words"
)

func connectionBeginCommand() *command {
	return &command{
		name: "begin", summary: "Begin a login that another process will finish", args: "NAME",
		about: "Prints the consent page's address and exits. After consent the person's browser ends on a page that does\n" +
			"not load, since the Hub only redirects to 127.0.0.1. They must paste that page's address for `connection finish`.",
		flags:   append(systemFlags(), newLoginFlags()...),
		example: "bailinghub connection begin user-17 --hub https://hub.example.com --app shop --workspace orders",
		run:     withName(beginLogin),
	}
}

func connectionFinishCommand() *command {
	return &command{
		name: "finish", summary: "Finish a login with the address that the browser ended on", args: "LOGIN_ID",
		about:   "Any process on the same store can do it, within two minutes of consent. A repeat prints the same login.",
		flags:   []cli.Flag{stringFlag("callback", "the `URL` that the person pasted"), expectIdentityFlag()},
		example: `bailinghub connection finish "$LOGIN_ID" --callback "$PASTED" --expect-identity t3:u17`,
		run:     finishLogin,
	}
}

func beginLogin(s *step) (result, error) {
	request, insecure, err := s.newConnectionRequest()
	if err != nil {
		return result{}, err
	}
	begun, err := s.client.BeginLogin(s.ctx, request, insecure)
	return shown(begun, func(out *screen, begun *connection.Begun) {
		out.line("Open this address, which expires %s:\n\n  %s\n", words.Relative(begun.ExpiresAt), begun.URL)
		out.line("The browser will end on a page that does not load. With that page's address, run:\n")
		out.line("  bailinghub connection finish %s --callback 'ADDRESS'", begun.ID)
	}), s.namingMissingFlag(err)
}

func finishLogin(s *step) (result, error) {
	if !s.flags.IsSet("callback") {
		return result{}, s.usage("missing --callback")
	}
	expected, err := s.expectedIdentity()
	if err != nil {
		return result{}, err
	}
	return s.shownLogin(s.client.FinishLogin(s.ctx, s.args[0], s.flags.String("callback"), expected))
}
