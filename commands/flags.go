package commands

import (
	"reflect"
	"slices"

	"github.com/urfave/cli/v2"
)

func (c *command) allFlags() []cli.Flag { return slices.Concat(c.flags, commonFlags()) }

// flagsToParse copies the flags, because urfave/cli writes to those that it parses.
func (c *command) flagsToParse() []cli.Flag {
	flags := c.allFlags()
	for i, shared := range c.flags {
		own := reflect.New(reflect.TypeOf(shared).Elem())
		own.Elem().Set(reflect.ValueOf(shared).Elem())
		flags[i], _ = own.Interface().(cli.Flag)
	}
	return flags
}

// nameOf is quicker than Names, which runs a regular expression each time.
func nameOf(flag cli.Flag) string { return reflect.ValueOf(flag).Elem().FieldByName("Name").String() }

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
