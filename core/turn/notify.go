package turn

import (
	"context"

	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/text"
)

// Notified is what became of something that the host told its user outside a turn.
type Notified struct {
	Conversation string `json:"conversation"`
	InvocationID string `json:"invocation_id"`
	Replayed     bool   `json:"replayed"`
	// Reported is false if the call had no outcome to report when the text was saved.
	Reported bool `json:"reported"`
	// Delivered is false while the text waits, as for the running turn to end.
	Delivered bool `json:"delivered"`
}

// Notify archives what the host told the user about a call, and marks the call
// reported. It starts no run, and leaves a running turn alone.
func Notify(ctx context.Context, g scope.Group, invocationID, message string) (*Notified, error) {
	if text.Blank(message) {
		return nil, fault.InvalidInput.New("the message is blank")
	}
	done := &Notified{Conversation: g.ID, InvocationID: invocationID}
	var call *ledger.Call
	var turnRuns bool
	err := g.Update(ctx, func(tx *conversation.Tx) (err error) {
		switch call, err = tx.Ledger().ByInvocation(tx.Context(), invocationID); {
		case err != nil:
			return err
		case call == nil || !tx.Knows(call):
			return fault.InvocationUnbound.New("this conversation has no such invocation")
		case tx.Head.Pruned || tx.Scope.State == conversation.Unselected:
			return fault.ConversationClosed.New("this conversation was pruned, so it takes no more text")
		case !tx.Scope.Business():
			return tx.Scope.RequireBusiness()
		}
		var current bool
		done.Replayed, current, err = tx.SaveNotice(call, message)
		done.Reported, turnRuns = current && !call.Unfinished(), tx.Head.Turn != nil
		if err == nil && done.Reported && call.Conversation == g.ID {
			return tx.MarkReported(call)
		}
		return err
	})
	if err == nil && done.Reported && call.Conversation != g.ID {
		// The text comes first: a kill in between repeats the news, and never loses it.
		err = markReportedElsewhere(ctx, g, call)
	}
	if err != nil {
		return nil, err
	}
	if turnRuns {
		return done, nil
	}
	sent, err := delivery.Send(ctx, g, delivery.Options{})
	done.Delivered = sent.Delivered
	return done, err
}

func markReportedElsewhere(ctx context.Context, g scope.Group, call *ledger.Call) error {
	earlier, err := scope.Open(g.Connections, call.Conversation)
	if err != nil {
		return err
	}
	return earlier.MarkReported(ctx, call)
}
