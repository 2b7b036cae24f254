package commands

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/urfave/cli/v2"

	"bailinghub/core/archive"
	"bailinghub/core/catalog"
	"bailinghub/core/client"
	"bailinghub/core/conversation"
	"bailinghub/core/text"
	"bailinghub/core/turn"
	"bailinghub/core/words"
)

func turnCommand() *command {
	withMessage := func(what string, flags ...cli.Flag) []cli.Flag {
		return inTurn(append([]cli.Flag{stringFlag("message", what+" `TEXT`"), stringFlag("message-file", "read it from a `FILE`, or - for stdin")}, flags...)...)
	}
	return &command{
		name: "turn", summary: "Start, add to and complete a turn", example: `bailinghub turn start --message "Refund order A-1001"`, forModel: true,
		children: []*command{{
			name: "start", summary: "Save the user's message and get the model's prompt and tools", forModel: true,
			about:   "Ends any other open turn as cancelled. Repeating it continues or replays the same turn.",
			example: `bailinghub turn start --turn 1 --message "Refund order A-1001" --format anthropic`,
			flags: withMessage("the user's", formatFlag(),
				intFlag("scope-revision", "confirm and freeze the draft that has revision `N`"),
				boolFlag("require-scope", "fail rather than fall into ordinary chat"),
				stringFlagOr("inline", "knowledge", "deliver knowledge `inline|on-demand`; default inline")),
			run: withTurn(runTurnStart),
		}, {
			name: "message", summary: "Archive further visible text", forModel: true,
			example: `bailinghub turn message --id note-1 --role assistant --message "Checking the order…"`,
			flags:   withMessage("the", stringFlag("id", "an `ID` that is unique in the turn"), stringFlag("role", "who said it: `user|assistant`")),
			run:     withTurn(runTurnMessage),
		}, {
			name: "complete", summary: "End the turn, and deliver its completion and archive", forModel: true,
			about:   "The turn is closed locally first. Exit 8 means saved but not yet delivered; `bailinghub sync` finishes that.",
			example: `bailinghub turn complete --message "Refunded 12.50." --usage '{"input_tokens":900,"output_tokens":40}'`,
			flags: withMessage("the final answer's", stringFlagOr(conversation.Completed, "status", "how it ended: `completed|failed|cancelled`; default completed"),
				stringFlag("model", "the `NAME` of the model"), stringFlag("usage", "the provider's usage object as `JSON`, or an array of them to sum")),
			run: withTurn(runTurnComplete),
		}, notifyCommand(), {
			name: "show", summary: "Show a turn and its runs, without asking the Hub", example: "bailinghub turn show --get state", forModel: true,
			flags: inTurn(), run: withConversation(runTurnShow),
		}},
	}
}

func (s *step) message(required bool) (string, error) {
	message, given, err := s.textOrFile("message", maxMessageFile)
	if err == nil && required && !given {
		err = s.usage("missing --message or --message-file")
	}
	return message, err
}

// noticeControls says so if archived text had to differ from what was given.
func (s *step) noticeControls(mode, message string) {
	if mode == "business" && text.ShowControls(message) != message {
		s.notice("bailinghub: the Hub refuses control characters, so they are archived as visible pictures such as ␛")
	}
}

func runTurnStart(s *step, id client.TurnID) (result, error) {
	format, err := s.format("format")
	if err != nil {
		return result{}, err
	}
	knowledge, err := s.choice("knowledge", "inline", "on-demand")
	if err != nil {
		return result{}, err
	}
	message, err := s.message(true)
	if err != nil {
		return result{}, err
	}
	started, err := s.client.StartTurn(s.ctx, id, turn.StartRequest{
		Message: message, Format: format, OnDemandKnowledge: knowledge == "on-demand",
		ScopeRevision: s.revision("scope-revision"), RequireScope: s.flags.Bool("require-scope"),
	})
	if err == nil {
		s.noticeControls(started.Mode, message)
	}
	if err == nil && started.BecameChat {
		s.notice("bailinghub: this conversation has no scope, so it is now ordinary chat, for good. For business, run `bailinghub scope set KEY --lock` before a new conversation's first turn.")
	}
	return shown(started, writeStarted), err
}

