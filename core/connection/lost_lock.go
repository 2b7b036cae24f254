package connection

import (
	"context"
	"errors"
	"time"

	"bailinghub/stores"
)

// In a database, a refresh can lose its lock while its answer is on the way. Its
// process then takes the lock again to save the tokens. Others must leave it the
// time for that, since the Hub ends a Session whose refresh token is sent twice.

const (
	// answerWait outlasts a refresh that runs into its timeout.
	answerWait = 45 * time.Second
	// headStart is for a sender that has been waiting for the database to come back.
	headStart = 3 * time.Second
	// saveWait is how long new tokens are held for a database that is away.
	saveWait  = 10 * time.Minute
	savePause = 100 * time.Millisecond
)

var errAnswerAwaited = errors.New("another process may be about to save new tokens")

// mayStillBeSaved reports that the sender of a refresh may be alive, for one who
// has been waiting this long. The limit holds whatever the sender's clock said.
func (a attempt) mayStillBeSaved(now time.Time, waited time.Duration) bool {
	return !a.AwaitedUntil.IsZero() && (waited < headStart || now.Before(a.AwaitedUntil) && waited < answerWait)
}

func (m *Manager) inDatabase() bool {
	_, is := m.Store.(stores.Database)
	return is
}

// saveRefreshed stores the pair that replaces the refresh token spent.
func (m *Manager) saveRefreshed(held context.Context, c Connection, spent string, fresh secret) error {
	save := func(ctx context.Context) error {
		// An earlier try may have landed, or a logout passed.
		if stored, err := m.loadSecret(ctx, c); err != nil || stored.Refresh != spent {
			return err
		}
		return m.saveSecret(ctx, c, fresh)
	}
	err := m.saveSecret(held, c, fresh)
	for began := m.now(); m.inDatabase() && mayPass(err) && m.now().Sub(began) < saveWait; {
		if !errors.Is(err, stores.ErrLockLost) {
			time.Sleep(savePause)
		}
		if stores.CheckLocks(held) == nil {
			err = save(held)
		} else {
			err = stores.Locked(stores.WithoutLocks(held), m.Store, tokensLock(c.Key), save)
		}
	}
	return err
}

func mayPass(err error) bool {
	return errors.Is(err, stores.ErrLockLost) || errors.Is(err, stores.ErrBusy) || errors.Is(err, stores.ErrIO)
}
