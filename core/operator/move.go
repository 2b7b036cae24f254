package operator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

// A move goes in steps, and at no point can both stores act:
//
//	source   target
//	leaving            nothing new starts in the source, and what runs is awaited
//	leaving  copying   another move may take the target over
//	leaving  copied    the target is whole
//	left     copied    the commit point
//	left     (no mark) the target acts, and the source's tokens are deleted
const (
	leaving = "leaving"
	left    = "left"
	copying = "copying"
	copied  = "copied"
)

type moveMark struct {
	ID    string `json:"id"`
	Stage string `json:"stage"`
	// Other is the address of the store at the other end.
	Other string `json:"other"`
	// Tokens is where the target keeps them.
	Tokens string `json:"tokens"`
}

var (
	moveKind = stores.Kind[moveMark]{Schema: "bailinghub.move", Version: 1, Limit: 16 << 10}
	// arrivalKind has the id of the move that filled a store, by which a repeat knows it.
	arrivalKind = stores.Kind[string]{Schema: "bailinghub.arrival", Version: 1, Limit: 1 << 10}
)

const (
	arrivalKey = "arrival"
	// idleWait lets running steps end. It is no wait for an MCP server.
	idleWait = 30 * time.Second
)

// RequireUnmoved refuses a store that was moved, or is part of a move.
func RequireUnmoved(ctx context.Context, store stores.Backend) error {
	mark, _, err := moveKind.Load(ctx, store, stores.MoveKey)
	return cmp.Or(err, mark.refusal())
}

func (m moveMark) refusal() error {
	switch m.Stage {
	case "":
		return nil
	case left:
		return fault.StoreMoved.New("this store was moved, and no longer acts").Detailed("it went to %s", m.Other)
	case leaving:
		return fault.StoreMoved.New("this store is being moved").Detailed("to %s", m.Other).Next(fault.RepeatTheMove)
	}
	return fault.StoreMoved.New("the move into this store has not finished").Detailed("from %s", m.Other).Next(fault.RepeatTheMove)
}

// Moved is a finished move.
type Moved struct {
	From        string `json:"from"`
	To          string `json:"to"`
	Connections int    `json:"connections"`
	// Tokens is where the target keeps them.
	Tokens string `json:"credential_store"`
}

type move struct {
	logins         *connection.Manager
	source, target stores.Movable
	moveMark
}

// Move takes everything in the store to target, which keeps the tokens in files
// if that is allowed. It can be cut off anywhere and run again.
func (h Home) Move(ctx context.Context, target stores.Movable, allowFile bool) (*Moved, error) {
	source, ok := h.Connections.Store.(stores.Movable)
	switch {
	case !ok:
		return nil, fault.InvalidInput.New("this store cannot be moved")
	case within(source.Address(), target.Address()) || within(target.Address(), source.Address()):
		return nil, fault.InvalidInput.New("the target is this store, or one is inside the other")
	}
	ctx, unlock, err := source.Lock(ctx, stores.MoveKey, idleWait)
	if err != nil {
		return nil, err
	}
	defer unlock()
	m := &move{logins: h.Connections, source: source, target: target}
	if m.moveMark, _, err = moveKind.Load(ctx, source, stores.MoveKey); err != nil {
		return nil, err
	}
	if m.Stage == copying || m.Stage == copied {
		return nil, m.refusal()
	}
	// A directory of other files is refused before its modes are judged, or a lock is made in it.
	if _, err := target.Peek(ctx, stores.MoveKey, 0); err != nil && m.Stage != left {
		if err := m.requireEmptyTarget(ctx); err != nil {
			return nil, err
		}
	}
	err = stores.Locked(ctx, target, stores.MoveKey, func(ctx context.Context) error {
		return m.run(ctx, connection.TokenPlace(target, allowFile))
	})
	if err != nil {
		return nil, err
	}
	registry, err := m.logins.Registry(ctx)
	return &Moved{source.Address(), target.Address(), len(registry.Connections), m.Tokens}, err
}

func within(address, outer string) bool {
	rest, ok := strings.CutPrefix(address, outer)
	return ok && (rest == "" || rest[0] == '/' || rest[0] == '\\')
}

