package conversation

import (
	"sort"
	"strings"

	"bailinghub/core/hub"
)

// UserMessage reads the message that began a turn. It is "" once the text is pruned.
func (s *State) UserMessage(turnID string) (string, error) {
	if !s.Scope.Business() || s.Head.Pruned {
		return "", nil
	}
	turn, err := s.Turn(turnID)
	if turn == nil {
		return "", err
	}
	before, err := s.cursorAt(turn.FirstEvent)
	if err != nil {
		return "", err
	}
	var message strings.Builder
	for event, err := range s.Events(before) {
		if err != nil {
			return "", err
		}
		// Only the first part of a message has a digest.
		if event.Kind != hub.UserMessage || event.Digest != "" && message.Len() > 0 {
			break
		}
		message.WriteString(event.Text())
	}
	return message.String(), nil
}

// cursorAt finds the place after an event, without reading a long transcript from its start.
func (s *State) cursorAt(sequence int) (cursor Cursor, err error) {
	segments := sort.Search(s.Head.Outbox.Segments, func(i int) bool {
		var events []Event
		if err == nil {
			events, err = readPart(s, segmentKind, segmentName(i+1))
		}
		return len(events) == 0 || events[len(events)-1].Sequence > sequence
	})
	return Cursor{Sequence: sequence, Segment: segments}, err
}
