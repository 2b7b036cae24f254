package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/stores"
)

// step is one run of one command. It builds only what the command asks for.
type step struct {
	*Env
	ctx   context.Context
	line  line
	flags *cli.Context
	args  []string

	stderr    sync.Mutex
	stdinRead bool
}

func (s *step) usage(format string, args ...any) error {
	return fault.Usage.New(format, args...).Next("%s", s.line.helpAdvice())
}

// notice tells a person something on stderr, which never holds the result.
func (s *step) notice(format string, args ...any) {
	s.stderr.Lock()
	defer s.stderr.Unlock()
	fmt.Fprintln(s.Stderr, forTerminal(fmt.Sprintf(format, args...)))
}

// firstArg is "" if an optional argument was left out.
func (s *step) firstArg() string {
	if len(s.args) > 0 {
		return s.args[0]
	}
	return ""
}

// setting reads a flag whose default is the variable BAILINGHUB_<variable>.
func (s *step) setting(flag, variable string) string {
	if s.flags.IsSet(flag) {
		return s.flags.String(flag)
	}
	return s.variable(variable)
}

// optIn reads a switch that is on if its flag or its variable says so.
func (s *step) optIn(flag, variable string) (bool, error) {
	if s.flags.IsSet(flag) {
		return s.flags.Bool(flag), nil
	}
	switch strings.ToLower(strings.TrimSpace(s.variable(variable))) {
	case "true", "1":
		return true, nil
	case "false", "0", "":
		return false, nil
	}
	return false, fault.InvalidInput.New("BAILINGHUB_%s must be true, false, 1 or 0", variable)
}

// choice reads a flag with a fixed set of values, the first being its default.
func (s *step) choice(flag string, values ...string) (string, error) {
	if !s.flags.IsSet(flag) {
		return values[0], nil
	}
	if value := s.flags.String(flag); slices.Contains(values, value) {
		return value, nil
	}
	return "", s.usage("--%s must be one of: %s", flag, strings.Join(values, ", "))
}

func (s *step) store() (stores.Backend, error) {
	if s.Store != nil {
		return s.Store, nil
	}
	home, err := s.homeDir()
	if err != nil {
		return nil, err
	}
	return stores.NewFiles(home), nil
}

// transport makes a new connection pool, so a command calls it once.
func (s *step) transport() *hub.Transport {
	t := &hub.Transport{CAFile: s.pathVariable("CA_FILE"), UserAgent: "bailinghub-cli/" + version(), RoundTripper: s.RoundTripper}
	if debug := strings.ToLower(s.variable("DEBUG")); debug != "" && debug != "0" && debug != "false" {
		t.Debug = func(line string) { s.notice("%s", line) }
	}
	return t
}