func (m *move) run(ctx context.Context, tokens string) error {
	there, _, err := moveKind.Load(ctx, m.target, stores.MoveKey)
	if err != nil {
		return err
	}
	whole := there.Stage == copied && there.ID == m.ID
	if m.Stage == left && there.Stage != "" && !whole {
		// The target has moved on, perhaps back to this machine's keyring.
		return m.refusal()
	}
	if m.Stage != left && !whole {
		if there.Stage != "" && there.Stage != copying {
			return m.notEmpty()
		}
		if err := m.requireOnlyOwnEntries(ctx); err != nil {
			return err
		}
		if err := m.copy(ctx, tokens, there.Stage == copying); err != nil {
			return err
		}
		whole = true
	}
	if whole {
		if err := m.mark(ctx, left); err != nil {
			return err
		}
		if err := m.target.Remove(ctx, stores.MoveKey); err != nil {
			return err
		}
	}
	if arrived, _, err := arrivalKind.Load(ctx, m.target, arrivalKey); err != nil || arrived != m.ID {
		return cmp.Or(err, m.refusal())
	}
	return m.logins.DeleteMovedTokens(ctx, m.Tokens)
}

// mark stores the stage in the store that it is about.
func (m *move) mark(ctx context.Context, stage string) error {
	store, mark := m.target, moveMark{m.ID, stage, m.source.Address(), m.Tokens}
	if stage == leaving || stage == left {
		store, mark.Other = m.source, m.target.Address()
	}
	return moveKind.Put(ctx, store, stores.MoveKey, mark)
}

func (m *move) copy(ctx context.Context, tokens string, takeOver bool) (err error) {
	if m.Stage == "" {
		if err := conversation.Upgrade(ctx, m.source, m.logins); err != nil {
			return err
		}
	}
	// A new id disowns a whole copy that an earlier try left in another target.
	m.ID, m.Tokens = rand.Text(), tokens
	if err := m.mark(ctx, leaving); err != nil {
		return err
	}
	if err := m.fill(ctx, takeOver); err != nil {
		// If this fails too, the source says that the move must be repeated.
		_ = m.source.Remove(ctx, stores.MoveKey)
		return err
	}
	return m.mark(ctx, copied)
}

func (m *move) fill(ctx context.Context, takeOver bool) error {
	if err := m.source.AwaitIdle(ctx, idleWait); errors.Is(err, stores.ErrBusy) {
		return fault.LockConflict.New("the store is in use").Next("Stop whatever uses it, such as an MCP server, and repeat the move.")
	} else if err != nil {
		return err
	}
	if err := m.claimTarget(ctx, takeOver); err != nil {
		return err
	}
	if err := m.copyValues(ctx); err != nil {
		return err
	}
	if err := m.logins.CopyTokens(ctx, m.target, m.Tokens); err != nil {
		return err
	}
	return arrivalKind.Put(ctx, m.target, arrivalKey, m.ID)
}

func (m *move) copyValues(ctx context.Context) error {
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(16)
	for key, err := range m.source.Keys(ctx) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return cmp.Or(copies.Wait(), err)
		}
		if key != stores.MoveKey && key != arrivalKey && !strings.HasPrefix(key, credentials.Dir+"/") {
			copies.Go(func() error { return m.copyValue(ctx, key) })
		}
	}
	return copies.Wait()
}

func (m *move) copyValue(ctx context.Context, key string) error {
	data, err := m.source.Read(ctx, key, math.MaxInt)
	if err != nil {
		return err
	}
	return m.target.Write(ctx, key, data)
}

// claimTarget leaves the target with nothing but its mark.
func (m *move) claimTarget(ctx context.Context, takeOver bool) error {
	if err := m.mark(ctx, copying); err != nil {
		return err
	}
	if !takeOver {
		// Something may have begun there just before the mark.
		err := m.target.AwaitIdle(ctx, idleWait)
		if err = cmp.Or(err, m.requireEmptyTarget(ctx)); err != nil {
			_ = m.target.Remove(ctx, stores.MoveKey)
		}
		return err
	}
	for key, err := range m.target.Keys(ctx) {
		switch dir, _, nested := strings.Cut(key, "/"); {
		case err != nil || key == stores.MoveKey:
		case nested:
			err = m.target.RemoveAll(ctx, dir)
		default:
			err = m.target.Remove(ctx, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *move) requireEmptyTarget(ctx context.Context) error {
	for key, err := range m.target.Keys(ctx) {
		if err != nil || key != stores.MoveKey {
			return cmp.Or(err, m.notEmpty())
		}
	}
	return nil
}

// requireOnlyOwnEntries keeps a repeated move from clearing away what a person has
// put beside its earlier, unfinished copy.
func (m *move) requireOnlyOwnEntries(ctx context.Context) error {
	for key, err := range m.target.Keys(ctx) {
		if err != nil {
			return err
		}
		if top, _, _ := strings.Cut(key, "/"); slices.Contains(ownEntries(), top) {
			continue
		}
		if _, err := m.source.Peek(ctx, key, 0); err != nil {
			return m.notEmpty()
		}
	}
	return nil
}

func (m *move) notEmpty() error {
	return fault.StoreNotEmpty.New("the target is not empty").Detailed("%s", m.target.Address())
}
