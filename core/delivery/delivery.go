// Package delivery gets the completions and the archive of a conversation to the Hub.
package delivery

import (
	"context"
	"slices"
	"sync/atomic"

	"bailinghub/core/archive"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
)

// Options narrows or widens a delivery.
type Options struct {
	ArchiveOnly bool
	// RetryRefused also sends what the Hub has refused for good.
	RetryRefused bool
	// RequireAll fails the delivery while late text waits for the running turn to end.
	RequireAll bool
}

// Result is what has and has not reached the Hub.
type Result struct {
	Delivered          bool `json:"delivered"`
	PendingCompletions int  `json:"pending_completions"`
	// UnconfirmedRuns counts runs that the Hub may have, and that will never be
	// linked or completed, because their ids could not be learned.
	UnconfirmedRuns int            `json:"unconfirmed_runs,omitzero"`
	Archive         archive.Status `json:"archive"`
}

// NoteUnconfirmed records runs that can never be completed.
func (d *Result) NoteUnconfirmed(runs int) {
	d.UnconfirmedRuns = max(d.UnconfirmedRuns, runs)
	d.Delivered = d.Delivered && runs == 0
}

// Send sends frozen completions and saved events, unchanged, after one
// proof. It executes no business action, and with nothing due makes no request.
func Send(ctx context.Context, g scope.Group, options Options) (Result, error) {
	state, err := g.Read(ctx)
	var failure error
	var givenUp int
	if err == nil && (len(options.due(state)) > 0 || archive.Due(&state.Head, options.RetryRefused)) {
		givenUp, failure = send(ctx, g, state, options)
		state, err = g.Read(ctx)
	}
	result := Result{Archive: archive.StatusOf(ctx, g, state, err)}
	if fault.ClassOf(failure) == fault.Storage {
		result.Archive.State = "storage_error"
	}
	if err != nil {
		return result, err
	}
	head := &state.Head
	result.PendingCompletions = len(head.Owed)
	nothingLeft := head.Outbox.Pending() == 0 && len(head.Owed) == 0
	result.Delivered = nothingLeft && state.Scope.State != conversation.Lost
	result.NoteUnconfirmed(givenUp)
	refusal := head.Refusal()
	if options.ArchiveOnly {
		refusal = head.Outbox.Refusal
	}
	switch {
	case state.Scope.State == conversation.Lost:
		return result, state.Scope.RequireBusiness()
	case nothingLeft || head.Abandoned:
		return result, nil
	case fault.ClassOf(failure) == fault.Unavailable:
		return result, fault.Undelivered.New("saved, but not yet delivered").Because(failure)
	case failure == nil && refusal != nil && refusal.Unsupported:
		return result, fault.HubUnsupported.New("saved, but %s", refusal.Cause).Next(fault.AwaitHubUpgrade)
	case failure == nil && refusal != nil:
		return result, fault.Undeliverable.New("saved, but not deliverable: %s", refusal.Cause)
	case failure == nil && options.RequireAll && len(head.Outbox.Waiting) > 0:
		return result, fault.Undelivered.New("saved, but late text must wait for the running turn").Next("It is delivered when that turn completes.")
	}
	return result, failure
}

func (o Options) due(state *conversation.State) []conversation.Owed {
	if o.ArchiveOnly || state.Head.Abandoned {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(state.Head.Owed), func(owed conversation.Owed) bool { return owed.Refusal != nil && !o.RetryRefused })
}

// dueTurns lists the turns that have a completion due.
func (o Options) dueTurns(state *conversation.State) (turns []string) {
	for _, owed := range o.due(state) {
		turns = append(turns, owed.Turn)
	}
	slices.Sort(turns)
	return slices.Compact(turns)
}

// frozen reads the completions that are due, by turn and ref.
func (o Options) frozen(state *conversation.State) (frozen map[string]map[string]hub.Completion, err error) {
	frozen = map[string]map[string]hub.Completion{}
	for _, turn := range o.dueTurns(state) {
		if frozen[turn], err = state.Completions(turn); err != nil {
			return nil, err
		}
	}
	return frozen, nil
}

func (o Options) readable(state *conversation.State) error {
	for _, turn := range o.dueTurns(state) {
		if err := state.CheckCompletions(turn); err != nil {
			return err
		}
	}
	if archive.Due(&state.Head, o.RetryRefused) {
		return state.CheckPendingEvents()
	}
	return nil
}

// learnMemoryCut returns the request that a completion adds to the proof's round. Only a
// single member is sent the answer's text, and a backlog of answers is not read for this.
func (o Options) learnMemoryCut(ctx context.Context, g scope.Group, state *conversation.State) []func() {
	if len(state.Scope.Members) != 1 || len(state.Head.Owed) != 1 {
		return nil
	}
	member := state.Scope.Members[0]
	frozen, _ := o.frozen(state)
	if !hub.MaySplitInMemory(frozen[state.Head.Owed[0].Turn][member.Ref].Content) {
		return nil
	}
	return []func(){func() { g.Client(member).LearnMemoryCut(ctx) }}
}

