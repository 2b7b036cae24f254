package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"bailinghub/core/client"
	"bailinghub/core/fault"
	"bailinghub/core/text"
)

// step is one run of one command.
type step struct {
	*Env
	ctx   context.Context
	line  line
	flags *cli.Context
	args  []string
	// client is nil for a command that is marked standalone.
	client *client.Client
	// printedDocument means that stdout holds one JSON document.
	printedDocument bool

	stderr    sync.Mutex
	stdinRead bool
}

func (s *step) usage(format string, args ...any) error {
	// A misplaced argument may be a database's URL.
	return fault.Usage.New("%s", text.HidePassword(fmt.Sprintf(format, args...))).Next("%s", s.line.helpAdvice())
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

// choice reads a flag with a fixed set of values. One that is absent and has no default is "".
func (s *step) choice(flag string, values ...string) (string, error) {
	if value := s.flags.String(flag); slices.Contains(values, value) || !s.flags.IsSet(flag) {
		return value, nil
	}
	return "", s.usage("--%s must be one of: %s", flag, strings.Join(values, ", "))
}

// connect gives the step its client, and returns what to do when the step is over.
func (s *step) connect() (done func(), err error) {
	done = func() {}
	if s.client = s.shared; s.client == nil {
		if s.client, err = s.openClient(); err != nil {
			return nil, err
		}
		done = s.client.Close
	}
	observer := client.Observer{LoginEndsSoon: s.warnOfEndingLogins()}
	if debug := strings.ToLower(s.variable("DEBUG")); debug != "" && debug != "0" && debug != "false" {
		observer.Request = func(line string) { s.notice("%s", line) }
	}
	if isTerminal(s.Stderr) {
		bar, closeClient := &progress{out: s.Stderr, label: "Conversations"}, done
		observer.Progress, done = bar.set, func() { bar.clear(); closeClient() }
	}
	s.ctx = client.Observe(s.ctx, observer)
	return done, nil
}
