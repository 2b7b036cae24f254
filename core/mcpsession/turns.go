package mcpsession

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
	"bailinghub/stores"
)

// IdleTurn is how long a turn stays open with nothing happening. Within it, the
// duplicate guard refuses an equal write under a new request id.
const IdleTurn = 10 * time.Minute

// turnsWait is how long a server waits for another that is starting the turn.
const turnsWait = 25 * time.Second

const turnMessage = "An MCP client is working here. Its chat is not visible to this archive."

// openTurn returns the open turn, and starts one if there is none.
func (s *Session) openTurn(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state, err := s.Read(ctx)
	if err != nil || state.IsOpen(s.started) {
		return s.started, err
	}
	ctx, unlock, err := state.LockTurns(ctx, turnsWait)
	if err != nil {
		return "", err
	}
	defer unlock()
	id, err := s.join(ctx)
	if err != nil {
		return "", err
	}
	started, err := turn.Start(ctx, s.Group, turn.StartRequest{Turn: id, Message: turnMessage, OnDemandKnowledge: true, Format: catalog.Native})
	if err != nil {
		return "", err
	}
	// A member whose run failed to start gets another try with the next tool.
	if !slices.ContainsFunc(started.Directory, func(e turn.DirectoryEntry) bool { return e.Error != nil }) {
		s.started = id
	}
	s.briefing = started
	return id, nil
}

// join lists this server as working here, in place of any that were killed, and
// returns the id of the turn to work in.
func (s *Session) join(ctx context.Context) (turnID string, err error) {
	if s.release == nil {
		if _, s.release, err = s.LockServer(ctx, s.name, stores.Forever); err != nil {
			return "", err
		}
	}
	err = s.Update(ctx, func(tx *conversation.Tx) error {
		if idle(&tx.Head) {
			if err := endTurn(tx, false); err != nil {
				return err
			}
		}
		tx.SetServers(append(s.otherLiveServers(ctx, &tx.Head), s.name))
		turnID = rand.Text()
		if tx.Head.Turn != nil {
			turnID = tx.Head.Turn.ID
		}
		return nil
	})
	return turnID, err
}

func idle(head *conversation.Head) bool { return time.Since(head.UpdatedAt) >= IdleTurn }

func (s *Session) otherLiveServers(ctx context.Context, head *conversation.Head) []string {
	return slices.DeleteFunc(slices.Clone(head.Servers), func(server string) bool {
		if server == s.name {
			return true
		}
		_, unlock, err := s.LockServer(ctx, server, 0)
		if err == nil {
			unlock()
		}
		return err == nil
	})
}

// Close ends the turn if this server is the last one working in it, and delivers.
func (s *Session) Close(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.release != nil {
		defer s.release()
		s.release = nil
		if err := s.WithOpenTurn(ctx, turnsWait, func(ctx context.Context) error { return s.leave(ctx) }); err != nil {
			return err
		}
	}
	return s.deliverEnded(ctx)
}

func (s *Session) leave(ctx context.Context) error {
	return s.Record(ctx, func(tx *conversation.Tx) error {
		if !slices.Contains(tx.Head.Servers, s.name) {
			return nil
		}
		others := slices.DeleteFunc(slices.Clone(tx.Head.Servers), func(server string) bool { return server == s.name })
		tx.SetServers(others)
		if len(s.otherLiveServers(ctx, &tx.Head)) > 0 {
			return nil
		}
		// A server that was killed is about to be restarted, with its model in mid-work.
		return endTurn(tx, len(others) > 0)
	})
}

// Rest ends the turn if it has been idle, and delivers.
func (s *Session) Rest(ctx context.Context) error {
	if err := EndTurnIfDone(ctx, s.Group, false); err != nil {
		return err
	}
	return s.deliverEnded(ctx)
}

func (s *Session) deliverEnded(ctx context.Context) error {
	_, err := delivery.Send(ctx, s.Group, delivery.Options{})
	return err
}

// EndTurnIfDone ends a turn that has been idle. With now it ends any, for a login
// that is about to be revoked.
func EndTurnIfDone(ctx context.Context, g scope.Group, now bool) error {
	return g.WithOpenTurn(ctx, 0, func(ctx context.Context) error {
		return g.Record(ctx, func(tx *conversation.Tx) error {
			if !now && !idle(&tx.Head) {
				return nil
			}
			return endTurn(tx, !idle(&tx.Head) && len(tx.Head.Servers) > 0)
		})
	})
}

// endTurn keeps a turn open while one of its writes may never have arrived, since
// only then can the same request id send it again. With inUse, a model may still be
// at work, so the duplicate guard goes on into the next turn.
func endTurn(tx *conversation.Tx, inUse bool) error {
	open := tx.Head.Turn
	if open == nil {
		tx.CarryGuard(false)
		return nil
	}
	calls, err := tx.OpenCalls()
	if err != nil || slices.ContainsFunc(calls, func(c *ledger.Call) bool { return c.Turn == open.ID && !c.Acknowledged }) {
		return err
	}
	tx.CarryGuard(inUse)
	tx.SetServers(nil)
	return turn.End(tx, conversation.Completed, "")
}
