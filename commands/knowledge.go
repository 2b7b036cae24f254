package commands

import (
	"strings"

	"bailinghub/core/client"
	"bailinghub/core/hub"
	"bailinghub/core/knowledge"
)

func knowledgeCommand() *command {
	return &command{
		name: "knowledge", summary: "Search and read a workspace's reference documents", example: `bailinghub knowledge search "return policy"`, forModel: true,
		children: []*command{{
			name: "search", args: "QUERY...", summary: "Find up to three documents", example: `bailinghub knowledge search "return policy"`, forModel: true,
			flags: inTurn(refFlag(), intFlag("limit", "return at most `N` documents, 1-3")), run: withTurn(runKnowledgeSearch),
		}, {
			name: "read", args: "DOCUMENT", summary: "Read a page of a document that this turn's search found", forModel: true,
			example: `bailinghub knowledge read "$(bailinghub knowledge search returns --get hints.0.ref)"`,
			flags:   inTurn(refFlag(), stringFlag("cursor", "continue from the previous page's next_cursor `VALUE`")), run: withTurn(runKnowledgeRead),
		}},
	}
}

func runKnowledgeSearch(s *step, id client.TurnID) (result, error) {
	found, err := s.client.SearchKnowledge(s.ctx, id, knowledge.Query{Query: strings.Join(s.args, " "), Ref: s.flags.String("ref"), Limit: s.flags.Int("limit")})
	return shown(found, func(out *screen, found *knowledge.Answer[hub.Hints]) {
		for _, hint := range found.Content.Hints {
			out.line("%s\n  %s\n  %s", hint.Title, strings.Join(strings.Fields(hint.Summary), " "), hint.Ref)
		}
		if found.Content.Status == "partial" {
			out.line("Some sources could not be searched.")
		} else if len(found.Content.Hints) == 0 {
			out.line("Nothing found.")
		}
	}), err
}

func runKnowledgeRead(s *step, id client.TurnID) (result, error) {
	page, err := s.client.ReadKnowledge(s.ctx, id, knowledge.Page{Document: s.firstArg(), Cursor: s.flags.String("cursor"), Ref: s.flags.String("ref")})
	return shown(page, func(out *screen, page *knowledge.Answer[hub.Page]) {
		out.line("%s\n\n%s", page.Content.Title, page.Content.Content)
		if cursor := page.Content.NextCursor; cursor != nil {
			out.line("\nThere is more: --cursor %s", *cursor)
		} else if page.Content.Truncated {
			out.line("\nThe document goes on, but the Hub serves no more of it.")
		}
	}), err
}
