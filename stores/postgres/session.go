package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"bailinghub/stores"
)

const (
	connectTimeout = 10 * time.Second
	// statementTimeout is when a silent server counts as gone.
	statementTimeout = 20 * time.Second
	// afterCancel is how long a statement is still awaited once its context has ended.
	afterCancel = 2 * time.Second
	// pingEvery is how soon a holder that is busy elsewhere learns of a lost lock.
	pingEvery = time.Second
)

// session is one connection, with the locks that end with it. Any number of
// operations share it, each for one statement at a time, so waiting for a session
// can never deadlock.
type session struct {
	store *Store
	conn  *pgconn.PgConn
	// turn is full while a statement runs.
	turn chan struct{}
	// ended is closed when the connection is gone.
	ended chan struct{}

	mu sync.Mutex
	// holds has, for each lock, what frees it within this process.
	holds map[*stores.Hold]func()
}

// statement is a prepared statement and its arguments, in binary form.
type statement struct {
	name string
	args [][]byte
}

var errSessionEnded = errors.New("the connection was lost")

func (s *Store) connect() (*session, error) {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, s.address.config)
	if err != nil {
		return nil, err
	}
	if err := prepare(ctx, conn); err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	c := &session{store: s, conn: conn, turn: make(chan struct{}, 1), ended: make(chan struct{}), holds: map[*stores.Hold]func(){}}
	go c.watch()
	return c, nil
}

func prepare(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, describeServer).ReadAll()
	if err != nil {
		return err
	}
	switch server := results[0].Rows[0]; {
	case string(server[0]) != strconv.FormatUint(uint64(conn.PID()), 10):
		return errors.New("this address is a connection pooler, through which locks may exclude nobody; connect to the server itself")
	case string(server[1]) == "t":
		return errors.New("this server is a standby; connect to the primary")
	case string(server[2]) == "f":
		if err := conn.Exec(ctx, createTable).Close(); err != nil {
			return fmt.Errorf("create the table bailinghub_records: %w", err)
		}
	}
	return conn.Exec(ctx, prepareSession).Close()
}

// lingering returns a context that ends a little later than ctx, or than now.
func lingering(ctx context.Context) (context.Context, func()) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(afterCancel):
			cancel()
		case <-later.Done():
		}
	})
	return later, func() {
		stop()
		cancel()
	}
}

// run sends statements in one round trip.
func (c *session) run(ctx context.Context, statements ...statement) ([]*pgconn.Result, error) {
	var batch pgconn.Batch
	binary := []int16{pgBinary}
	for _, each := range statements {
		batch.ExecPrepared(each.name, each.args, binary, binary)
	}
	return c.send(ctx, &batch)
}

const pgBinary = 1

// send may give up on a batch, but never breaks it off: that would close the
// connection, and with it the locks of other operations.
func (c *session) send(ctx context.Context, batch *pgconn.Batch) ([]*pgconn.Result, error) {
	ctx, stop := lingering(ctx)
	defer stop()
	select {
	case c.turn <- struct{}{}:
	case <-c.ended:
		return nil, errSessionEnded
	case <-ctx.Done():
		return nil, errSilent
	}
	var results []*pgconn.Result
	done := make(chan error, 1)
	go func() {
		_ = c.conn.Conn().SetDeadline(time.Now().Add(statementTimeout))
		var err error
		results, err = c.conn.ExecBatch(context.Background(), batch).ReadAll()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || refusal.SeverityUnlocalized != "ERROR") {
			c.end()
			done <- fmt.Errorf("%w: %w", errSessionEnded, err)
			return
		}
		<-c.turn
		done <- err
	}()
	select {
	case err := <-done:
		return results, err
	case <-ctx.Done():
		return nil, errSilent
	}
}

// end needs the turn, and keeps it for ever.
func (c *session) end() {
	c.mu.Lock()
	holds := maps.Clone(c.holds)
	close(c.ended)
	c.mu.Unlock()
	for hold, free := range holds {
		_ = hold.Lose()
		free()
	}
	ctx, cancel := context.WithTimeout(context.Background(), afterCancel)
	defer cancel()
	_ = c.conn.Close(ctx)
}

// close ends the session, and first breaks off a statement that is under way.
func (c *session) close() {
	select {
	case c.turn <- struct{}{}:
		c.end()
		return
	default:
		_ = c.conn.Conn().Close()
	}
	select {
	case c.turn <- struct{}{}:
		c.end()
	case <-c.ended:
	}
}

func (c *session) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

func (c *session) watch() {
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	for {
		select {
		case <-c.ended:
			return
		case <-ticker.C:
			if c.locksHeld() > 0 {
				_, _ = c.run(context.Background(), statement{name: "ping"})
			}
		}
	}
}

func (c *session) locksHeld() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.holds)
}

// has reports a lock that was not released, though it may be lost.
func (c *session) has(hold *stores.Hold) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.holds[hold] != nil
}
