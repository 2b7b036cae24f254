package client

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"bailinghub/core/fault"
	"bailinghub/core/operator"
	"bailinghub/core/text"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
	"bailinghub/stores/postgres"
)

func openDatabase(url, keys string) (*postgres.Store, error) {
	database, err := postgres.Open(url, keys)
	if errors.Is(err, postgres.ErrBadURL) {
		return nil, fault.InvalidInput.New("%v", err)
	}
	return database, err
}

// requireStore fails if there is none, since a timer with the wrong path, user or
// address would otherwise report all well.
func (c *Client) requireStore(ctx context.Context) error {
	store, ok := c.connections.Store.(stores.Movable)
	if !ok || c.home == "" && c.database == nil {
		return nil
	}
	switch exists, err := store.Exists(ctx); {
	case err != nil || exists:
		return err
	case c.database != nil:
		return fault.HomeNotFound.New("there is no such store").Detailed("%s holds nothing", store.Address()).Next(fault.CheckStoreAddress)
	}
	return fault.HomeNotFound.New("there is no home").Detailed("%s does not exist", c.home)
}

// MoveTarget is where a store is to go.
type MoveTarget struct {
	// To is a postgres:// URL or a directory.
	To string
	// Keys encrypt a database, as in Config.
	Keys string
	// AllowFile lets a directory keep the tokens in files, instead of in this machine's keyring.
	AllowFile bool
}

// MoveStore takes everything to an empty store, logins included, and leaves this one refusing to act.
func (c *Client) MoveStore(ctx context.Context, to MoveTarget) (*operator.Moved, error) {
	var target stores.Movable
	switch {
	case postgres.IsURL(to.To):
		database, err := openDatabase(to.To, to.Keys)
		if err != nil {
			return nil, err
		}
		defer database.Close()
		target = database
	// A mistyped URL must not become a directory with a password for its name.
	case to.To == "" || strings.Contains(to.To, "://") || text.HidePassword(to.To) != to.To:
		return nil, fault.InvalidInput.New("the target must be a directory, or a URL that begins with postgres://")
	case to.AllowFile && !credentials.FilesAllowed:
		return nil, fault.InvalidInput.New("on Windows, tokens are only kept in the Credential Manager").Next(fault.DropFileStore)
	default:
		dir, err := filepath.Abs(to.To)
		if err != nil {
			return nil, fault.InvalidInput.New("the target's path cannot be resolved").Detailed("%v", err)
		}
		target = stores.NewFiles(dir)
	}
	if err := c.requireStore(ctx); err != nil {
		return nil, err
	}
	return c.operator(ctx).Move(ctx, target, to.AllowFile)
}

// Rekeyed counts the values that were encrypted anew.
type Rekeyed struct {
	Values int `json:"rekeyed"`
}

// RekeyStore encrypts everything in a database with the first store key.
func (c *Client) RekeyStore(ctx context.Context) (*Rekeyed, error) {
	database, ok := c.connections.Store.(stores.Database)
	if !ok {
		return nil, fault.InvalidInput.New("only a store in a database has a key")
	}
	if err := c.requireStore(ctx); err != nil {
		return nil, err
	}
	changed, err := database.Rekey(ctx)
	return &Rekeyed{changed}, err
}
