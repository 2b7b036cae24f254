package turn

import (
	"cmp"
	"context"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
)

// opening starts runs: every member's at the start of a turn in one system,
// and one target's at its first search across systems.
type opening struct {
	scope.Group
	turn    *conversation.Turn
	input   string
	members []conversation.Member
	// mostTools bounds how many of a run's first tools are loaded.
	mostTools int

	// The rest is by ref, and each round's goroutines fill their own element.
	attempts map[string]*attempt
	// sent is set once the round of starts has begun.
	sent bool
}

type attempt struct {
	// onDemand is set if the Hub offers knowledge on demand, and knowledge if the workspace has it switched on.
	onDemand, knowledge bool
	run                 hub.Run
	context             Context
	failure             error
	// lost says that the Hub may have the run in spite of the failure.
	lost bool
}

func newOpening(g scope.Group, turn *conversation.Turn, input string) *opening {
	return &opening{Group: g, turn: turn, input: input, mostTools: hub.MaxSearchResults, attempts: map[string]*attempt{}}
}

// negotiate returns the requests that the opening adds to the proof's round.
func (o *opening) negotiate(ctx context.Context, input string) []func() {
	for _, member := range o.members {
		o.attempts[member.Ref] = &attempt{}
	}
	var round []func()
	if len(o.members) > 0 && hub.MaySplitInMemory(input) {
		round = append(round, func() { o.Client(o.members[0]).LearnMemoryCut(ctx) })
	}
	if !o.turn.OnDemand {
		return round
	}
	return append(round, scope.ForEach(o.members, func(_ int, member conversation.Member) {
		a := o.attempts[member.Ref]
		support, err := o.Client(member).KnowledgeSupport(ctx)
		a.onDemand, a.knowledge, a.failure = support.Supported, support.Enabled, err
	})...)
}

// start sends the runs in one round and records them. A failed start loses
// only that member, so this fails only if none is left or one was rejected.
func (o *opening) start(ctx context.Context, proof *scope.Proof) (state *conversation.State, err error) {
	// If the Hub rejected one member in the first round, no member is sent the input.
	if err := o.ObserveAll(ctx, o.members, o.failures()); err != nil {
		return nil, err
	}
	requests := map[bool]hub.TurnRequest{
		false: proof.State.StartRequest(o.turn.ID, o.input, ""), true: proof.State.StartRequest(o.turn.ID, o.input, "on_demand"),
	}
	withKnowledge, withHints := requests[false].Share(), requests[true].Share()
	o.sent = true
	scope.Together(scope.ForEach(o.members, func(_ int, member conversation.Member) {
		a, request := o.attempts[member.Ref], withKnowledge
		if a.onDemand {
			request = withHints
		}
		if a.failure == nil {
			a.run, a.lost, a.failure = o.Client(member).SendStart(ctx, request)
		}
		if a.failure == nil {
			// Here it overlaps the wait for the other members.
			a.context, a.run.Context = newContext(member.Ref, a.run.Context), nil
		}
	})...)

	var failure error
	var late bool
	err = o.Record(ctx, func(tx *conversation.Tx) error {
		turn, err := tx.StartedTurn(o.turn.ID)
		if err != nil {
			return err
		}
		state, late = tx.State, !turn.Open()
		for ref, a := range o.attempts {
			if a.lost {
				tx.LoseStart(turn, ref, requests[a.onDemand])
			} else if a.failure != nil {
				tx.FailStart(turn, ref)
			}
		}
		failure, err = o.record(tx, turn)
		return err
	})
	if err == nil && late {
		// The turn's own delivery is over, so a late run is completed from here.
		// What this cannot deliver stays pending.
		_, _ = delivery.Send(ctx, o.Group, delivery.Options{})
	}
	return state, cmp.Or(err, failure)
}

// finish records an opening that stopped before it sent anything. If that cannot
// be saved, its runs merely count as unconfirmed.
func (o *opening) finish(ctx context.Context) {
	if o.sent || len(o.members) == 0 {
		return
	}
	_ = o.Record(ctx, func(tx *conversation.Tx) error {
		turn, err := tx.StartedTurn(o.turn.ID)
		if err != nil {
			return err
		}
		for _, member := range o.members {
			tx.FailStart(turn, member.Ref)
		}
		return nil
	})
}

func (o *opening) failures() (failures []error) {
	for _, member := range o.members {
		failures = append(failures, o.attempts[member.Ref].failure)
	}
	return failures
}

func (o *opening) record(tx *conversation.Tx, turn *conversation.Turn) (failure, err error) {
	window, err := tx.Window(turn)
	if err != nil {
		return nil, err
	}
	var failures []error
	var loaded bool
	for _, member := range o.members {
		switch a := o.attempts[member.Ref]; {
		case a.failure != nil && !turn.Open():
			// A late failure belongs to its own turn, and must not touch a newer one.
		case scope.IsRejection(a.failure):
			failure = scope.Reject(tx, member.Ref, a.failure)
		case a.failure != nil:
			failures = append(failures, a.failure)
		default:
			tx.LinkRun(turn, member.Ref, a.run, a.knowledge)
			// A replayed start carries its original revision, which must not replace a later one.
			if _, has := window.Members[member.Ref]; !has && turn.Open() {
				tools := a.run.Tools[:min(len(a.run.Tools), o.mostTools)]
				loaded = window.Confirm(member.Ref, a.run.Revision) || len(tools) > 0 || loaded
				window.Merge(tx.Scope.Found(member, a.run.Revision, tools))
			}
		}
	}
	if loaded {
		tx.StoreWindow(turn, window)
	}
	if len(failures) == len(o.members) || slices.ContainsFunc(failures, func(err error) bool { return fault.ClassOf(err) == fault.Blocked }) {
		failure = cmp.Or(failure, fault.Worst(failures...))
	}
	return cmp.Or(failure, tx.Head.Block.Err()), nil
}

// contexts labels each started run's context with its own member.
func (o *opening) contexts(proof *scope.Proof) (contexts []Context) {
	for i, member := range proof.State.Scope.Members {
		if a := o.attempts[member.Ref]; a != nil && a.failure == nil {
			a.context.Label = scope.Label(i, proof.Members[i].Subject)
			contexts = append(contexts, a.context)
		}
	}
	return contexts
}
