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
	writeWrapped(&out, "", c.summary+".")
	if c.about != "" {
		out.line("")
		writeWrapped(&out, "", strings.ReplaceAll(c.about, "\n", " "))
	}
	out.line("\nUSAGE\n  %s", l.usageLine())
	if c.children != nil {
		out.line("\nCOMMANDS")
		var rows [][]string
		for _, child := range c.children {
			rows = append(rows, []string{"  " + child.name, child.summary})
		}
		writeTerms(&out, rows)
	}
	if c.flags != nil {
		out.line("\nFLAGS")
		writeTerms(&out, flagRows(c.flags))
	}
	out.line("\nCOMMON FLAGS")
	writeTerms(&out, flagRows(commonFlags()))
	out.line("\nEXAMPLE\n  %s", strings.ReplaceAll(c.example, "\n", "\n  "))
	_, err := io.WriteString(w, out.String())
	return err
}

// writeTerms is a table of two columns, whose second wraps.
func writeTerms(out *screen, rows [][]string) {
	width := 0
	for _, row := range rows {
		width = max(width, len(row[0])+2)
	}
	for _, row := range rows {
		writeWrapped(out, row[0]+strings.Repeat(" ", width-len(row[0])), row[1])
	}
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
	spelling = "--" + nameOf(flag)
	if documented, ok := flag.(cli.DocGenerationFlag); ok {
		usage = documented.GetUsage()
	}
	if parts := strings.SplitN(usage, "`", 3); takesValue(flag) && len(parts) == 3 {
		return spelling + " " + parts[1], strings.Join(parts, "")
	}
	return spelling, usage
}
