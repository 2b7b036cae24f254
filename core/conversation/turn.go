package conversation

import (
	"context"
	"maps"
	"slices"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
	"bailinghub/core/text"
)

// The statuses that end a turn.
const (
	Completed = "completed"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// Turn is one user message and everything that it led to.
type Turn struct {
	ID string `json:"id"`
	// Status is empty while the turn is open.
	Status        string `json:"status,omitempty"`
	MessageDigest string `json:"message_digest"`
	// EndDigest covers what the host completed it with, and is empty if it was
	// ended for the host. Answered says whether that included text.
	EndDigest string `json:"end_digest,omitempty"`
	Answered  bool   `json:"answered,omitzero"`
	// OnDemand is the host's choice of knowledge delivery, and Knowledge says
	// that a run has it.
	OnDemand  bool           `json:"on_demand,omitzero"`
	Knowledge bool           `json:"knowledge,omitzero"`
	Runs      map[string]Run `json:"runs,omitempty"`
	// Used lists the tools called since the window was stored, latest first.
	Used []string `json:"used,omitempty"`
	// FirstEvent is the sequence of its turn_start.
	FirstEvent int `json:"first_event"`
}

// Run is one member's part in a turn. ID is empty until the Hub has answered.
type Run struct {
	ID     string `json:"id,omitempty"`
	Starts Starts `json:"starts,omitzero"`
	// QueryDigest is set across systems, where a search query starts the run.
	QueryDigest string `json:"query_digest,omitempty"`
	Calls       int    `json:"calls,omitzero"`
}

// Open reports a turn that exists and has not ended.
func (t *Turn) Open() bool { return t != nil && t.Status == "" }

// Started reports a turn with at least one run that the Hub has answered for.
func (t *Turn) Started() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(t.Runs)), func(run Run) bool { return run.ID != "" })
}

// IsOpen reports whether this is the turn that is open.
func (s *State) IsOpen(turnID string) bool { return s.Head.Turn != nil && s.Head.Turn.ID == turnID }

// Turn finds a turn, open or ended. It is nil if it never started.
func (s *State) Turn(id string) (*Turn, error) {
	if s.IsOpen(id) {
		return s.Head.Turn, nil
	}
	ended, err := s.entryInChain("turn-"+s.turnKey(id), sharedTurnName(id))
	return ended.Turn, err
}

// StartedTurn is Turn for a turn that must exist.
func (s *State) StartedTurn(id string) (*Turn, error) {
	if err := s.Scope.RequireBusiness(); err != nil {
		return nil, err
	}
	turn, err := s.Turn(id)
	if err == nil && turn == nil {
		err = fault.TurnNotFound.New("this turn was never started")
	}
	return turn, err
}

// ReadOpen reads the conversation for work that needs this turn to be open.
func (c *Conversation) ReadOpen(ctx context.Context, turnID string) (*State, *Turn, error) {
	state, err := c.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	turn, err := state.OpenTurn(turnID)
	return state, turn, err
}

// OpenTurn is Turn for a turn that must be open.
func (s *State) OpenTurn(id string) (*Turn, error) {
	turn, err := s.StartedTurn(id)
	if err == nil && !turn.Open() {
		err = fault.TurnClosed.New("this turn has ended as %s", turn.Status)
	}
	return turn, err
}

func (tx *Tx) putTurn(turn *Turn) {
	tx.changed = true
	if !turn.Open() {
		tx.journal("turn-"+tx.turnKey(turn.ID), entry{Turn: turn})
	}
}

// The quota keeps room for a turn's own events and a long answer.
const (
	reservedEvents = 128
	reservedBytes  = 1 << 20
)

// RequireRoom says why the conversation can take no new turn, if it cannot.
func (s *State) RequireRoom(message string) error {
	switch outbox := s.Head.Outbox; {
	case s.Head.Closed():
		return fault.ConversationClosed.New("this conversation was abandoned or pruned")
	case outbox.Events+len(s.Scope.Members)+reservedEvents > hub.MaxArchiveEvents || outbox.Bytes+len(message)+reservedBytes > hub.MaxArchiveBytes:
		return fault.ArchiveFull.New("this conversation has nearly filled the Hub's archive quota")
	}
	return nil
}

