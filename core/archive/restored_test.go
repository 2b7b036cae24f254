package archive_test

import (
	"context"
	"net/http/httptest"
	"testing"

	"bailinghub/core/archive"
	"bailinghub/core/connection"
	"bailinghub/core/conversation"
	"bailinghub/core/delivery"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/sandbox"
	"bailinghub/core/scope"
	"bailinghub/core/turn"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

// harness is a sandbox Hub and one conversation of one member.
type harness struct {
	*testing.T
	control sandbox.Control
	group   scope.Group
}

func newHarness(t *testing.T) harness {
	l := harness{T: t}
	h, err := sandbox.New(sandbox.Options{})
	l.must(nil, err)
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	l.control.URL = server.URL
	logins := connection.NewManager(stores.NewMemory(), &hub.Transport{}, credentials.Files{Backend: stores.NewMemory()})
	login, err := logins.Add(t.Context(), connection.LoginRequest{
		Name: "shop", HubURL: server.URL, App: "shop", Workspace: "orders", Device: "test",
		Ask: func(ctx context.Context, url string, _ func(string) error) error {
			_, err := l.control.Consent(ctx, url, sandbox.ConsentOptions{Account: "alice"})
			return err
		},
	}, nil)
	l.must(nil, err)
	l.group, _ = scope.Open(logins, "ticket")
	l.must(nil, l.group.Set(t.Context(), scope.Selection{Keys: []string{login.Connection.Key}, Lock: true}))
	return l
}

func (l harness) must(_ any, err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l harness) talk(id string) {
	l.Helper()
	l.must(turn.Start(l.Context(), l.group, turn.StartRequest{Turn: id, Message: "Question"}))
	l.must(turn.Complete(l.Context(), l.group, turn.CompleteRequest{Turn: id, Status: conversation.Completed, Message: "Answer"}))
}

func (l harness) state() *conversation.State {
	l.Helper()
	state, err := l.group.Read(context.Background())
	l.must(nil, err)
	return state
}

func (l harness) confirm(wantHeld bool, wantPending int, code *fault.Code) {
	l.Helper()
	held, err := archive.Confirm(l.Context(), l.group, l.state())
	head := l.state().Head
	if held != wantHeld || head.Outbox.Pending() != wantPending || head.Block != nil || (err != nil || code != nil) && !fault.Is(err, code) {
		l.Fatalf("held %v with %d pending, block %v and error %v", held, head.Outbox.Pending(), head.Block, err)
	}
}

func TestConfirm(t *testing.T) {
	l := newHarness(t)
	l.talk("1")
	l.must(l.control.Set(t.Context(), sandbox.Settings{Backup: true}))
	l.talk("2")
	l.confirm(true, 0, nil)

	l.must(l.control.Set(t.Context(), sandbox.Settings{Restore: true}))
	l.confirm(false, 5, nil)
	l.must(delivery.Send(t.Context(), l.group, delivery.Options{}))
	l.confirm(true, 0, nil)

	// Once links were left out, the Hub must also agree on the last event.
	l.must(l.control.AddFault(t.Context(), sandbox.Fault{Kind: "status", On: "archive-append", Status: 409, Code: "conversation_audit_conflict"}))
	l.confirm(false, 0, fault.HubRefused)

	l.must(l.control.Revoke(t.Context(), "alice"))
	l.confirm(false, 0, fault.LoginRequired)
}
