package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"bailinghub/core/connection"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/operator"
	"bailinghub/core/words"
)

// Connection is a connection as it is known without asking the Hub.
type Connection struct {
	Name            string             `json:"name"`
	OtherNames      []string           `json:"other_names,omitempty"`
	Key             string             `json:"key"`
	State           string             `json:"state"`
	Current         bool               `json:"current"`
	HubURL          string             `json:"hub_url"`
	App             string             `json:"client_app_id"`
	Workspace       string             `json:"workspace"`
	Subject         connection.Subject `json:"subject"`
	SessionID       string             `json:"session_id,omitempty"`
	ExpiresAt       time.Time          `json:"expires_at,omitzero"`
	CredentialStore string             `json:"credential_store"`
	CleanupRequired bool               `json:"cleanup_required"`
}

func (c *Client) describe(ctx context.Context, login connection.Connection) Connection {
	// It was read a moment ago, and a finished operation must not fail over a marker.
	registry, _ := c.connections.Lookup(ctx)
	return Connection{
		Name: login.Name, OtherNames: login.OtherNames, Key: login.Key, State: login.State(), Current: registry.Current == login.Key,
		HubURL: login.HubURL, App: login.App, Workspace: login.Workspace, Subject: c.connections.CachedSubject(ctx, login.Binding),
		SessionID: login.SessionID, ExpiresAt: login.ExpiresAt, CredentialStore: login.Backend, CleanupRequired: login.CleanupRequired,
	}
}

func (c *Client) registry(ctx context.Context) (connection.Registry, error) {
	if _, err := c.logins(ctx); err != nil {
		return connection.Registry{}, err
	}
	return c.connections.Registry(ctx)
}

// resolve takes a name or a key, or "" for the current connection.
func (c *Client) resolve(ctx context.Context, name string) (connection.Connection, error) {
	if _, err := c.logins(ctx); err != nil {
		return connection.Connection{}, err
	}
	return c.connections.Resolve(ctx, name)
}

// Connections lists every connection, without asking the Hub or the keyring.
func (c *Client) Connections(ctx context.Context) ([]Connection, error) {
	registry, err := c.registry(ctx)
	var listed []Connection
	for _, login := range registry.Connections {
		listed = append(listed, c.describe(ctx, login))
	}
	return listed, err
}

// ConnectionStatus is what the Hub says about a connection.
type ConnectionStatus struct {
	Connection
	// Valid means that the Hub accepted the login just now.
	Valid      bool   `json:"valid"`
	OnBehalfOf string `json:"on_behalf_of,omitempty"`
	Device     string `json:"device_label,omitempty"`
}

// ConnectionStatus asks the Hub. It also fails for a login that ends within minValid.
func (c *Client) ConnectionStatus(ctx context.Context, name string, minValid time.Duration) (*ConnectionStatus, error) {
	login, err := c.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	asked, err := c.connections.Status(ctx, login)
	status := &ConnectionStatus{Connection: c.describe(ctx, asked.Connection), Valid: err == nil, OnBehalfOf: asked.OnBehalfOf, Device: asked.Device}
	status.Subject = asked.Subject
	if err == nil && minValid > 0 && time.Until(asked.ExpiresAt) < minValid {
		err = fault.LoginExpiring.New("the login ends %s", words.Relative(asked.ExpiresAt)).Detailed("%s", login.Name)
	}
	return status, err
}

// Workspaces is what one login may use.
type Workspaces struct {
	Key        string          `json:"key"`
	Name       string          `json:"name"`
	Workspaces []hub.Workspace `json:"workspaces"`
}

// Workspaces asks the Hub.
func (c *Client) Workspaces(ctx context.Context, name string) (*Workspaces, error) {
	login, err := c.resolve(ctx, name)
	if err == nil {
		err = login.RequireLogin()
	}
	if err != nil {
		return nil, err
	}
	workspaces, err := c.connections.Client(login.Binding).Workspaces(ctx)
	if err != nil {
		return nil, err
	}
	return &Workspaces{login.Key, login.Name, workspaces}, nil
}

// UseConnection makes a connection the current one.
func (c *Client) UseConnection(ctx context.Context, name string) (*Connection, error) {
	if _, err := c.logins(ctx); err != nil {
		return nil, err
	}
	login, err := c.connections.Use(ctx, name)
	if err != nil {
		return nil, err
	}
	return new(c.describe(ctx, login)), nil
}

// Named is a connection that may no longer exist.
type Named struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// Login is a working login, and what became of the ones that it replaces.
type Login struct {
	Connection
	NewLogin    bool       `json:"new_login"`
	OtherPerson bool       `json:"identity_changed"`
	Replaced    []Named    `json:"replaced"`
	Cleanup     []Leftover `json:"cleanup_connections"`
	// AskedName is the name that the login was meant to get.
	AskedName string `json:"-"`
}

// Leftover is a replaced login that could not be revoked yet.
type Leftover struct {
	Named
	Open  []fault.Advice  `json:"open"`
	Cause *fault.Document `json:"cause"`
}

// MissingValue is the failure of an AddConnection that lacks one.
type MissingValue string

// The values that a new connection needs.
const (
	MissingHub       MissingValue = "the Hub's URL"
	MissingApp       MissingValue = "the app"
	MissingWorkspace MissingValue = "the workspace"
)

func (m MissingValue) Error() string { return "a new connection needs " + string(m) }

// As makes it bad input for a front end with no better words.
func (m MissingValue) As(target any) bool {
	failure, ok := target.(**fault.Error)
	if ok {
		*failure = fault.InvalidInput.New("%s", m.Error())
	}
	return ok
}

