package commands

import (
	"slices"

	"github.com/urfave/cli/v2"
)

func (c *command) allFlags() []cli.Flag { return slices.Concat(c.flags, commonFlags()) }

func commonFlags() []cli.Flag {
	return []cli.Flag{
		stringFlag("output", "print `json|text`; default text on a terminal, else json"),
		stringFlag("get", "print only the value at this gjson `PATH`, strings unquoted"),
		boolFlag("ascii", "escape non-ASCII characters in JSON, for PowerShell 5"),
		durationFlag("timeout", "give up after this `DURATION`"),
		boolFlag("help", "show help"),
	}
}

// In a usage text, `NAME` in backquotes names the flag's value.

func stringFlag(name, usage string) cli.Flag { return &cli.StringFlag{Name: name, Usage: usage} }

func stringFlagOr(value, name, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, Value: value}
}

func boolFlag(name, usage string) cli.Flag { return &cli.BoolFlag{Name: name, Usage: usage} }

func durationFlag(name, usage string) cli.Flag {
	return &cli.DurationFlag{Name: name, Usage: usage}
}

func listFlag(name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true}
}

func intFlag(name, usage string) cli.Flag { return &cli.IntFlag{Name: name, Usage: usage} }
