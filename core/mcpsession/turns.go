package mcpsession

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"bailinghub/core/catalog"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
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
func (p *participant) openTurn(ctx context.Context) (string, error) {
	p.starting.Lock()
	defer p.starting.Unlock()
	return p.start(ctx, "")
}

// start is openTurn for the holder of p.starting. With a user's message, it starts a
// turn for that message if the open one can be ended.
func (p *participant) start(ctx context.Context, message string) (string, error) {
	state, err := p.Read(ctx)
	if err != nil || message == "" && state.IsOpen(p.started) {
		return p.started, err
	}
	ctx, unlock, err := state.LockTurns(ctx, turnsWait)
	if err != nil {
		return "", err
	}
	defer unlock()
	request := turn.StartRequest{Turn: rand.Text(), Message: cmp.Or(message, turnMessage), OnDemandKnowledge: true, Format: catalog.Native}
	err = p.join(ctx, func(tx *conversation.Tx) error {
		if tx.Head.Turn == nil {
			return nil
		}
		opening, err := tx.OpeningMessage()
		if err == nil && message != "" {
			err = p.makeWayFor(tx, message)
		}
		if tx.Head.Turn != nil {
			request.Turn, request.Message = tx.Head.Turn.ID, opening
		}
		return err
	})
	if err != nil {
		return "", err
	}
	started, err := turn.Start(ctx, p.Group, request)
	if err != nil {
		return "", p.noteTaskRequired(ctx, err)
	}
	// A member whose run failed to start gets another try with the next tool.
	if !slices.ContainsFunc(started.Directory, func(e turn.DirectoryEntry) bool { return e.Error != nil }) {
		p.started = request.Turn
	}
	p.briefing, p.answer = briefing{started.Directory, started.Context}, answerInput{}
	return request.Turn, nil
}

// join lists this server as working here, in place of any that were killed, and
// makes a further change in the same step.
func (p *participant) join(ctx context.Context, change func(*conversation.Tx) error) (err error) {
	p.membership.Lock()
	defer p.membership.Unlock()
	if p.left {
		return fault.TurnClosed.New("this server has left the conversation")
	}
	if p.release != nil && stores.CheckLocks(p.held) != nil {
		// A database takes a lock back when its connection is cut.
		p.release()
		p.release = nil
	}
	if p.release == nil {
		if p.held, p.release, err = p.LockServer(stores.WithoutLocks(ctx), p.name, stores.Forever); err != nil {
			return err
		}
	}
	return p.Update(ctx, func(tx *conversation.Tx) error {
		if idle(&tx.Head) {
			if err := endTurn(tx, false); err != nil {
				return err
			}
		}
		tx.SetServers(append(p.otherLiveServers(ctx, &tx.Head), p.name))
		return change(tx)
	})
}

func idle(head *conversation.Head) bool { return time.Since(head.UpdatedAt) >= IdleTurn }

func (p *participant) otherLiveServers(ctx context.Context, head *conversation.Head) []string {
	return slices.DeleteFunc(slices.Clone(head.Servers), func(server string) bool {
		if server == p.name {
			return true
		}
		_, unlock, err := p.LockServer(ctx, server, 0)
		if err == nil {
			unlock()
		}
		return err == nil
	})
}

// leave ends the turn if this server is the last one working in it. With goesOn, its
// model is still at work, in another conversation.
func (p *participant) leave(ctx context.Context, goesOn bool) error {
	p.membership.Lock()
	defer p.membership.Unlock()
	if p.left = true; p.release == nil {
		return nil
	}
	defer p.release()
	p.release = nil
	return p.Record(ctx, func(tx *conversation.Tx) error {
		if !slices.Contains(tx.Head.Servers, p.name) {
			return nil
		}
		others := slices.DeleteFunc(slices.Clone(tx.Head.Servers), func(server string) bool { return server == p.name })
		tx.SetServers(others)
		if len(p.otherLiveServers(tx.Context(), &tx.Head)) > 0 {
			return nil
		}
		// A server that was killed is about to be restarted, with its model in mid-work.
		return endTurn(tx, goesOn || len(others) > 0)
	})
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

// endTurn ends the open turn, if there is one. With inUse, a model may still be at
// work, so the duplicate guard goes on into the next turn.
func endTurn(tx *conversation.Tx, inUse bool) error {
	return endTurnWith(tx, inUse, conversation.Completed, "")
}

// endTurnWith keeps a turn open while one of its writes may never have arrived, since
// only then can the same request id send it again.
func endTurnWith(tx *conversation.Tx, inUse bool, status, answer string) error {
	open := tx.Head.Turn
	if open != nil {
		calls, err := tx.OpenCalls()
		if err != nil || slices.ContainsFunc(calls, func(c *ledger.Call) bool { return c.Turn == open.ID && !c.Acknowledged && !tx.Head.Withdrawn(c) }) {
			return err
		}
	}
	if tx.CarryGuard(inUse); !inUse {
		tx.SetServers(nil)
	}
	if open == nil {
		return nil
	}
	return turn.End(tx, status, answer)
}
