package turn

import (
	"testing"

	"bailinghub/core/conversation"
	"bailinghub/core/scope"
	"bailinghub/stores"
)

func TestStoredIDsWithSpacesStillWork(t *testing.T) {
	c, _ := conversation.Open(stores.NewMemory(), "ticket ")
	err := c.Update(t.Context(), func(tx *conversation.Tx) error {
		// An owner's conversation is not checked, and stands in for an old one.
		if err := tx.Select(conversation.Scope{State: conversation.NeedsSelection, Owner: conversation.Owner{Command: "call"}}); err != nil {
			return err
		}
		if err := tx.Select(conversation.Scope{State: conversation.Ready, Locked: true, Members: []conversation.Member{{Ref: "a"}}}); err != nil {
			return err
		}
		tx.BeginTurn(" 1", "Go", false)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, turn, _, err := begin(t.Context(), scope.Group{Conversation: c}, StartRequest{Turn: " 1", Message: "Go"}); err != nil || !turn.Open() {
		t.Errorf("got %+v, %v", turn, err)
	}
}
