package operator

import (
	"bailinghub/core/conversation"
	"bailinghub/core/ledger"
)

// reasons tells why the calls of one conversation were made, reading each turn's message once.
type reasons struct {
	state  *conversation.State
	byTurn map[string]string
}

func reasonsIn(state *conversation.State) reasons { return reasons{state, map[string]string{}} }

// of is "" once the conversation's text is pruned.
func (r reasons) of(call *ledger.Call) (string, error) {
	// The message of a batch's turn lists many rows, so it is the reason of none.
	if call.Reason != "" || r.state.Owner() == ledger.ByBatch {
		return call.Reason, nil
	}
	if message, known := r.byTurn[call.Turn]; known {
		return message, nil
	}
	message, err := r.state.UserMessage(call.Turn)
	r.byTurn[call.Turn] = message
	return message, err
}