func send(ctx context.Context, g scope.Group, state *conversation.State, options Options) (givenUp int, err error) {
	// A missing or altered record stops a delivery before any request. Without the
	// lock, one may only seem missing, because another command has just delivered it.
	if options.readable(state) != nil {
		if err := g.Update(ctx, func(tx *conversation.Tx) error { return options.readable(tx.State) }); err != nil {
			return 0, err
		}
	}
	ctx = hub.KeepingMemoryCuts(ctx)
	proof, err := g.Prove(ctx, state, scope.ToDeliver, options.learnMemoryCut(ctx, g, state)...)
	if err != nil {
		return 0, err
	}
	// If a lost run's id cannot be learned, everything else is still sent.
	givenUp, unlearned := options.learnRuns(ctx, proof)
	runUnknown, err := sendRound(ctx, proof, options)
	if runUnknown && err == nil {
		err = checkForRestore(ctx, proof)
	}
	return givenUp, fault.Worst(unlearned, err)
}

// checkForRestore follows a completion that was refused for an unknown run. If
// the Hub was restored, sending the archive again finds the runs that it lost.
func checkForRestore(ctx context.Context, proof *scope.Proof) error {
	state, err := proof.Read(ctx)
	if err != nil || len(state.Head.Owed) == 0 || state.Head.Outbox.Pending() > 0 {
		return err
	}
	held, err := archive.Confirm(ctx, proof.Group, state)
	if held || hub.IsPermanent(err) {
		return nil
	}
	if err == nil {
		_, err = sendRound(ctx, proof, Options{ArchiveOnly: true})
		return err
	}
	return proof.Observe(ctx, "", err)
}

// sendRound sends the completions beside the archive's events. runUnknown
// reports a refusal that the Hub also gives for a run that it does not have.
func sendRound(ctx context.Context, proof *scope.Proof, options Options) (runUnknown bool, err error) {
	// Frozen completions are read under the lock: once acknowledged, they go.
	var state *conversation.State
	var frozen map[string]map[string]hub.Completion
	err = proof.Admit(ctx, func(tx *conversation.Tx) (err error) {
		state = tx.State
		frozen, err = options.frozen(state)
		return err
	})
	if err != nil {
		return false, err
	}
	runs := newCompleter(proof, slices.DeleteFunc(options.due(state), lacksRun), frozen)
	settleUpload, uploadErr := func(*conversation.Tx) {}, error(nil)
	scope.Together(append(scope.ForEach(state.Scope.Members, func(m int, member conversation.Member) {
		runs.failures[m] = runs.complete(ctx, member)
	}), func() {
		if archive.Due(&state.Head, options.RetryRefused) {
			settleUpload, uploadErr = archive.Upload(ctx, proof, state)
		}
	})...)
	// One durable write records the whole round.
	err = proof.Record(ctx, func(tx *conversation.Tx) error {
		settleUpload(tx)
		return runs.settle(tx)
	})
	return runs.runUnknown.Load(), fault.Worst(append(runs.failures, uploadErr, err)...)
}

// completer sends owed completions. Each member's goroutine fills only its own
// elements of the slices.
type completer struct {
	*scope.Proof
	due    []conversation.Owed
	frozen map[string]map[string]hub.Completion
	// answered and refusals are in the order of due, and failures of the members.
	answered   []bool
	refusals   []*conversation.Refusal
	failures   []error
	runUnknown atomic.Bool
}

func newCompleter(proof *scope.Proof, due []conversation.Owed, frozen map[string]map[string]hub.Completion) *completer {
	return &completer{
		Proof: proof, due: due, frozen: frozen,
		answered: make([]bool, len(due)), refusals: make([]*conversation.Refusal, len(due)), failures: make([]error, len(proof.State.Scope.Members)),
	}
}

// complete sends one member's completions in order, since each becomes part of
// that member's memory.
func (c *completer) complete(ctx context.Context, member conversation.Member) error {
	first := true
	for i, owed := range c.due {
		if owed.Ref != member.Ref {
			continue
		}
		if !first {
			if err := c.Recheck(ctx); err != nil {
				return err
			}
		}
		first = false
		err := c.Client(member).CompleteRun(ctx, owed.RunID, c.frozen[owed.Turn][owed.Ref])
		if hub.RefusedWith(err, "run_completion_conflict") {
			c.runUnknown.Store(true)
		}
		if hub.IsPermanent(err) {
			c.refusals[i] = &conversation.Refusal{Cause: fault.From(err).Message}
		} else if err != nil {
			return c.Observe(ctx, member.Ref, err)
		}
		c.answered[i] = true
	}
	return nil
}

func (c *completer) settle(tx *conversation.Tx) error {
	for i, owed := range c.due {
		if c.answered[i] {
			if err := tx.SettleOwed(owed, c.refusals[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
