package postgres_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"bailinghub/stores"
	"bailinghub/stores/postgres"
	"bailinghub/stores/postgres/pgtest"
	"bailinghub/stores/storetest"
)

var otherKey = base64.StdEncoding.EncodeToString(bytes.Repeat([]byte("k"), 32))

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func newStore(t *testing.T) (*postgres.Store, string) {
	pgtest.Require(t)
	address := pgtest.NewURL()
	return pgtest.Open(t, address, pgtest.Key), address
}

func sql(t *testing.T, query string, args ...string) [][][]byte {
	t.Helper()
	rows, err := pgtest.SQL(query, args...)
	must(t, err)
	return rows
}

// alternating takes each new lock as another of two processes would.
type alternating struct {
	*postgres.Store
	turns chan *postgres.Store
}

func (a alternating) Lock(ctx context.Context, name string, wait time.Duration) (context.Context, func(), error) {
	store := <-a.turns
	a.turns <- store
	return store.Lock(ctx, name, wait)
}

func TestTheSuite(t *testing.T) {
	var address string
	cut := func(t *testing.T) { must(t, pgtest.Cut(address)) }
	t.Run("one process", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) (store *postgres.Store) {
			store, address = newStore(t)
			return store
		}, func(t *testing.T, _ *postgres.Store, _ string) { cut(t) })
	})
	t.Run("two processes", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) (both alternating) {
			both.Store, address = newStore(t)
			both.turns = make(chan *postgres.Store, 2)
			both.turns <- both.Store
			both.turns <- pgtest.Open(t, address, pgtest.Key)
			return both
		}, func(t *testing.T, _ alternating, _ string) { cut(t) })
	})
}

func TestAnIdleHolderLearnsOfItsLoss(t *testing.T) {
	store, address := newStore(t)
	held, unlock, err := store.Lock(t.Context(), "a", 0)
	must(t, err)
	defer unlock()
	must(t, pgtest.Cut(address))
	<-held.Done()
	wantKind(t, context.Cause(held), stores.ErrLockLost)
}

func TestNoWorkOutlivesItsLock(t *testing.T) {
	store, address := newStore(t)
	held, unlock, err := store.Lock(t.Context(), "a", 0)
	must(t, err)
	defer unlock()
	must(t, pgtest.Cut(address))
	wantKind(t, store.Write(held, "a", nil), stores.ErrLockLost)
	_, err = store.Read(held, "a", 0)
	wantKind(t, err, stores.ErrLockLost)
	_, err = store.Read(t.Context(), "a", 0)
	wantKind(t, err, stores.ErrAbsent)
}

func TestManyNestedLocksShareFewConnections(t *testing.T) {
	pgtest.Require(t)
	address := pgtest.NewURL()
	store := pgtest.Open(t, address+"&pool_max_conns=2", pgtest.Key)
	const holders = 64
	arrived, leave := make(chan struct{}, holders), make(chan struct{})
	var nest func(ctx context.Context, name string, depth int) error
	nest = func(ctx context.Context, name string, depth int) error {
		if depth == 0 {
			arrived <- struct{}{}
			<-leave
			return store.Write(ctx, name, nil)
		}
		return stores.Locked(ctx, store, fmt.Sprint(name, "-", depth), func(held context.Context) error { return nest(held, name, depth-1) })
	}
	var all errgroup.Group
	for i := range holders {
		all.Go(func() error { return nest(t.Context(), fmt.Sprint(i), 4) })
	}
	for range holders {
		<-arrived
	}
	holding := sql(t, "SELECT DISTINCT pid FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND application_name = $1", pgtest.Name(address))
	close(leave)
	if must(t, all.Wait()); len(holding) > 2 {
		t.Fatalf("%d connections held locks", len(holding))
	}
}

func TestStoresInOneDatabaseAreApart(t *testing.T) {
	one, _ := newStore(t)
	other, _ := newStore(t)
	must(t, stores.Locked(t.Context(), one, "a", func(held context.Context) error {
		return errors.Join(one.Write(held, "dir/a", nil), stores.LockedWithin(held, other, "a", 0, func(held context.Context) error {
			return errors.Join(other.Swap(held, "dir/a", nil, nil), other.RemoveAll(held, "dir"))
		}))
	}))
	_, err := one.Read(t.Context(), "dir/a", 0)
	must(t, err)
}

func TestAWrongKeyIsNeverAnEmptyStore(t *testing.T) {
	store, address := newStore(t)
	early := pgtest.Open(t, address, otherKey)
	_, err := early.List(t.Context(), ".")
	must(t, errors.Join(err, store.Write(t.Context(), "a", nil)))
	wantKind(t, early.Write(t.Context(), "b", nil), stores.ErrKey)

	wrong := pgtest.Open(t, address, otherKey)
	_, err = wrong.Read(t.Context(), "absent", 0)
	wantKind(t, err, stores.ErrKey)
	_, err = wrong.List(t.Context(), ".")
	wantKind(t, err, stores.ErrKey)
	_, _, err = wrong.Lock(t.Context(), "a", 0)
	wantKind(t, err, stores.ErrKey)

	sql(t, "DELETE FROM bailinghub_records WHERE store = $1 AND key = '.store'", pgtest.Name(address))
	_, err = wrong.Read(t.Context(), "absent", 0)
	wantKind(t, err, stores.ErrCorrupt)
}

