package commands

import (
	"github.com/urfave/cli/v2"

	"bailinghub/core/catalog"
	"bailinghub/core/client"
)

// Limits on input files. They count bytes on disk, so UTF-16 has room too.
const (
	maxMessageFile   = 16 << 20
	maxArgumentsFile = 8 << 20
	maxHistoryFile   = 64 << 20
)

// inConversation adds --conversation to a command's own flags.
func inConversation(flags ...cli.Flag) []cli.Flag {
	return append(flags, stringFlag("conversation", "the host's `ID` for the conversation; default $BAILINGHUB_CONVERSATION"))
}

// inTurn adds --conversation and --turn.
func inTurn(flags ...cli.Flag) []cli.Flag {
	return append(inConversation(flags...), stringFlag("turn", "the host's `ID` for the turn; default $BAILINGHUB_TURN"))
}

func refFlag() cli.Flag {
	return stringFlag("ref", "the authorization to act as, by its `REF`; needed when there are several")
}

const formatNames = "openai, openai-strict, openai-responses, anthropic or gemini"

func formatFlag() cli.Flag {
	return stringFlagOr(string(catalog.Native), "format", "declare tools for a `PROVIDER`: native (default), "+formatNames)
}

// format reads a flag that names a provider's format.
func (s *step) format(flag string) (catalog.Format, error) {
	var names []string
	for _, format := range catalog.Formats() {
		names = append(names, string(format))
	}
	format, err := s.choice(flag, names...)
	return catalog.Format(format), err
}

// conversation is the id that the flags or the environment name.
func (s *step) conversation() (string, error) {
	id := s.setting("conversation", "CONVERSATION")
	if id == "" {
		return "", s.usage("no conversation: give --conversation or set BAILINGHUB_CONVERSATION")
	}
	return id, nil
}

// withConversation adapts a command that works on one conversation.
func withConversation(run func(s *step, id string) (result, error)) func(*step) (result, error) {
	return func(s *step) (result, error) {
		id, err := s.conversation()
		if err != nil {
			return result{}, err
		}
		return run(s, id)
	}
}

// withTurn adapts a command that works on one turn.
func withTurn(run func(*step, client.TurnID) (result, error)) func(*step) (result, error) {
	return withConversation(func(s *step, conversationID string) (result, error) {
		id := client.TurnID{Conversation: conversationID, Turn: s.setting("turn", "TURN")}
		if id.Turn == "" {
			return result{}, s.usage("no turn: give --turn or set BAILINGHUB_TURN")
		}
		return run(s, id)
	})
}

// revision reads a revision flag, nil if it was not given.
func (s *step) revision(flag string) *int64 {
	if !s.flags.IsSet(flag) {
		return nil
	}
	return new(int64(s.flags.Int(flag)))
}

// shown pairs the client's answer with its text, which is skipped if the call
// failed without one.
func shown[T any](document *T, text func(*screen, *T)) result {
	if document == nil {
		return result{}
	}
	return result{document: document, text: func(out *screen) { text(out, document) }}
}
