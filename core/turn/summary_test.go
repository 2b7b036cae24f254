package turn

import (
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"

	"bailinghub/core/conversation"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/stores"
)

func TestSummaryKeepsAnUncertainCallAheadOfLaterSuccesses(t *testing.T) {
	c, err := conversation.Open(stores.NewMemory(), "busy")
	if err != nil {
		t.Fatal(err)
	}
	step := func(change func(*conversation.Tx) error) {
		t.Helper()
		if err := c.Update(t.Context(), change); err != nil {
			t.Fatal(err)
		}
	}
	step(func(tx *conversation.Tx) error {
		return tx.Select(conversation.Scope{State: conversation.Ready, Locked: true, Members: []conversation.Member{{Ref: "a"}, {Ref: "b"}}})
	})
	step(func(tx *conversation.Tx) error {
		tx.LinkRun(tx.BeginTurn("1", "Go", false), "a", hub.Run{ID: "run"}, false)
		return nil
	})
	id := func(n int) string { return ledger.ID{Space: c.ID, Turn: "1", Name: fmt.Sprint(n)}.Invocation() }
	for n := range 401 {
		call := &ledger.Call{
			ID: id(n), Key: ledger.RecordName(id(n)), Guard: id(n), Conversation: c.ID, Turn: "1", Actor: ledger.Actor{Ref: "a"}, RunID: "run", Tool: "order_note_add",
		}
		step(func(tx *conversation.Tx) error { return tx.Reserve(t.Context(), tx.Head.Turn, call, true) })
		if n > 0 {
			call.State = ledger.Executed
			if err := c.SaveCall(t.Context(), call); err != nil {
				t.Fatal(err)
			}
		}
	}
	step(func(tx *conversation.Tx) error { return End(tx, conversation.Completed, "Done.") })

	state, err := c.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	frozen, err := state.Completions("1")
	if err != nil {
		t.Fatal(err)
	}
	content := frozen["a"].Content
	var got summary
	if err := json.Unmarshal([]byte(content), &got); err != nil {
		t.Fatal(err)
	}
	if len(content) > 16000 || len(content) < 15700 || got.Total != 401 || got.Omitted != 401-len(got.Invocations) {
		t.Errorf("%d bytes hold %d calls, of %d with %d omitted", len(content), len(got.Invocations), got.Total, got.Omitted)
	}
	if want := (summarizedCall{id(0), "order_note_add", "outcome_unknown", "inspect_original"}); got.Invocations[0] != want || got.Invocations[1].ID != id(400) {
		t.Errorf("it begins with %v", got.Invocations[:2])
	}
}
