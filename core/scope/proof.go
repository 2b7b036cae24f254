// Package scope decides who a conversation may act as: selection, the freeze,
// the task binding, and the proof of all members that precedes every request
// which carries content or can dispatch.
package scope

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

// Group is a conversation together with the means to act as its members.
type Group struct {
	*conversation.Conversation
	Connections *connection.Manager
}

// Open opens the conversation with the host's id.
func Open(connections *connection.Manager, id string) (Group, error) {
	c, err := conversation.Open(connections.Store, id)
	return Group{c, connections}, err
}

// Client speaks to the Hub as one member.
func (g Group) Client(member conversation.Member) *hub.Client {
	return g.Connections.Client(member.Binding)
}

// Purpose says how much a proof must establish.
type Purpose int

// The purposes, each asking more than the one before.
const (
	// ToDeliver is for completions, the archive and receipts, which a task never stops.
	ToDeliver Purpose = iota
	// ToAct also needs the bound task, if any, to be active.
	ToAct
	// ToStartRuns also needs that, without a task, no member is enrolled in one,
	// and across systems that the Hub can still archive the conversation.
	ToStartRuns
)

// Proof says that every member was valid a moment ago. It is never stored.
type Proof struct {
	Group
	State *conversation.State
	// Members is in the order of the scope's members.
	Members []connection.Proof

	purpose  Purpose
	taskGate error
}

// Together runs all the functions at once, as one network round.
func Together(round ...func()) {
	var running sync.WaitGroup
	for _, request := range round[1:] {
		running.Go(request)
	}
	round[0]()
	running.Wait()
}

// ForEach makes one function per member, for a round.
func ForEach(members []conversation.Member, request func(int, conversation.Member)) (round []func()) {
	for i, member := range members {
		round = append(round, func() { request(i, member) })
	}
	return round
}

// Usable checks what can be known without the Hub. A member that is gone from
// the registry blocks the conversation for good.
func (g Group) Usable(ctx context.Context, state *conversation.State) error {
	if err := state.Scope.RequireBusiness(); err != nil {
		return err
	}
	if err := state.Head.Block.Err(); err != nil {
		return err
	}
	return g.checkRegistry(ctx, state)
}

// Blocked says why the members cannot act, without storing anything.
func (g Group) Blocked(ctx context.Context, state *conversation.State) error {
	if len(state.Scope.Members) == 0 {
		return nil
	}
	ref, err := g.findGone(ctx, state)
	if fault.Is(err, fault.BindingChanged) {
		return (&conversation.Block{Code: fault.BindingChanged.Name, Ref: ref}).Err()
	}
	return cmp.Or(err, state.Head.Block.Err())
}

func (g Group) checkRegistry(ctx context.Context, state *conversation.State) error {
	ref, err := g.findGone(ctx, state)
	return g.Observe(ctx, ref, err)
}

func (g Group) findGone(ctx context.Context, state *conversation.State) (ref string, err error) {
	registry, err := g.Logins(ctx, state.Scope.Members)
	if err != nil {
		return "", err
	}
	for _, member := range state.Scope.Members {
		if err := registry.Check(member.Binding); err != nil {
			return member.Ref, err
		}
	}
	return "", nil
}

// Prove checks every member in one parallel round. The reads, which carry
// no content, share that round. Their answers count only if the proof holds.
func (g Group) Prove(ctx context.Context, state *conversation.State, purpose Purpose, reads ...func()) (*Proof, error) {
	if err := g.Usable(ctx, state); err != nil {
		return nil, err
	}
	return g.ask(ctx, state, purpose, reads)
}

func (g Group) ask(ctx context.Context, state *conversation.State, purpose Purpose, reads []func()) (*Proof, error) {
	members := state.Scope.Members
	task := g.newTaskCheck(state, purpose)
	var unsupported error
	if purpose == ToStartRuns {
		reads = slices.Concat(reads, g.negotiate(ctx, state.Scope, &unsupported))
	}
	reads = slices.Concat(reads, task.round(ctx))
	proofs, failures := g.proveMembers(ctx, members, reads)
	for _, answers := range [][]error{failures, task.failures, {unsupported}} {
		if err := g.ObserveAll(ctx, members, answers); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(fault.Worst(failures...), unsupported); err != nil {
		return nil, err
	}
	proof := &Proof{Group: g, State: state, Members: proofs, purpose: purpose}
	proof.taskGate = task.gate()
	return proof, nil
}

func (g Group) proveMembers(ctx context.Context, members []conversation.Member, reads []func()) ([]connection.Proof, []error) {
	proofs, failures := make([]connection.Proof, len(members)), make([]error, len(members))
	Together(append(ForEach(members, func(i int, member conversation.Member) {
		proofs[i], failures[i] = ProveMember(ctx, g.Connections, member.Binding)
	}), reads...)...)
	return proofs, failures
}

// Admit rechecks, under the conversation's lock, that nothing has blocked the
// group since the proof began, and commits change in the same hold. The
// requests that the proof was for may be sent once it returns nil.
func (p *Proof) Admit(ctx context.Context, change func(*conversation.Tx) error) error {
	if p.taskGate != nil {
		return p.taskGate
	}
	if err := p.checkRegistry(ctx, p.State); err != nil {
		return err
	}
	var replaced bool
	err := p.Update(ctx, func(tx *conversation.Tx) error {
		replaced = !tx.SameScope(p.State)
		if replaced && tx.Scope.Business() {
			tx.Reject(conversation.Block{Code: fault.BindingChanged.Name})
			return nil
		}
		if err := fault.Worst(tx.Scope.RequireBusiness(), tx.Head.Block.Err()); err != nil {
			return err
		}
		if p.purpose != ToDeliver && !sameTask(tx.Head.Task, p.State.Head.Task) {
			return fault.TaskUnverified.New("a task was bound while this command ran").Next("Repeat the same command.")
		}
		return change(tx)
	})
	if err == nil && replaced {
		return fault.BindingChanged.New("the stored scope changed while its members were being checked")
	}
	return err
}

// Recheck is Admit between the requests of one command, since another command
// may have stored a block while the last one was under way.
func (p *Proof) Recheck(ctx context.Context) error {
	return p.Admit(ctx, func(*conversation.Tx) error { return nil })
}