func writeStarted(out *screen, started *turn.Started) {
	switch {
	case started.Mode == "chat":
		out.line("Ordinary chat: nothing was stored or sent. It stays so; for business, run")
		out.line("`bailinghub scope set` on a new conversation before its first turn.")
		return
	case started.Closed:
		out.line("This turn has already ended. Its old calls still replay.")
		return
	}
	var rows [][]string
	for _, entry := range started.Directory {
		system := entry.Workspace
		if entry.Description != nil {
			system = entry.Description.Name
		}
		rows = append(rows, []string{entry.Ref, entry.Label, system, inWords(entry.State)})
	}
	out.table([]string{"REF", "ACTS AS", "SYSTEM", "STATE"}, rows)
	for _, call := range started.EarlierCalls {
		out.line("Earlier: %s %s", cmp.Or(call.Tool, "an unreadable call"), inWords(call.State))
	}
	if names := businessTools(started.Tools); names != nil {
		out.line("Tools: %s", strings.Join(names, ", "))
	}
}

// businessTools names the offered tools, whatever their format.
func businessTools(tools turn.Tools) (names []string) {
	encoded, _ := encodeDocument(tools, nil)
	listed := gjson.GetBytes(encoded, "tools")
	if declarations := listed.Get("0.functionDeclarations"); declarations.Exists() {
		listed = declarations
	}
	for _, tool := range listed.Array() {
		if name := tool.Get("name").Str + tool.Get("function.name").Str; !catalog.IsReserved(name) {
			names = append(names, name)
		}
	}
	return names
}

func runTurnMessage(s *step, id client.TurnID) (result, error) {
	kind := archive.KindOf(s.flags.String("role"))
	if kind == "" || !s.flags.IsSet("id") {
		return result{}, s.usage("a message needs --id, and --role user or --role assistant")
	}
	message, err := s.message(true)
	if err != nil {
		return result{}, err
	}
	added, err := s.client.AddMessage(s.ctx, id, s.flags.String("id"), kind, message)
	if err == nil {
		s.noticeControls(added.Mode, message)
	}
	return shown(added, func(out *screen, added *client.AddedMessage) {
		if added.Saved {
			out.line("Saved. It is delivered when the turn completes.")
		} else {
			out.line("Nothing to save.")
		}
	}), err
}

func runTurnComplete(s *step, id client.TurnID) (r result, err error) {
	request := turn.CompleteRequest{Model: s.flags.String("model")}
	if request.Status, err = s.choice("status", conversation.Completed, conversation.Failed, conversation.Cancelled); err != nil {
		return r, err
	}
	if s.flags.IsSet("usage") {
		var dropped []string
		if request.Usage, dropped = turn.ParseUsage(s.flags.String("usage")); dropped != nil {
			s.notice("bailinghub: dropped from --usage: %s", strings.Join(dropped, "; "))
		}
	}
	if request.Message, err = s.message(false); err != nil {
		return r, err
	}
	done, err := s.client.CompleteTurn(s.ctx, id, request)
	if done != nil {
		s.noticeControls(done.Mode, request.Message)
	}
	return shown(done, func(out *screen, done *turn.Completed) {
		if done.Mode == "chat" {
			out.line("Ordinary chat: nothing was stored or sent.")
			return
		}
		out.line("Turn %s. %s", done.Status, describeDelivery(done.Result))
		if done.OpenCalls > 0 {
			out.line("Still open: %s. See `bailinghub status`.", words.Count(done.OpenCalls, "call"))
		}
	}), err
}

func runTurnShow(s *step, id string) (result, error) {
	view, err := s.client.Turn(s.ctx, client.TurnID{Conversation: id, Turn: s.setting("turn", "TURN")})
	return shown(view, func(out *screen, v *turn.View) {
		if v.Mode == "chat" {
			out.line("Ordinary chat has no stored turns.")
			return
		}
		out.line("Turn %s is %s.", v.Turn, v.State)
		var rows [][]string
		for _, run := range v.Runs {
			state := "not started"
			switch {
			case run.Undelivered:
				state = "completion undelivered"
			case run.Unconfirmed:
				state = "unconfirmed"
			case run.Started:
				state = "started"
			}
			rows = append(rows, []string{run.Ref, state, strconv.Itoa(run.Calls)})
		}
		out.table([]string{"REF", "RUN", "CALLS"}, rows)
	}), err
}
