package commands

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"bailinghub/core/fault"
	"bailinghub/core/text"
	"bailinghub/core/words"
)

// line is a command line sorted into its parts. urfave/cli stops reading flags
// at the first positional argument, and ours work in any position.
type line struct {
	path []*command
	// flags are all spelled --name or --name=value.
	flags      []string
	positional []string
}

// parseLine returns as much as it understood even with an error, so that the
// error can be printed in the form that was asked for.
func parseLine(root *command, args []string) (line, error) {
	l := line{path: []*command{root}}
	var problem *fault.Error
	complain := func(format string, args ...any) {
		if problem == nil {
			problem = fault.Usage.New("%s", text.HidePassword(fmt.Sprintf(format, args...)))
		}
	}
	for i := 0; i < len(args); i++ {
		word := args[i]
		switch current := l.command(); {
		case word == "--":
			l.positional, i = append(l.positional, args[i+1:]...), len(args)
		case word == "-h":
			l.flags = append(l.flags, "--help")
		case word == "--version" && current == root:
			l.path = append(l.path, root.child("version"))
		case len(word) > 1 && word[0] == '-':
			name, value, attached := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
			flag := current.findFlag(name)
			if !attached && takesValue(flag) {
				if i+1 == len(args) || looksLikeFlag(current, name, args[i+1]) {
					complain("--%s needs a value", name)
					continue
				}
				i++
				value, attached = args[i], true
			}
			if attached {
				name += "=" + respell(flag, value)
			}
			l.flags = append(l.flags, "--"+name)
		case current.run != nil:
			l.positional = append(l.positional, word)
		case current.child(word) != nil:
			l.path = append(l.path, current.child(word))
		case word == "help":
			l.flags = append(l.flags, "--help")
		default:
			hint := suggest(word, current.childNames(), "")
			if meant, known := commandsElsewhere[strings.ToLower(word)]; known && current == root {
				hint = " (did you mean " + meant + "?)"
			}
			complain("unknown command %q%s", word, hint)
		}
	}
	l.checkFlags(complain)
	if problem != nil {
		return l, problem.Next("%s", l.helpAdvice())
	}
	return l, nil
}

// commandsElsewhere has the words that other tools have taught people to type.
var commandsElsewhere = map[string]string{
	"login": "connection add, or connection login", "signin": "connection add, or connection login", "auth": "connection", "init": "connection add",
	"connect": "connection add", "config": "connection", "logout": "connection remove", "whoami": "connection status", "ls": "connection list", "list": "connection list",
	"run": "call", "exec": "call", "import": "batch", "bulk": "batch", "search": "tools search", "logs": "log", "history": "log", "audit": "log",
	"approvals": "status", "pending": "status", "inspect": "invocation inspect", "resume": "invocation resume", "retry": "invocation resume",
	"settle": "invocation settle", "cancel": "invocation cancel", "watch": "invocation watch", "prune": "conversation prune",
}

func (l line) checkFlags(complain func(string, ...any)) {
	known, seen := l.command().allFlags(), map[string]bool{}
	for _, given := range l.flags {
		name, value, _ := strings.Cut(given[2:], "=")
		switch flag := flagNamed(known, name).(type) {
		case nil:
			var names []string
			for _, flag := range known {
				names = append(names, nameOf(flag))
			}
			complain("unknown flag --%s%s", name, suggest(name, names, "--"))
		case *cli.DurationFlag:
			if duration, err := time.ParseDuration(value); err != nil {
				complain("--%s needs a duration such as 30s, 10m, 2h or 7d, not %q", name, value)
			} else if duration < 0 {
				complain("--%s must not be negative", name)
			}
		case *cli.IntFlag:
			if _, err := strconv.Atoi(value); err != nil {
				complain("--%s needs a whole number, not %q", name, value)
			}
		case *cli.StringSliceFlag:
			continue
		default:
			if !takesValue(flag) {
				continue
			}
		}
		if seen[name] {
			complain("--%s is given twice", name)
		}
		seen[name] = true
	}
}

// looksLikeFlag catches a value that an empty shell variable swallowed. Free
// text may look like anything.
func looksLikeFlag(c *command, name, next string) bool {
	other, isLong := strings.CutPrefix(next, "--")
	return isLong && name != "message" && name != "reason" && c.findFlag(other) != nil
}

// respell writes a value so that urfave/cli reads it as people mean it: 010 is
// ten, not eight, and a duration can be in days.
func respell(flag cli.Flag, value string) string {
	switch flag.(type) {
	case *cli.IntFlag:
		if n, err := strconv.Atoi(value); err == nil {
			return strconv.Itoa(n)
		}
	case *cli.DurationFlag:
		if days, err := strconv.ParseUint(strings.TrimSuffix(value, "d"), 10, 16); err == nil && strings.HasSuffix(value, "d") {
			return strconv.FormatUint(days*24, 10) + "h"
		}
	}
	return value
}

// findFlag also looks below c, since a flag may come before its command.
func (c *command) findFlag(name string) cli.Flag {
	if flag := flagNamed(c.allFlags(), name); flag != nil {
		return flag
	}
	for _, child := range c.children {
		if flag := child.findFlag(name); flag != nil {
			return flag
		}
	}
	return nil
}

func flagNamed(flags []cli.Flag, name string) cli.Flag {
	for _, flag := range flags {
		if nameOf(flag) == name {
			return flag
		}
	}
	return nil
}

func takesValue(flag cli.Flag) bool {
	documented, ok := flag.(cli.DocGenerationFlag)
	return ok && documented.TakesValue()
}

func suggest(word string, names []string, prefix string) string {
	best := words.Closest(word, names)
	if best == "" {
		return ""
	}
	return " (did you mean " + prefix + best + "?)"
}

func (l line) command() *command { return l.path[len(l.path)-1] }

func (l line) names() (names []string) {
	for _, c := range l.path {
		names = append(names, c.name)
	}
	return names
}

// value reads a flag without the parser, which may never have run.
func (l line) value(name string) (value string, given bool) {
	for _, flag := range l.flags {
		if n, value, _ := strings.Cut(flag[2:], "="); n == name {
			return value, true
		}
	}
	return "", false
}

func (l line) has(name string) bool {
	value, given := l.value(name)
	on, err := strconv.ParseBool(value)
	return given && (err != nil || on)
}

func (l line) helpAdvice() string { return "See `" + strings.Join(l.names(), " ") + " --help`." }
