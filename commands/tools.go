package commands

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/catalog"
	"bailinghub/core/client"
	"bailinghub/core/turn"
)

func toolsCommand() *command {
	return &command{
		name: "tools", summary: "Find the tools of a connection, or of a turn", example: "bailinghub tools list --connection shop", forModel: true,
		children: []*command{{
			name: "search", args: "QUERY...", summary: "Find tools, and in a turn make them callable", forModel: true,
			about:   "Across systems --ref is required. The first query opens that system's run, and is all that it gets as input.",
			example: `bailinghub tools search "adjust stock" --ref "$warehouse_ref"`,
			flags: inTurn(toolsConnectionFlag(), refFlag(), intFlag("limit", "return at most `N` tools for each authorization, 1-12"),
				boolFlag("guidance", "also read the usage guidance of the best hit")), run: inTurnOrAsConnection(runToolsSearch, searchConnectionTools),
		}, {
			name: "load", args: "NAME...", summary: "Put known tools before the model, without its search", forModel: true,
			about:   "They stay listed for the turn. Across systems --ref is required, and this counts as that system's search,\nwith the names as its query.",
			example: `bailinghub tools load stock_get stock_adjust --ref "$warehouse_ref"`,
			flags:   inTurn(refFlag(), boolFlag("guidance", "also read their usage guidance")), run: withTurn(runToolsLoad),
		}, {
			name: "list", summary: "List a connection's tools, or those to offer a model in a turn", forModel: true,
			example: "bailinghub tools list --format openai --get tools", flags: inTurn(toolsConnectionFlag(), formatFlag()), run: inTurnOrAsConnection(runToolsList, listConnectionTools),
		}, {
			name: "show", args: "NAME", summary: "Show a tool's arguments", forModel: true,
			example: "bailinghub tools show order_refund --connection shop", flags: inTurn(toolsConnectionFlag(), refFlag()), run: inTurnOrAsConnection(runToolsShow, showConnectionTool),
		}},
	}
}

func runToolsSearch(s *step, id client.TurnID) (result, error) {
	return shownFound(s.client.SearchTools(s.ctx, id, turn.SearchRequest{
		Query: strings.Join(s.args, " "), Ref: s.flags.String("ref"), Limit: s.flags.Int("limit"), Guidance: s.flags.Bool("guidance"),
	}))
}

func runToolsLoad(s *step, id client.TurnID) (result, error) {
	return shownFound(s.client.LoadTools(s.ctx, id, turn.LoadRequest{Names: s.args, Ref: s.flags.String("ref"), Guidance: s.flags.Bool("guidance")}))
}

func shownFound(found *turn.Found, err error) (result, error) {
	return shown(found, func(out *screen, found *turn.Found) {
		if err == nil {
			writeTools(out, found.Tools, found.Withheld)
		}
		for _, guidance := range found.Guidance {
			out.line("\n%s: %s", guidance.Tool, cmp.Or(guidance.Text, "no usage guidance."))
		}
		for _, ref := range slices.Sorted(maps.Keys(found.Failed)) {
			out.line("%s could not be searched: %s", ref, found.Failed[ref].Message)
		}
	}), err
}

func runToolsList(s *step, id client.TurnID) (result, error) {
	format, err := s.format("format")
	if err != nil {
		return result{}, err
	}
	tools, err := s.client.Tools(s.ctx, id, format)
	if err != nil {
		return result{}, err
	}
	if format != catalog.Native {
		return result{document: tools}, nil
	}
	return shown(&tools, func(out *screen, tools *turn.Tools) {
		var definitions []catalog.Definition
		for _, tool := range tools.Tools {
			if definition, ok := tool.(catalog.Definition); ok {
				definitions = append(definitions, definition)
			}
		}
		writeTools(out, definitions, tools.Withheld)
	}), nil
}

func runToolsShow(s *step, id client.TurnID) (result, error) {
	definition, err := s.client.Tool(s.ctx, id, s.firstArg(), s.flags.String("ref"))
	return shown(definition, func(out *screen, d *catalog.Definition) {
		schema := d.InputSchema.Clone()
		_ = schema.Indent(jsontext.WithIndent("  "))
		out.line("%s (%s)\n%s\n\n%s", d.Name, kindOfTool(*d), d.Description, schema)
	}), err
}

func writeTools(out *screen, definitions []catalog.Definition, withheld []string) {
	var rows [][]string
	room := lineCells
	for _, d := range definitions {
		room = min(room, lineCells-len(d.Name)-len("  needs approval  "))
	}
	for _, d := range definitions {
		rows = append(rows, []string{d.Name, kindOfTool(d), shortened(d.Description, max(room, 20))})
	}
	if rows == nil {
		out.line("No tools.")
	} else {
		out.table([]string{"TOOL", "KIND", "DESCRIPTION"}, rows)
	}
	if withheld != nil {
		out.line("Withheld, since their declarations differ: %s", strings.Join(withheld, ", "))
	}
}

func kindOfTool(d catalog.Definition) string {
	switch {
	case d.Governance == nil:
		return "built in"
	case d.ApprovalRequired:
		return "needs approval"
	case d.ReadOnly:
		return "read"
	}
	return "write"
}
