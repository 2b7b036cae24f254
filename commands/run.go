// Package commands is the command line: flags in, one call of the client, one
// result out. Only this package knows the flag parser and terminals.
package commands

import (
	"context"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
)

// command is one node of the tree. Help, the manual and shell completion are
// all made from it.
type command struct {
	name    string
	summary string
	// args is the positional part of the usage line. It also sets how many
	// are accepted: "[X]" is optional, and "X..." repeats.
	args    string
	about   string
	example string
	flags   []cli.Flag
	// forModel keeps operator detail out of the error document.
	forModel bool
	// standalone is for a command, and all below it, that needs no client and no home.
	standalone bool
	// lasting is for a command that keeps stdin or stdout until it is stopped,
	// unless it has --once.
	lasting  bool
	run      func(*step) (result, error)
	children []*command
}

// Run runs one command line and returns its exit code. Any number of goroutines
// may call it at once.
func Run(ctx context.Context, env *Env, args []string) int {
	return (&step{Env: env, ctx: ctx}).run(args)
}

func (s *step) run(args []string) (code int) {
	var err error
	s.line, err = parseLine(tree(), args)
	defer func() {
		if cause := recover(); cause != nil {
			s.notice("%s", debug.Stack())
			code = s.report(result{}, fault.Internal.New("unexpected failure").Detailed("%v", cause).Dispatched(fault.DispatchUnknown))
		}
	}()
	var outcome result
	if err == nil {
		outcome, err = s.dispatch()
	}
	return s.report(outcome, err)
}

// dispatch hands urfave/cli the line in the one order that it parses rightly:
// the command's names, and then its flags.
func (s *step) dispatch() (outcome result, err error) {
	if s.line.has("help") || s.line.command().run == nil && s.forPeople() {
		return silence, writeHelp(s.Stdout, s.line.path)
	}
	root := s.cliCommand(s.line.path[0], &outcome)
	app := &cli.App{
		Name: root.Name, Flags: root.Flags, Commands: root.Subcommands, Action: root.Action, OnUsageError: root.OnUsageError,
		Writer: s.Stdout, ErrWriter: s.Stderr, HideHelp: true, DisableSliceFlagSeparator: true,
		// Without a handler, urfave/cli exits the process on some errors.
		ExitErrHandler: func(*cli.Context, error) {},
	}
	err = app.RunContext(s.ctx, slices.Concat(s.line.names(), s.line.flags))
	return outcome, err
}

// cliCommand is c and its child on the line, as urfave/cli routes them. Its own help stays
// off: that prints on stdout after an error, and is shared by all goroutines.
func (s *step) cliCommand(c *command, outcome *result) *cli.Command {
	routed := &cli.Command{
		Name: c.name, Flags: c.flagsToParse(), HideHelp: true,
		OnUsageError: func(_ *cli.Context, err error, _ bool) error { return s.usage("%v", err) },
		Action: func(flags *cli.Context) (err error) {
			s.flags, s.args = flags, s.line.positional
			*outcome, err = s.act(c)
			return err
		},
	}
	for _, child := range c.children {
		if slices.Contains(s.line.path, child) {
			routed.Subcommands = append(routed.Subcommands, s.cliCommand(child, outcome))
		}
	}
	return routed
}

func (s *step) act(chosen *command) (result, error) {
	least, most := chosen.arity()
	switch {
	case chosen.run == nil:
		return result{}, s.usage("a command is needed: %s", strings.Join(chosen.childNames(), ", "))
	case len(s.args) < least:
		return result{}, s.usage("missing %s", strings.TrimSuffix(strings.Fields(chosen.args)[len(s.args)], "..."))
	case most >= 0 && len(s.args) > most:
		return result{}, s.usage("unexpected argument %q; quote a value that holds spaces", s.args[most])
	}
	if output := s.flags.String("output"); s.flags.IsSet("output") && output != "json" && output != "text" {
		return result{}, s.usage("--output must be json or text")
	}
	if limit := s.flags.Duration("timeout"); limit > 0 {
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithTimeout(s.ctx, limit)
		defer cancel()
	}
	if chosen.lasting && !s.flags.Bool("once") && s.shared != nil {
		return result{}, s.usage("this command needs a process of its own")
	}
	if !slices.ContainsFunc(s.line.path, func(c *command) bool { return c.standalone }) {
		done, err := s.connect()
		if err != nil {
			return result{written: chosen.lasting}, err
		}
		defer done()
	}
	return chosen.run(s)
}

func (c *command) arity() (least, most int) {
	for _, word := range strings.Fields(c.args) {
		if word[0] != '[' {
			least++
		}
		most++
		if strings.HasSuffix(word, "...") {
			return least, -1
		}
	}
	return least, most
}

func (c *command) child(name string) *command {
	if i := slices.Index(c.childNames(), name); i >= 0 {
		return c.children[i]
	}
	return nil
}

func (c *command) childNames() (names []string) {
	for _, child := range c.children {
		names = append(names, child.name)
	}
	return names
}
