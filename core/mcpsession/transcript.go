package mcpsession

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/text"
)

// A model may hand over the user's request and its own answer. Each pair then gets a
// turn, as with a host. The model decides when, so these turns never reset the
// duplicate guard, and never end under another's call.

type requestInput struct {
	Message string `json:"user_input"`
}

type recorded struct {
	Recorded bool `json:"recorded"`
	briefing
}

func (p *participant) recordRequest(ctx context.Context, input requestInput) (*recorded, error) {
	// The turn can be taken over only with its message as the archive has it.
	message := text.ShowControls(input.Message)
	if err := checkText("user_input", message); err != nil {
		return nil, err
	}
	p.starting.Lock()
	defer p.starting.Unlock()
	p.answer = answerInput{}
	if _, err := p.start(ctx, message); err != nil {
		return nil, err
	}
	return &recorded{true, p.takeBriefing()}, nil
}

func checkText(name, content string) error {
	if text.Blank(content) || text.Units(content) > hub.MaxMessageUnits {
		return fault.InvalidArguments.New("%s must be 1-%d characters", name, hub.MaxMessageUnits)
	}
	return nil
}

// makeWayFor ends the open turn. If that must stay open, the message joins it.
func (p *participant) makeWayFor(tx *conversation.Tx, message string) error {
	if open := tx.Head.Turn; open.MessageDigest == tx.Head.Digest(message) && onlyBegan(&tx.Head) {
		return nil
	}
	if p.worksAlone(tx) {
		if err := endTurn(tx, true); err != nil || tx.Head.Turn == nil {
			return err
		}
	}
	return addMessage(tx, hub.UserMessage, message)
}

// onlyBegan reports an open turn with no call and no text after its first message,
// so that the same message again is a retry.
func onlyBegan(head *conversation.Head) bool {
	lastEvent := head.Turn.FirstEvent + 1
	for _, run := range head.Turn.Runs {
		if run.Calls > 0 {
			return false
		}
		if run.ID != "" {
			lastEvent++
		}
	}
	return head.Outbox.Events <= lastEvent
}

// worksAlone reports that no other server, and no other call to this one, uses the open turn.
func (p *participant) worksAlone(tx *conversation.Tx) bool {
	return p.calls.Load() == 1 && len(tx.Head.Servers) == 1
}

// addMessage never takes equal text for a retry, since people do say "yes" twice.
func addMessage(tx *conversation.Tx, kind, content string) error {
	if err := tx.RequireRoom(content); err != nil {
		return err
	}
	_, err := tx.AddMessage(tx.Head.Turn, rand.Text(), kind, content)
	return err
}

type answerInput struct {
	Content string `json:"content"`
	Status  string `json:"status"`
}

func (p *participant) recordAnswer(ctx context.Context, input answerInput) (*recorded, error) {
	input.Status = cmp.Or(input.Status, conversation.Completed)
	if !slices.Contains([]string{conversation.Completed, conversation.Failed, conversation.Cancelled}, input.Status) {
		return nil, fault.InvalidArguments.New("status must be completed, failed or cancelled")
	}
	if err := checkText("content", input.Content); err != nil {
		return nil, err
	}
	if err := p.saveAnswer(ctx, input); err != nil {
		return nil, err
	}
	// The text is saved, and what cannot be sent now goes with the next delivery.
	_, _ = delivery.Send(ctx, p.Group, delivery.Options{})
	return &recorded{Recorded: true}, nil
}

func (p *participant) saveAnswer(ctx context.Context, input answerInput) error {
	p.starting.Lock()
	defer p.starting.Unlock()
	state, err := p.Read(ctx)
	if err != nil || state.Head.Turn == nil && p.answer == input {
		return err
	}
	var unstarted error
	if state.Head.Turn == nil {
		// A turn is saved before the Hub is asked, and can then take the answer.
		_, unstarted = p.start(ctx, "")
	}
	err = p.join(ctx, func(tx *conversation.Tx) error {
		if tx.Head.Turn == nil {
			return cmp.Or(unstarted, error(fault.TurnClosed.New("the turn has just ended")))
		}
		if p.worksAlone(tx) {
			if err := endTurnWith(tx, true, input.Status, input.Content); err != nil || tx.Head.Turn == nil {
				return err
			}
		}
		return addMessage(tx, hub.AssistantMessage, input.Content)
	})
	if err == nil {
		p.answer = input
	}
	return err
}
