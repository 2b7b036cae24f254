package turn

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
	"bailinghub/core/text"
)

// CompleteRequest is how the host ends a turn.
type CompleteRequest struct {
	Turn    string
	Status  string
	Message string
	Model   string
	Usage   hub.Usage
}

// Completed is an ended turn and how far its delivery got.
type Completed struct {
	Mode     string `json:"mode"`
	Status   string `json:"status"`
	Replayed bool   `json:"replayed,omitzero"`
	// OpenCalls counts the calls of the conversation that still need a result.
	OpenCalls int `json:"open_calls"`
	delivery.Result
}

const (
	maxModelUnits = 191
	runtimeLabel  = "bailinghub-cli"
	cutMarker     = "\n[Cut here. The conversation archive has the whole answer.]"
)

// Complete closes the turn, freezes what each run will get, and delivers.
func Complete(ctx context.Context, g scope.Group, request CompleteRequest) (*Completed, error) {
	if request.Model != "" && !text.IsLine(request.Model, maxModelUnits) {
		return nil, fault.InvalidInput.New("the model name must be one line of at most %d characters", maxModelUnits)
	}
	usage, _ := json.Marshal(request.Usage)
	done := &Completed{Mode: "business", Status: request.Status}
	var conflict error
	var unconfirmed, sendLate bool
	err := g.Update(ctx, func(tx *conversation.Tx) error {
		if tx.Scope.Chat() {
			done.Mode = "chat"
			return nil
		}
		turn, err := tx.StartedTurn(request.Turn)
		if err != nil {
			return err
		}
		digest := tx.Head.Digest(request.Status, request.Message, request.Model, string(usage))
		done.OpenCalls, done.Replayed = len(tx.Head.OpenCalls), !turn.Open()
		unconfirmed = slices.ContainsFunc(slices.Collect(maps.Values(turn.Runs)), conversation.Run.Unconfirmed)
		switch {
		case turn.Open():
			return end(tx, request, digest)
		case turn.EndDigest == digest, turn.EndDigest == "" && turn.Status == request.Status && text.Blank(request.Message):
			return nil
		case turn.Answered:
			return fault.IDConflict.New("this turn was completed with other content").Next("Repeat the original completion, or start a new turn.")
		}
		conflict, sendLate = tooLate(tx.State, turn, request.Message), tx.Head.Turn == nil && !text.Blank(request.Message)
		return tx.SaveAside(turn.ID, "answer "+tx.Head.MessageDigest(hub.AssistantMessage, request.Message), hub.AssistantMessage, request.Message)
	})
	if err == nil && sendLate {
		// No other completion may follow. What this cannot deliver stays pending.
		_, _ = delivery.Send(ctx, g, delivery.Options{})
	}
	if err := cmp.Or(err, conflict); err != nil {
		return nil, err
	}
	done.Result, err = delivery.Send(ctx, g, delivery.Options{})
	if unconfirmed {
		err = cmp.Or(err, done.countUnconfirmed(ctx, g, request.Turn))
	}
	return done, err
}

// countUnconfirmed reports the turn's runs that no delivery will ever complete.
func (c *Completed) countUnconfirmed(ctx context.Context, g scope.Group, turnID string) error {
	view, err := Show(ctx, g, turnID)
	if err != nil {
		return err
	}
	c.NoteUnconfirmed(len(slices.DeleteFunc(view.Runs, func(run RunView) bool { return !run.Unconfirmed || run.Undelivered })))
	return nil
}

// tooLate is the answer to text for a turn that has ended.
func tooLate(state *conversation.State, turn *conversation.Turn, content string) error {
	if text.Blank(content) || state.Head.Pruned {
		return fault.TurnClosed.New("this turn has already ended as %s", turn.Status)
	}
	return fault.TurnClosed.New("this turn has already ended as %s, so the text is saved for the archive as a turn of its own", turn.Status)
}

// End closes the open turn when the client, not the host, decides to.
func End(tx *conversation.Tx, status, answer string) error {
	return end(tx, CompleteRequest{Status: status, Message: answer}, "")
}

func end(tx *conversation.Tx, request CompleteRequest, digest string) error {
	turn := tx.Head.Turn
	completions := map[string]hub.Completion{}
	for ref, run := range turn.Runs {
		completion := hub.Completion{MessageID: tx.HubMessageID("assistant", turn.ID), Status: request.Status, Runtime: runtimeLabel}
		// The combined answer may hold other members' data, so only a scope of one gets it.
		if len(tx.Scope.Members) == 1 {
			completion.Content, completion.Model, completion.Usage = answerForRun(request), request.Model, request.Usage
		} else {
			var err error
			if completion.Content, err = summarize(tx.State, turn, ref); err != nil {
				return err
			}
		}
		if run.Calls > 0 && completion.Usage.ToolCalls == nil {
			completion.Usage.ToolCalls = new(float64(run.Calls))
		}
		completions[ref] = completion
	}
	tx.EndTurn(conversation.Ending{Status: request.Status, Answer: request.Message, Digest: digest, Completions: completions})
	return tx.SequenceAsides()
}

// answerForRun is never blank, which the Hub refuses for any status.
func answerForRun(request CompleteRequest) string {
	answer, rest := text.Cut(request.Message, hub.MaxMessageUnits)
	switch {
	case text.Blank(request.Message):
		return "[The turn ended as " + request.Status + " with no visible answer.]"
	case rest != "":
		answer, _ = text.Cut(answer, hub.MaxMessageUnits-len(cutMarker))
		answer += cutMarker
	}
	return text.ShowControls(answer)
}

// AddMessage archives further visible text in a turn. If that has ended, the
// text is archived as a turn of its own, and the host is told by TurnClosed.
func AddMessage(ctx context.Context, g scope.Group, turnID, id, kind, content string) (mode string, replayed bool, err error) {
	if err := hostid.Check("message id", id); err != nil {
		return "", false, err
	}
	if err := checkLength(content); err != nil && kind == hub.UserMessage {
		return "", false, err
	}
	var late error
	err = g.Update(ctx, func(tx *conversation.Tx) error {
		mode = "chat"
		if tx.Scope.Chat() {
			return nil
		}
		turn, err := tx.StartedTurn(turnID)
		mode = "business"
		if err != nil {
			return err
		}
		replayed, err = tx.AddMessage(turn, id, kind, content)
		if !replayed && !turn.Open() {
			late = tooLate(tx.State, turn, content)
		}
		return err
	})
	return mode, replayed, cmp.Or(err, late)
}