// AddConnection logs in unless the name has a live login. What the request leaves
// out is taken from the connection that has the name.
func (c *Client) AddConnection(ctx context.Context, request connection.LoginRequest, allowInsecureHTTP bool) (*Login, error) {
	request, err := c.completed(ctx, request, allowInsecureHTTP)
	if err != nil {
		return nil, err
	}
	return c.logIn(ctx, request, c.connections.Add)
}

// BeginLogin starts a login that FinishLogin completes, in any process on the store.
func (c *Client) BeginLogin(ctx context.Context, request connection.LoginRequest, allowInsecureHTTP bool) (*connection.Begun, error) {
	request, err := c.completed(ctx, request, allowInsecureHTTP)
	if err != nil {
		return nil, err
	}
	begun, err := c.connections.Begin(ctx, request)
	if err != nil {
		return nil, err
	}
	return &begun, nil
}

// FinishLogin takes the address that the person's browser ended on. With
// expectIdentity, only the person with that on_behalf_of is accepted.
func (c *Client) FinishLogin(ctx context.Context, id, callback, expectIdentity string) (*Login, error) {
	if _, err := c.logins(ctx); err != nil {
		return nil, err
	}
	return c.logIn(ctx, connection.LoginRequest{}, func(ctx context.Context, _ connection.LoginRequest, drain connection.Drain) (connection.LoginResult, error) {
		return c.connections.Finish(ctx, id, callback, expectIdentity, drain)
	})
}

// completed fills a request in from the connection that has its name.
func (c *Client) completed(ctx context.Context, request connection.LoginRequest, allowInsecureHTTP bool) (connection.LoginRequest, error) {
	registry, err := c.registry(ctx)
	if err != nil {
		return request, err
	}
	known, _ := registry.ByName(request.Name)
	request.HubURL, request.App, request.Workspace = cmp.Or(request.HubURL, known.HubURL), cmp.Or(request.App, known.App), cmp.Or(request.Workspace, known.Workspace)
	switch {
	case request.HubURL == "":
		return request, MissingHub
	case request.App == "":
		return request, MissingApp
	case request.Workspace == "":
		return request, MissingWorkspace
	}
	// A connection that has this URL already had the opt-in.
	request.HubURL, err = hub.NormalizeURL(request.HubURL, allowInsecureHTTP || request.HubURL == known.HubURL)
	return request, err
}

// LogIn makes a new Session for the connection that request.Name names.
func (c *Client) LogIn(ctx context.Context, request connection.LoginRequest) (*Login, error) {
	login, err := c.resolve(ctx, request.Name)
	if err != nil {
		return nil, err
	}
	registry, err := c.connections.Lookup(ctx, login.Key)
	if err != nil {
		return nil, err
	}
	if login = registry.Successor(login); !slices.Contains(login.OtherNames, request.Name) {
		request.Name = login.Name
	}
	request.HubURL, request.App, request.Workspace = login.HubURL, login.App, login.Workspace
	return c.logIn(ctx, request, c.connections.Login)
}

type loginMethod func(context.Context, connection.LoginRequest, connection.Drain) (connection.LoginResult, error)

func (c *Client) logIn(ctx context.Context, request connection.LoginRequest, method loginMethod) (*Login, error) {
	// The person is already doing what the warning would ask.
	result, err := method(connection.WarnOfEnd(ctx, nil), request, c.drain())
	if err != nil {
		return nil, err
	}
	// A new home gets its format now. If that fails, the next operation sees to it.
	_, _ = c.logins(ctx)
	login := &Login{Connection: c.describe(ctx, result.Connection), NewLogin: !result.Existing, OtherPerson: result.OtherPerson, AskedName: result.AskedName}
	for _, old := range result.Replaced {
		login.Replaced = append(login.Replaced, Named{old.Name, old.Key})
	}
	for _, old := range result.Leftover {
		login.Cleanup = append(login.Cleanup, Leftover{Named{old.Connection.Name, old.Connection.Key}, old.Open, fault.ForOperator(old.Cause)})
	}
	return login, nil
}

// drain is how a login's work is delivered before it is revoked.
func (c *Client) drain() connection.Drain { return operator.Home{Connections: c.connections}.Drain }

// Retirement is how far a logout or removal got.
type Retirement struct {
	Named
	OtherNames []string       `json:"other_names,omitempty"`
	Revoked    bool           `json:"revoked"`
	LoggedOut  bool           `json:"logged_out"`
	Removed    bool           `json:"removed"`
	Open       []fault.Advice `json:"open"`
	// ValidUntil is set if a Session was forgotten without being revoked.
	ValidUntil time.Time `json:"-"`
}

// LogOut revokes a login and deletes its tokens. The name stays.
func (c *Client) LogOut(ctx context.Context, name string, options connection.RetireOptions) (*Retirement, error) {
	if _, err := c.logins(ctx); err != nil {
		return nil, err
	}
	done, err := c.connections.Logout(ctx, name, options, c.drain())
	return retirement(done, false, err), err
}

// RemoveConnection is LogOut, and drops the name too.
func (c *Client) RemoveConnection(ctx context.Context, name string, options connection.RetireOptions) (*Retirement, error) {
	if _, err := c.logins(ctx); err != nil {
		return nil, err
	}
	done, err := c.connections.Remove(ctx, name, options, c.drain())
	return retirement(done, true, err), err
}

func retirement(done connection.Retirement, removal bool, err error) *Retirement {
	login := done.Connection
	if login.Key == "" {
		return nil
	}
	r := &Retirement{
		Named: Named{login.Name, login.Key}, OtherNames: login.OtherNames,
		Revoked: done.Revoked, LoggedOut: err == nil, Removed: removal && err == nil, Open: done.Open,
	}
	if r.Removed && login.LoggedIn() && !done.Revoked {
		r.ValidUntil = login.ExpiresAt
	}
	return r
}
