package commands

import (
	"io"
	"strings"

	"github.com/urfave/cli/v2"
)

func writeHelp(w io.Writer, path []*command) error {
	l := line{path: path}
	c := l.command()
	var out screen
	out.line("%s.", c.summary)
	if c.about != "" {
		out.line("\n%s", c.about)
	}
	out.line("\nUSAGE\n  %s", l.usageLine())
	if c.children != nil {
		out.line("\nCOMMANDS")
		var rows [][]string
		for _, child := range c.children {
			rows = append(rows, []string{"  " + child.name, child.summary})
		}
		out.table(nil, rows)
	}
	if c.flags != nil {
		out.line("\nFLAGS")
		out.table(nil, flagRows(c.flags))
	}
	out.line("\nCOMMON FLAGS")
	out.table(nil, flagRows(commonFlags()))
	out.line("\nEXAMPLE\n  %s", strings.ReplaceAll(c.example, "\n", "\n  "))
	_, err := io.WriteString(w, out.String())
	return err
}

func (l line) usageLine() string {
	args := l.command().args
	if l.command().run == nil {
		args = "COMMAND"
	}
	return strings.Join(strings.Fields(strings.Join(l.names(), " ")+" "+args+" [flags]"), " ")
}

func flagRows(flags []cli.Flag) (rows [][]string) {
	for _, flag := range flags {
		spelling, usage := describeFlag(flag)
		rows = append(rows, []string{"  " + spelling, usage})
	}
	return rows
}

// describeFlag returns "--name VALUE" and the text that explains it.
func describeFlag(flag cli.Flag) (spelling, usage string) {
	spelling = "--" + flag.Names()[0]
	if documented, ok := flag.(cli.DocGenerationFlag); ok {
		usage = documented.GetUsage()
	}
	if parts := strings.SplitN(usage, "`", 3); takesValue(flag) && len(parts) == 3 {
		return spelling + " " + parts[1], strings.Join(parts, "")
	}
	return spelling, usage
}