func TestAValueIsHiddenAndBoundToItsKey(t *testing.T) {
	store, address := newStore(t)
	must(t, errors.Join(store.Write(t.Context(), "a", []byte("a secret")), store.Write(t.Context(), "b", nil)))
	if found := sql(t, "SELECT key FROM bailinghub_records WHERE store = $1 AND position('secret' IN stamp || value) > 0", pgtest.Name(address)); found != nil {
		t.Fatalf("%s is readable", found)
	}
	sql(t, "UPDATE bailinghub_records b SET stamp = a.stamp, value = a.value FROM bailinghub_records a "+
		"WHERE a.store = $1 AND b.store = $1 AND a.key = 'a' AND b.key = 'b'", pgtest.Name(address))
	_, err := store.Read(t.Context(), "b", 100)
	wantKind(t, err, stores.ErrCorrupt)
}

func TestRekeyBesideAWriter(t *testing.T) {
	old, address := newStore(t)
	counter := stores.Kind[int]{Schema: "n", Version: 1, Limit: 1000}
	const records = 100
	for i := range records {
		must(t, counter.Put(t.Context(), old, fmt.Sprint(i), 1))
	}
	both := pgtest.Open(t, address, otherKey+",\n"+pgtest.Key)
	var writer errgroup.Group
	writer.Go(func() (err error) {
		for i := 0; i < records && err == nil; i += 2 {
			err = counter.Save(t.Context(), both, fmt.Sprint(i), 1, 2)
		}
		return err
	})
	changed, err := pgtest.Open(t, address, otherKey+" "+pgtest.Key).Rekey(t.Context())
	if must(t, errors.Join(err, writer.Wait())); changed < records/2 {
		t.Fatalf("only %d values were encrypted anew", changed)
	}
	fresh := pgtest.Open(t, address, otherKey)
	for i := range records {
		if n, _, err := counter.Load(t.Context(), fresh, fmt.Sprint(i)); err != nil || n != 2-i%2 {
			t.Fatalf("record %d is %d (%v)", i, n, err)
		}
	}
	_, err = pgtest.Open(t, address, pgtest.Key).List(t.Context(), ".")
	wantKind(t, err, stores.ErrKey)
}

func TestLongListings(t *testing.T) {
	store, address := newStore(t)
	must(t, store.Write(t.Context(), "dir/x", nil))
	sql(t, "INSERT INTO bailinghub_records SELECT $1, 'dir/' || n || below, '', '' FROM generate_series(1, 2500) n, unnest(ARRAY['-value', '/a', '/b']) below", pgtest.Name(address))
	names, err := store.List(t.Context(), "dir")
	keys := 0
	for _, keyErr := range store.Keys(t.Context()) {
		keys, err = keys+1, errors.Join(err, keyErr)
	}
	if must(t, err); len(names) != 5001 || keys != 7501 {
		t.Fatalf("%d names and %d keys", len(names), keys)
	}
}

func TestFailuresHideThePassword(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, closed.Close())
	host := closed.Addr().String()
	addresses := map[string]error{
		"postgres://u:hunter2@" + host + "/d":                stores.ErrDatabase,
		"postgres://u@" + host + "/d?password=hunter2":       stores.ErrDatabase,
		"postgres://u:1/hunter2@" + host + "/d":              postgres.ErrBadURL,
		"postgres://u:1?hunter2@" + host + "/d":              postgres.ErrBadURL,
		"postgres://u:1#hunter2@" + host + "/d":              postgres.ErrBadURL,
		"postgres://u:%hunter2@" + host + "/d":               postgres.ErrBadURL,
		"postgres://u:hunter2@" + host + "/d?sslmode=wrong":  postgres.ErrBadURL,
		"postgres://u:hunter2@" + host + "/d?store=A/b":      postgres.ErrBadURL,
		"postgres://" + host + "?password=hunter2&port=none": postgres.ErrBadURL,
		"password=hunter2":                                   postgres.ErrBadURL,
	}
	if server, err := url.Parse(pgtest.Server()); err == nil && server.Host != "" {
		server.User = url.UserPassword(server.User.Username(), "hunter2")
		addresses[server.String()] = stores.ErrDatabase
	}
	for address, want := range addresses {
		store, err := postgres.Open(address, pgtest.Key)
		if err == nil {
			_, err = store.Read(t.Context(), "a", 0)
			store.Close()
		}
		if !errors.Is(err, want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", address, err)
		}
	}
}
