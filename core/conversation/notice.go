package conversation

import (
	"bailinghub/core/digests"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
)

// SaveNotice saves what the host told its user about a call, once. current is false
// if the text was first saved before the call got the outcome that it now has.
func (tx *Tx) SaveNotice(call *ledger.Call, content string) (replayed, current bool, err error) {
	id := "notice " + call.ID + " " + tx.Head.MessageDigest(hub.AssistantMessage, content)
	name := "notice-" + digests.Of(id)[:32]
	if known, err := tx.entry(name); err != nil || known.Note != "" {
		return err == nil, known.Note == outcomeOf(call), err
	}
	if !tx.Head.Abandoned {
		if err := tx.RequireRoom(content); err != nil {
			return false, false, err
		}
	}
	tx.journal(name, entry{Note: outcomeOf(call)})
	return false, true, tx.SaveAside(call.Turn, id, hub.AssistantMessage, content)
}
