// Package pgtest gives tests stores in the PostgreSQL that .ci/with-postgres starts.
package pgtest

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"bailinghub/stores/postgres"
)

// Key is the store key of every test.
const Key = "dGhlIHN0b3JlIGtleSBvZiBldmVyeSB0ZXN0Li4uLi4="

// Server is the URL of the database for tests, or "" if there is none.
func Server() string { return os.Getenv("BAILINGHUB_TEST_POSTGRES") }

// Require skips a test that has no database.
func Require(t testing.TB) {
	t.Helper()
	if Server() == "" {
		t.Skip("there is no PostgreSQL; run this under .ci/with-postgres")
	}
}

// NewURL is the address of a new, empty store. Its connections carry the store's name.
func NewURL() string {
	name := strings.ToLower(rand.Text())
	return Server() + "?application_name=" + name + "&store=" + name
}

// Name is that of the store at an address from NewURL.
func Name(url string) string { return url[strings.LastIndex(url, "=")+1:] }

// Open opens a store until the test ends.
func Open(t testing.TB, url, keys string) *postgres.Store {
	t.Helper()
	store, err := postgres.Open(url, keys)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

// SQL runs one statement on the side, and returns its rows as text.
func SQL(query string, args ...string) ([][][]byte, error) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, Server())
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	var values [][]byte
	for _, arg := range args {
		values = append(values, []byte(arg))
	}
	result := conn.ExecParams(ctx, query, values, nil, nil, nil).Read()
	return result.Rows, result.Err
}

// Cut ends every connection to the store at url, and waits until they are gone.
func Cut(url string) error {
	_, err := SQL("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = $1", Name(url))
	return err
}
