package testscripts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"bailinghub/stores"
	"bailinghub/stores/postgres"
	"bailinghub/stores/postgres/pgtest"
)

// aboutFiles finds a scenario that handles the home's files, or chooses its own store.
var aboutFiles = regexp.MustCompile(`(?m)^[^#\n]*(BAILINGHUB_HOME|\bhome/|cp -\w+ home|credential_store file|new-database|CREDENTIAL_STORE=)`)

// The scenarios again, each with a store of its own in the database.
func TestOnPostgres(t *testing.T) {
	pgtest.Require(t)
	runScenariosExcept(t, aboutFiles, func(env *testscript.Env) error {
		env.Setenv("BAILINGHUB_STORE", pgtest.NewURL())
		env.Setenv("BAILINGHUB_STORE_KEY", pgtest.Key)
		env.Defer(func() {
			if _, err := os.Lstat(filepath.Join(env.WorkDir, "home")); !errors.Is(err, fs.ErrNotExist) {
				env.T().Fatal("a command made a home beside the database")
			}
		})
		return setup(env)
	})
}

func init() {
	// "new-database VAR" keeps the URL of a new store, and sets $KEY.
	topicCommands["new-database"] = plain(1, func(ts *testscript.TestScript, args []string) {
		ts.Setenv(args[0], pgtest.NewURL())
		ts.Setenv("KEY", pgtest.Key)
	})
	// "cut-database" ends every connection to the scenario's store.
	topicCommands["cut-database"] = plain(0, func(ts *testscript.TestScript, _ []string) { ts.Check(pgtest.Cut(ts.Getenv("BAILINGHUB_STORE"))) })
	// "dump-database FILE" writes all that the database shows of the scenario's store.
	topicCommands["dump-database"] = plain(1, func(ts *testscript.TestScript, args []string) {
		rows, err := pgtest.SQL("SELECT key, encode(stamp || value, 'escape') FROM bailinghub_records WHERE store = $1", pgtest.Name(ts.Getenv("BAILINGHUB_STORE")))
		ts.Check(errors.Join(err, os.WriteFile(ts.MkAbs(args[0]), fmt.Appendf(nil, "%s", rows), 0o600)))
	})
}

// condition adds [postgres], for a scenario that needs a database.
func condition(name string) (bool, error) {
	if name != "postgres" {
		return false, fmt.Errorf("unknown condition %q", name)
	}
	return pgtest.Server() != "", nil
}

// storeOf opens the store that the scenario's commands use now.
func storeOf(ts *testscript.TestScript) stores.Backend {
	url := ts.Getenv("BAILINGHUB_STORE")
	if url == "" {
		return stores.NewFiles(ts.Getenv("BAILINGHUB_HOME"))
	}
	database, err := postgres.Open(url, ts.Getenv("BAILINGHUB_STORE_KEY"))
	ts.Check(err)
	ts.Defer(database.Close)
	return database
}
