package conversation

import (
	"maps"
	"slices"

	"bailinghub/core/hub"
	"bailinghub/stores"
)

var completionsKind = stores.Kind[map[string]completion]{Schema: "bailinghub.completions", Version: 1, Limit: 4 << 20}

// completion is frozen when its turn ends, since every retry must be equal.
type completion struct {
	MessageID string `json:"assistant_message_id"`
	Status    string `json:"status"`
	Content   string `json:"content"`
	Model     string `json:"model,omitempty"`
	Runtime   string `json:"runtime,omitempty"`
	Usage     usage  `json:"usage,omitzero"`
}

type usage struct {
	InputTokens       *float64 `json:"input_tokens,omitzero"`
	CachedInputTokens *float64 `json:"cached_input_tokens,omitzero"`
	OutputTokens      *float64 `json:"output_tokens,omitzero"`
	TotalTokens       *float64 `json:"total_tokens,omitzero"`
	ToolCalls         *float64 `json:"tool_calls,omitzero"`
	CostUSD           *float64 `json:"cost_usd,omitzero"`
}

func (c *Conversation) completionsName(turn string) string {
	return "outbox/completions-" + c.turnKey(turn)
}

func (tx *Tx) freezeCompletions(turn string, byRef map[string]hub.Completion) {
	frozen := map[string]completion{}
	for ref, c := range byRef {
		frozen[ref] = completion{c.MessageID, c.Status, c.Content, c.Model, c.Runtime, usage(c.Usage)}
	}
	writePart(tx, completionsKind, tx.completionsName(turn), frozen)
}

// Owed is a completion that the Hub has not acknowledged.
type Owed struct {
	Turn string `json:"turn"`
	Ref  string `json:"ref"`
	// RunID is empty until a lost start has been repeated.
	RunID   string   `json:"run_id"`
	Refusal *Refusal `json:"refusal,omitzero"`
}

func (h *Head) owedAt(turn, ref string) int {
	return slices.IndexFunc(h.Owed, func(o Owed) bool { return o.Turn == turn && o.Ref == ref })
}

// Owes reports that a member's run in a turn has yet to get its completion.
func (h *Head) Owes(turn, ref string) bool { return h.owedAt(turn, ref) >= 0 }

func (tx *Tx) owe(turn, ref, runID string) {
	if i := tx.Head.owedAt(turn, ref); i >= 0 {
		tx.Head.Owed[i].RunID = runID
	} else if !tx.Head.Outbox.LostRun(runID) {
		tx.Head.Owed = append(tx.Head.Owed, Owed{Turn: turn, Ref: ref, RunID: runID})
	}
}

// Completions reads what was frozen for an ended turn's runs, by ref.
func (s *State) Completions(turn string) (map[string]hub.Completion, error) {
	frozen, err := readPart(s, completionsKind, s.completionsName(turn))
	byRef := map[string]hub.Completion{}
	for ref, c := range frozen {
		byRef[ref] = hub.Completion{MessageID: c.MessageID, Status: c.Status, Content: c.Content, Model: c.Model, Runtime: c.Runtime, Usage: hub.Usage(c.Usage)}
	}
	return byRef, err
}

// CheckCompletions finds damage in what Completions would read.
func (s *State) CheckCompletions(turn string) error {
	return checkPart(s, completionsKind, s.completionsName(turn))
}

// SettleOwed records the Hub's answer to a completion: nil for accepted.
func (tx *Tx) SettleOwed(owed Owed, refusal *Refusal) error {
	i := tx.Head.owedAt(owed.Turn, owed.Ref)
	if i < 0 {
		return nil
	}
	tx.changed = true
	if refusal != nil {
		tx.Head.Owed[i].Refusal = refusal
		return nil
	}
	tx.Head.Owed = slices.Delete(tx.Head.Owed, i, i+1)
	if slices.ContainsFunc(tx.Head.Owed, func(o Owed) bool { return o.Turn == owed.Turn }) {
		return nil
	}
	turn, err := tx.StartedTurn(owed.Turn)
	if err != nil {
		return err
	}
	// A run that has not answered yet may still need its completion.
	if !slices.ContainsFunc(slices.Collect(maps.Values(turn.Runs)), func(run Run) bool { return run.ID == "" }) {
		tx.removeAfter(tx.completionsName(owed.Turn))
	}
	return nil
}
