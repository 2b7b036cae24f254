package call

import (
	"cmp"
	"context"

	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
	"bailinghub/core/scope"
)

// Login is the named connection that a `call` or a batch acts as. It is the part
// of an invocation.Caller that the two share, which is why they share their ids.
type Login struct {
	Connections *connection.Manager
	Name        string
}

// ID is unique in the store.
func (Login) ID(name string) ledger.ID {
	return ledger.ID{Owner: ledger.ByCall, Name: conversation.ShortName(name)}
}

// Owns keeps one person from being told that another's call was theirs. A call
// still replays under the name of a connection that has been removed.
func (l Login) Owns(ctx context.Context, call *ledger.Call) error {
	login, err := l.Connections.Resolve(ctx, l.Name)
	switch gone := fault.Is(err, fault.ConnectionNotFound); {
	case gone && (l.Name == call.Actor.Connection || l.Name == call.Actor.ConnectionKey):
		return nil
	case gone:
		return fault.IDConflict.New("this id was used with the connection %q", call.Actor.Connection)
	case err == nil && !MemberFor(login).SamePerson(conversation.MemberOf(call.Actor)):
		return fault.IDConflict.New("this id was used by another person or in another workspace, with the connection %q", call.Actor.Connection)
	}
	return err
}

// MemberFor is the login as the only member of a conversation.
func MemberFor(login connection.Connection) conversation.Member {
	return conversation.Member{Binding: login.Binding, Identity: login.Identity}
}

// Catalog proves the login and reads its tools, in one round. The connection is
// returned whenever it was proved. beforeRun says that a run is about to start.
func (l Login) Catalog(ctx context.Context, beforeRun bool) (connection.Connection, *hub.ToolList, error) {
	var catalog hub.ToolList
	var readErr error
	login, err := l.prove(ctx, func(b connection.Binding) { catalog, readErr = l.Connections.Client(b).Catalog(ctx) }, func(b connection.Binding) {
		if beforeRun {
			scope.AskAhead(ctx, l.Connections, b)
		}
	})
	return login, &catalog, cmp.Or(err, readErr)
}

// prove checks the login with the Hub, with the reads in the same round.
func (l Login) prove(ctx context.Context, reads ...func(connection.Binding)) (connection.Connection, error) {
	login, err := l.Connections.Resolve(ctx, l.Name)
	if err == nil {
		err = login.RequireLogin()
	}
	var round []func()
	for _, read := range reads {
		round = append(round, func() { read(login.Binding) })
	}
	if err == nil {
		err = scope.ProveLogin(ctx, l.Connections, login.Binding, round...)
	}
	if err != nil {
		return connection.Connection{}, err
	}
	return login, nil
}
