package delivery

import (
	"context"
	"slices"

	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/scope"
)

// lostStart is a start that is sent again, to learn the run that it made.
type lostStart struct {
	conversation.Owed
	member  conversation.Member
	request hub.TurnRequest

	run     hub.Run
	lost    bool
	failure error
}

func lacksRun(owed conversation.Owed) bool { return owed.RunID == "" }

// learnRuns repeats the lost starts that are due, in one round, and links their
// runs. It returns how many it gave up.
func (o Options) learnRuns(ctx context.Context, proof *scope.Proof) (givenUp int, err error) {
	if !slices.ContainsFunc(o.due(proof.State), lacksRun) {
		return 0, nil
	}
	var starts []*lostStart
	err = proof.Admit(ctx, func(tx *conversation.Tx) (err error) {
		starts, err = o.lostStarts(tx.State)
		return err
	})
	if err != nil || len(starts) == 0 {
		return 0, err
	}
	var round []func()
	for _, s := range starts {
		round = append(round, func() { s.run, s.lost, s.failure = proof.Client(s.member).SendStart(ctx, s.request.Share()) })
	}
	scope.Together(round...)

	var failures []error
	err = proof.Record(ctx, func(tx *conversation.Tx) error {
		for _, s := range starts {
			over, err := s.record(tx, ctx.Err() != nil)
			if err != nil {
				return err
			}
			if over {
				givenUp++
			} else {
				failures = append(failures, scope.Reject(tx, s.Ref, s.failure))
			}
		}
		return nil
	})
	return givenUp, fault.Worst(append(failures, err)...)
}

func (o Options) lostStarts(state *conversation.State) (starts []*lostStart, err error) {
	for _, owed := range o.due(state) {
		if !lacksRun(owed) {
			continue
		}
		s := &lostStart{Owed: owed}
		if s.member, err = state.Scope.Member(owed.Ref); err == nil {
			s.request, err = state.LostRequest(owed)
		}
		if err != nil {
			return nil, err
		}
		starts = append(starts, s)
	}
	return starts, nil
}

func (s *lostStart) record(tx *conversation.Tx, interrupted bool) (givenUp bool, err error) {
	switch class := fault.ClassOf(s.failure); {
	case s.failure == nil:
		turn, err := tx.StartedTurn(s.Turn)
		if err == nil {
			tx.LinkRun(turn, s.Ref, s.run, false)
		}
		return false, err
	case interrupted, scope.IsRejection(s.failure), class == fault.Storage, class == fault.Unavailable && !s.lost:
		// None of these says anything about the start.
		return false, nil
	default:
		return tx.MissLostStart(s.Owed, class != fault.Unavailable)
	}
}
