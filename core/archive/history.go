package archive

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
)

// Message is one piece of visible text from the host's history.
type Message struct {
	Kind string
	// Blocks is the message's text, in as many pieces as the provider made of it.
	Blocks []string
}

// KindOf maps a chat role to the kind of event, "" for one that is not visible.
func KindOf(role string) string {
	return map[string]string{"user": hub.UserMessage, "assistant": hub.AssistantMessage}[role]
}

// HasUserMessage reports a history that proves its conversation has started.
func HasUserMessage(history []Message) bool {
	return slices.ContainsFunc(history, func(m Message) bool { return m.Kind == hub.UserMessage })
}

// ParseHistory reads chat messages, as a JSON array or JSON Lines, and keeps
// what a person saw. Tool calls, tool results and reasoning are not visible.
func ParseHistory(history []byte) ([]Message, error) {
	// A host that cuts a long text can leave half an emoji. That matters only in what is compared.
	lenient := jsontext.AllowInvalidUTF8(true)
	decoder := jsontext.NewDecoder(bytes.NewBuffer(history), lenient)
	inArray := decoder.PeekKind() == '['
	if inArray {
		_, _ = decoder.ReadToken()
	}
	var messages []Message
	for n := 1; ; n++ {
		if inArray && decoder.PeekKind() == ']' {
			_, _ = decoder.ReadToken()
			if !text.Blank(string(history[decoder.InputOffset():])) {
				return nil, fault.InvalidInput.New("the history has more text after its array")
			}
			return messages, nil
		}
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return messages, nil
		}
		if err != nil {
			return nil, fault.InvalidInput.New("message %d of the history is not valid JSON", n).Detailed("%v", err)
		}
		message, ok := visible(gjson.ParseBytes(value))
		if !ok {
			return nil, fault.InvalidInput.New("message %d of the history is not an object with a known role and text content", n).
				Next(`Give {"role": "user", "content": "…"} objects, as a JSON array or one to a line.`)
		}
		if said := strings.Join(message.Blocks, ""); strings.ContainsRune(said, utf8.RuneError) && !value.IsValid() {
			return nil, fault.InvalidInput.New("message %d of the history has text that is not valid Unicode", n)
		}
		if message.Kind != "" && !text.Blank(strings.Join(message.Blocks, "")) {
			messages = append(messages, message)
		}
	}
}

// visible refuses a shape that it does not know: to pass over it could hide a gap.
func visible(item gjson.Result) (message Message, ok bool) {
	role, content := item.Get("role").Str, item.Get("content")
	message.Kind = KindOf(role)
	switch {
	case !item.IsObject():
		return message, false
	case (role == "user" || role == "model") && item.Get("parts").IsArray() && !content.Exists():
		return geminiMessage(role, item.Get("parts"))
	case role == "":
		// An item of OpenAI's responses has a type, and no role unless it is a message.
		kind := item.Get("type").Str
		return message, kind != "" && kind != "message" && content.Type != gjson.String && !item.Get("message").Exists()
	case message.Kind == "":
		return message, slices.Contains([]string{"system", "developer", "tool", "function"}, role)
	case content.IsArray():
		message.Blocks, ok = textBlocks(content)
		return message, ok
	case content.Type == gjson.String:
		message.Blocks = []string{content.Str}
		return message, true
	case item.Get("refusal").Type == gjson.String:
		message.Blocks = []string{item.Get("refusal").Str}
	}
	return message, content.Type == gjson.Null && (role == "assistant" || content.Exists())
}

func textBlocks(content gjson.Result) (blocks []string, ok bool) {
	for _, block := range content.Array() {
		var said gjson.Result
		switch block.Get("type").Str {
		case "":
			return nil, false
		case "text", "input_text", "output_text":
			said = block.Get("text")
		case "refusal":
			said = block.Get("refusal")
		default:
			continue
		}
		if said.Type != gjson.String {
			return nil, false
		}
		blocks = append(blocks, said.Str)
	}
	return blocks, true
}

func geminiMessage(role string, parts gjson.Result) (message Message, ok bool) {
	if message.Kind = hub.UserMessage; role == "model" {
		message.Kind = hub.AssistantMessage
	}
	for _, part := range parts.Array() {
		switch said := part.Get("text"); {
		case !part.IsObject() || said.Type != gjson.String && said.Type != gjson.Null:
			return message, false
		case said.Type == gjson.String && !part.Get("thought").Bool():
			message.Blocks = append(message.Blocks, said.Str)
		}
	}
	return message, true
}