// BeginTurn saves a turn and its message. No other turn may be open.
func (tx *Tx) BeginTurn(id, message string, onDemand bool) *Turn {
	turn := &Turn{ID: id, MessageDigest: tx.Head.Digest(message), OnDemand: onDemand, Runs: map[string]Run{}, FirstEvent: tx.Head.Outbox.Events + 1}
	if !tx.Scope.CrossSystem() {
		for _, member := range tx.Scope.Members {
			turn.Runs[member.Ref] = Run{}
		}
	}
	tx.Head.Turn = turn
	tx.Head.Turns++
	tx.guardEarlierWrites(id)
	tx.appendEvents(Event{Turn: id, Kind: hub.TurnStart})
	tx.appendMessage(id, hub.UserMessage, message)
	return turn
}

// AddMessage saves further visible text once, and reports whether this id was
// already saved. In an ended turn it is saved as an aside.
func (tx *Tx) AddMessage(turn *Turn, id, kind, content string) (replayed bool, err error) {
	name, digest := "message-"+digests.Of(turn.ID, id)[:32], tx.Head.Digest(kind, content)
	switch known, err := tx.entryInChain(name, name); {
	case err != nil || known.Note == digest:
		return err == nil, err
	case known.Note != "":
		return false, messageConflict()
	}
	if err := hostid.CheckNew("message id", id); err != nil {
		return false, err
	}
	if !turn.Open() {
		return false, tx.SaveAside(turn.ID, "message "+id, kind, content)
	}
	tx.journal(name, entry{Note: digest})
	tx.appendMessage(turn.ID, kind, content)
	return false, nil
}

func (t *Turn) setRun(ref string, run Run) {
	if t.Runs == nil {
		t.Runs = map[string]Run{}
	}
	t.Runs[ref] = run
}

// LinkRun records, once, a run that the Hub started.
// In an ended turn it only adds the link and the completion that is now owed.
func (tx *Tx) LinkRun(turn *Turn, ref string, started hub.Run, onDemand bool) {
	run := turn.Runs[ref]
	if run.ID != "" || tx.Head.Closed() {
		return
	}
	tx.dropInput(turn.ID, ref, run)
	run.ID, run.Starts = started.ID, Starts{}
	turn.setRun(ref, run)
	turn.Knowledge = turn.Knowledge || onDemand
	tx.putTurn(turn)
	tx.appendEvents(Event{Turn: turn.ID, Kind: hub.RunLink, Ref: ref, RunID: run.ID})
	tx.Head.RanUnbound = tx.Head.RanUnbound || started.Task == nil
	if !turn.Open() {
		tx.owe(turn.ID, ref, run.ID)
	}
}

// Ending is how a turn ends.
type Ending struct {
	Status string
	Answer string
	// Digest is empty unless the host itself completed the turn.
	Digest string
	// Completions has one for each of the turn's runs, answered or not.
	Completions map[string]hub.Completion
}

// EndTurn closes the open turn and freezes what each run will get.
func (tx *Tx) EndTurn(ending Ending) {
	turn := tx.Head.Turn
	turn.Status, turn.EndDigest, turn.Answered, turn.Used = ending.Status, ending.Digest, !text.Blank(ending.Answer), nil
	tx.DropClosedCalls()
	tx.noteAnswer(turn)
	tx.Head.Turn = nil
	tx.putTurn(turn)
	tx.appendMessage(turn.ID, hub.AssistantMessage, ending.Answer)
	tx.appendEvents(Event{Turn: turn.ID, Kind: hub.TurnEnd, Status: ending.Status})
	if len(turn.Runs) > 0 {
		tx.freezeCompletions(turn.ID, ending.Completions)
	}
	for _, ref := range slices.Sorted(maps.Keys(turn.Runs)) {
		if run := turn.Runs[ref]; run.ID != "" || run.Starts.Lost != nil && turn.Status != Cancelled {
			tx.owe(turn.ID, ref, run.ID)
		} else {
			tx.dropInput(turn.ID, ref, run)
		}
	}
	if tx.Head.GuardTurn == "" {
		tx.forgetApplied()
	}
}
