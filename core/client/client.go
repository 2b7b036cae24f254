// Package client is the one way into the domain, with a typed method for each
// operation. The command line, `serve` and the MCP server only translate to it.
package client

import (
	"context"
	"net/http"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/operator"
	"bailinghub/core/scope"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

// Config is what a Client needs of the machine.
type Config struct {
	// Home is the directory of the records, unless Store replaces it.
	Home  string
	Store stores.Backend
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
	connections *connection.Manager
}

// Open touches neither the store nor the network.
func Open(config Config) (*Client, error) {
	store, keyring := config.Store, config.Keyring
	if store == nil {
		store = stores.NewFiles(config.Home)
	}
	if keyring == nil {
		keyring = &credentials.Keyring{}
	}
	transport := &hub.Transport{CAFile: config.CAFile, UserAgent: config.UserAgent, RoundTripper: config.RoundTripper}
	return &Client{home: config.Home, connections: connection.NewManager(store, transport, keyring)}, nil
}

// Close ends every network connection. Operations that are under way fail.
func (c *Client) Close() { c.connections.Transport.Close() }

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

// everywhere runs an operation on all conversations. It fails if there is no home,
// since a timer with the wrong path or user would otherwise report all well.
func everywhere[T any](ctx context.Context, c *Client, run func(operator.Home) (T, error)) (result T, err error) {
	if files, ok := c.connections.Store.(*stores.Files); ok && c.home != "" && !files.Exists() {
		return result, fault.HomeNotFound.New("there is no home").Detailed("%s does not exist", c.home)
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
