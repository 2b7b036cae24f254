package conversation

import (
	"bailinghub/core/hub"
	"bailinghub/stores"
)

// The Hub has no look-up for runs. If the answer to a start is lost, only the
// same request can learn the run. That request holds the user's message, so it
// is repeated only if it is known to have been sent.

// Starts is what is known of the attempts to start a run, until one is answered.
// The first is not counted, which saves a healthy turn a write.
type Starts struct {
	Repeats int `json:"repeats,omitzero"`
	// Failed counts the attempts that provably started nothing.
	Failed int        `json:"failed,omitzero"`
	Lost   *LostStart `json:"lost,omitzero"`
}

// LostStart is a start that was sent and got no answer. Its input is kept apart.
type LostStart struct {
	Bound             bool   `json:"bound,omitzero"`
	KnowledgeDelivery string `json:"knowledge_delivery,omitempty"`
	// Tries counts the deliveries that sent it again in vain.
	Tries int `json:"tries,omitzero"`
}

// maxTries keeps a start that the Hub always fails from staying pending for ever.
const maxTries = 3

// Unconfirmed reports a run that the Hub may have, without our knowing its id.
func (r Run) Unconfirmed() bool { return r.ID == "" && r.Starts.Failed <= r.Starts.Repeats }

var inputKind = stores.Kind[string]{Schema: "bailinghub.run-input", Version: 1, Limit: 1 << 20}

func (c *Conversation) inputName(turn, ref string) string {
	return "outbox/input-" + c.turnKey(turn) + "-" + ref
}

// FreezeQuery returns the input for a target's run. That is its first query,
// kept until the Hub answers, since a retry must be identical.
func (tx *Tx) FreezeQuery(turn *Turn, ref, query string) (string, error) {
	tx.RepeatStart(turn, ref)
	switch run, tried := turn.Runs[ref]; {
	case !tried:
		turn.setRun(ref, Run{QueryDigest: tx.Head.Digest(query)})
		writePart(tx, inputKind, tx.inputName(turn.ID, ref), query)
		tx.putTurn(turn)
	case run.QueryDigest == tx.Head.Digest(query):
	case run.ID == "":
		return readPart(tx.State, inputKind, tx.inputName(turn.ID, ref))
	default:
		return "", nil
	}
	return query, nil
}

func (tx *Tx) dropInput(turn, ref string, run Run) {
	if run.QueryDigest != "" || run.Starts.Lost != nil {
		tx.removeAfter(tx.inputName(turn, ref))
	}
}

func (tx *Tx) changeStarts(turn *Turn, ref string, change func(*Starts)) {
	if run, tried := turn.Runs[ref]; tried && run.ID == "" {
		change(&run.Starts)
		turn.setRun(ref, run)
		tx.putTurn(turn)
	}
}

// RepeatStart must precede every attempt to start a run but the first.
func (tx *Tx) RepeatStart(turn *Turn, ref string) {
	tx.changeStarts(turn, ref, func(starts *Starts) { starts.Repeats++ })
}

// FailStart records an attempt that was never sent, or that the Hub refused.
func (tx *Tx) FailStart(turn *Turn, ref string) {
	tx.changeStarts(turn, ref, func(starts *Starts) { starts.Failed++ })
}

// LoseStart keeps the first request that was sent and got no answer.
func (tx *Tx) LoseStart(turn *Turn, ref string, request hub.TurnRequest) {
	if run := turn.Runs[ref]; run.ID != "" || run.Starts.Lost != nil || turn.Status == Cancelled || tx.Head.Closed() {
		return
	}
	tx.changeStarts(turn, ref, func(starts *Starts) {
		starts.Lost = &LostStart{Bound: request.Task != nil, KnowledgeDelivery: request.KnowledgeDelivery}
	})
	writePart(tx, inputKind, tx.inputName(turn.ID, ref), request.Input)
	if !turn.Open() {
		tx.owe(turn.ID, ref, "")
	}
}

// StartRequest is the request that starts a run of a turn.
func (s *State) StartRequest(turn, input, knowledgeDelivery string) hub.TurnRequest {
	request := hub.TurnRequest{
		ConversationID: s.HubID(), TurnID: s.HubTurnID(turn), MessageID: s.HubMessageID("user", turn),
		Input: input, KnowledgeDelivery: knowledgeDelivery,
	}
	if task := s.Head.Task; task != nil {
		request.Task = (*hub.TaskBinding)(task.Binding)
	}
	return request
}

func (s *State) lostStart(owed Owed) (*Turn, *LostStart, error) {
	turn, err := s.StartedTurn(owed.Turn)
	if err != nil {
		return nil, nil, err
	}
	return turn, turn.Runs[owed.Ref].Starts.Lost, nil
}

// LostRequest is the start, as it was sent, of a run that is owed a completion
// and has no id yet.
func (s *State) LostRequest(owed Owed) (hub.TurnRequest, error) {
	_, lost, err := s.lostStart(owed)
	if err == nil && lost == nil {
		err = stores.Corrupt(s.key("head"), "it owes a completion to a run that was never started")
	}
	if err != nil {
		return hub.TurnRequest{}, err
	}
	input, err := readPart(s, inputKind, s.inputName(owed.Turn, owed.Ref))
	request := s.StartRequest(owed.Turn, input, lost.KnowledgeDelivery)
	if !lost.Bound {
		request.Task = nil
	}
	return request, err
}

// MissLostStart records that sending a lost start again did not learn the run.
// After a refusal, or a few tries, its completion is no longer owed.
func (tx *Tx) MissLostStart(owed Owed, refused bool) (givenUp bool, err error) {
	turn, lost, err := tx.lostStart(owed)
	if err != nil || lost == nil {
		return false, err
	}
	lost.Tries++
	tx.putTurn(turn)
	if !refused && lost.Tries < maxTries {
		return false, nil
	}
	tx.dropInput(turn.ID, owed.Ref, turn.Runs[owed.Ref])
	return true, tx.SettleOwed(owed, nil)
}
