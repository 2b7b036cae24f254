package commands

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/urfave/cli/v2"

	"bailinghub/core/call"
	"bailinghub/core/catalog"
	"bailinghub/core/client"
	"bailinghub/core/hub"
)

func toolsConnectionFlag() cli.Flag {
	return stringFlag("connection", "ask the Hub as the connection with this `NAME`, with no conversation")
}

// inTurnOrAsConnection picks between the two forms of a `tools` command by --connection.
func inTurnOrAsConnection(inTurn func(*step, client.TurnID) (result, error), asConnection func(*step, string) (result, error)) func(*step) (result, error) {
	return func(s *step) (result, error) {
		if !s.flags.IsSet("connection") {
			if s.setting("conversation", "CONVERSATION") == "" {
				return result{}, s.usage("give --connection to see a login's tools, or --conversation and --turn for a turn's")
			}
			return withTurn(inTurn)(s)
		}
		for _, flag := range []string{"conversation", "turn", "ref", "format", "guidance"} {
			if s.flags.IsSet(flag) {
				return result{}, s.usage("--%s is for a turn, and cannot be combined with --connection", flag)
			}
		}
		if s.flags.String("connection") == "" {
			return result{}, s.usage("--connection is empty")
		}
		return asConnection(s, s.flags.String("connection"))
	}
}

func listConnectionTools(s *step, connection string) (result, error) {
	tools, err := s.client.ConnectionTools(s.ctx, connection)
	return shown(tools, writeConnectionTools), err
}

func searchConnectionTools(s *step, connection string) (result, error) {
	tools, err := s.client.SearchConnectionTools(s.ctx, connection, strings.Join(s.args, " "), s.flags.Int("limit"))
	return shown(tools, writeConnectionTools), err
}

func definitionOf(tool hub.Tool) catalog.Definition {
	return catalog.Entry{Name: tool.Name, Tool: catalog.Tool(tool)}.Define(false)
}

func writeConnectionTools(out *screen, tools *call.Tools) {
	var definitions []catalog.Definition
	for _, tool := range tools.Tools {
		definitions = append(definitions, definitionOf(tool))
	}
	writeTools(out, definitions, nil)
	if definitions != nil {
		out.line("\nFor a tool's arguments: bailinghub tools show %s --connection %s", definitions[0].Name, quote(tools.Connection))
	}
}

func showConnectionTool(s *step, connection string) (result, error) {
	tool, err := s.client.ConnectionTool(s.ctx, connection, s.firstArg())
	return shown(tool, func(out *screen, tool *call.Tool) {
		out.line("%s (%s)", tool.Name, kindOfTool(definitionOf(hub.Tool(tool.Declaration))))
		writeWrapped(out, "", tool.Description)
		rows, pairs := describeArguments(gjson.ParseBytes(tool.InputSchema))
		if out.line(""); rows == nil {
			out.line("It takes no arguments.")
		} else {
			out.table([]string{"ARGUMENT", "TYPE", "REQUIRED", "DESCRIPTION"}, rows)
		}
		if tool.Guidance.Text != "" {
			out.line("\n%s", tool.Guidance.Text)
		}
		words := slices.Concat([]string{"bailinghub", "call", tool.Name}, pairs, []string{"--connection", quote(connection)})
		if !tool.ReadOnly {
			words = append(words, "--id ID --dry-run")
		}
		out.line("\n%s", strings.Join(words, " "))
	}), err
}

// describeArguments also returns a pair to fill in for each required argument.
func describeArguments(schema gjson.Result) (rows [][]string, pairs []string) {
	for key, property := range schema.Get("properties").ForEach {
		name, required := key.Str, "no"
		kind := cmp.Or(property.Get("format").Str, joined(property.Get("type"), " or "), "any")
		if slices.ContainsFunc(schema.Get("required").Array(), func(r gjson.Result) bool { return r.Str == name }) {
			required = "yes"
			pair := name + "=" + strings.ToUpper(name)
			if kind == "array" || kind == "object" {
				pair = name + ":=JSON"
			}
			pairs = append(pairs, quote(pair))
		}
		notes := []string{property.Get("description").Str}
		for _, rule := range [][2]string{{"enum", "One of %s."}, {"minimum", "At least %s."}, {"maximum", "At most %s."}, {"maxLength", "Up to %s characters."}, {"pattern", "Matches %s."}} {
			if value := property.Get(rule[0]); value.Exists() {
				notes = append(notes, fmt.Sprintf(rule[1], joined(value, ", ")))
			}
		}
		rows = append(rows, []string{name, kind, required, strings.Join(strings.Fields(strings.Join(notes, " ")), " ")})
	}
	return rows, pairs
}

// joined writes a JSON value, or the elements of an array.
func joined(value gjson.Result, separator string) string {
	var parts []string
	for _, element := range value.Array() {
		parts = append(parts, element.String())
	}
	return strings.Join(parts, separator)
}
