// Package client is the one way into the domain, with a typed method for each
// operation. The command line, `serve` and the MCP server only translate to it.
package client

import (
	"context"
	"net/http"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/hub"
	"bailinghub/core/operator"
	"bailinghub/core/scope"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
	"bailinghub/stores/postgres"
)

// Config is what a Client needs of the machine.
type Config struct {
	// Home is the directory of the records, unless Store replaces it.
	Home  string
	Store stores.Backend
	// Database, if set, is the postgres:// URL of the store, and Home is not used. Keys
	// are its store keys, in base64 between commas: the first encrypts, and all decrypt.
	Database, Keys string
	// Keyring and RoundTripper, if set, replace the OS keyring and the network.
	Keyring      credentials.Store
	RoundTripper http.RoundTripper
	// CAFile names a PEM file of further trusted roots.
	CAFile    string
	UserAgent string
}

// Client keeps nothing but connections and access tokens between operations, so
// it can share a store with other processes. It is safe for concurrent use.
type Client struct {
	home        string
	database    *postgres.Store
	connections *connection.Manager
}

// Open touches neither the store nor the network.
func Open(config Config) (*Client, error) {
	store, keyring := config.Store, config.Keyring
	var database *postgres.Store
	switch {
	case store != nil:
	case config.Database != "":
		var err error
		if database, err = openDatabase(config.Database, config.Keys); err != nil {
			return nil, err
		}
		store = database
	default:
		store = stores.NewFiles(config.Home)
	}
	if keyring == nil {
		keyring = &credentials.Keyring{}
	}
	transport := &hub.Transport{CAFile: config.CAFile, UserAgent: config.UserAgent, RoundTripper: config.RoundTripper}
	return &Client{home: config.Home, database: database, connections: connection.NewManager(store, transport, keyring)}, nil
}

// Close ends every network connection. Operations that are under way fail.
func (c *Client) Close() {
	c.connections.Transport.Close()
	if c.database != nil {
		c.database.Close()
	}
}

// Observer is told what one operation meets on its way. Any field may be nil.
type Observer struct {
	// Request gets one line for each request, without tokens or bodies.
	Request func(line string)
	// LoginEndsSoon is called once for each login that is used in its last days.
	LoginEndsSoon func(connection.Connection)
	// Progress counts the conversations of an operation on many.
	Progress func(done, total int)
}

type progressKey struct{}

// Observe gives the operations under the returned context an Observer.
func Observe(ctx context.Context, observer Observer) context.Context {
	ctx = connection.WarnOfEnd(hub.LogRequests(ctx, observer.Request), observer.LoginEndsSoon)
	return context.WithValue(ctx, progressKey{}, observer.Progress)
}

// logins readies the store, which an earlier release may have left.
func (c *Client) logins(ctx context.Context) (*connection.Manager, error) {
	if err := operator.RequireUnmoved(ctx, c.connections.Store); err != nil {
		return nil, err
	}
	return c.connections, conversation.Upgrade(ctx, c.connections.Store, c.connections)
}

func (c *Client) group(ctx context.Context, conversationID string) (scope.Group, error) {
	logins, err := c.logins(ctx)
	if err != nil {
		return scope.Group{}, err
	}
	return scope.Open(logins, conversationID)
}

// inConversation runs an operation on one conversation.
func inConversation[T any](ctx context.Context, c *Client, conversationID string, run func(scope.Group) (T, error)) (result T, err error) {
	g, err := c.group(ctx, conversationID)
	if err != nil {
		return result, err
	}
	return run(g)
}

// everywhere runs an operation on all conversations.
func everywhere[T any](ctx context.Context, c *Client, run func(operator.Home) (T, error)) (result T, err error) {
	if err := c.requireStore(ctx); err != nil {
		return result, err
	}
	if _, err := c.logins(ctx); err != nil {
		return result, err
	}
	return run(c.operator(ctx))
}

func (c *Client) operator(ctx context.Context) operator.Home {
	progress, _ := ctx.Value(progressKey{}).(func(done, total int))
	return operator.Home{Connections: c.connections, Progress: progress}
}
