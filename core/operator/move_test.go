package operator

import (
	"context"
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"bailinghub/core/connection"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/sandbox"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
	"bailinghub/stores/storetest"
)

var _ = flag.Bool("update", false, "describe the stored shapes of new versions")

func TestStoredShapesOfAMove(t *testing.T) {
	storetest.Shape(t, moveKind)
	storetest.Shape(t, arrivalKind)
}

// dying makes no change once its process has used up a number of them, as after a kill.
type dying struct {
	stores.Movable
	changesLeft *atomic.Int32
}

func (d dying) change(do func() error) error {
	if d.changesLeft.Add(-1) < 0 {
		return &stores.Error{Kind: stores.ErrIO, Where: "killed"}
	}
	return do()
}

func (d dying) Write(ctx context.Context, key string, data []byte) error {
	return d.change(func() error { return d.Movable.Write(ctx, key, data) })
}

func (d dying) Swap(ctx context.Context, key string, old, data []byte) error {
	return d.change(func() error { return d.Movable.Swap(ctx, key, old, data) })
}

func (d dying) Remove(ctx context.Context, key string) error {
	return d.change(func() error { return d.Movable.Remove(ctx, key) })
}

func TestAMoveThatIsKilledAnywhere(t *testing.T) {
	sandboxHub, err := sandbox.New(sandbox.Options{})
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(err)
	defer sandboxHub.Close()
	server := httptest.NewServer(sandboxHub)
	defer server.Close()
	keyring, ctx := credentials.Files{Backend: stores.NewMemory()}, t.Context()
	open := func(store stores.Backend) Home {
		transport := &hub.Transport{}
		t.Cleanup(transport.Close)
		return Home{Connections: connection.NewManager(store, transport, keyring)}
	}
	newHome := func() *stores.Files { return stores.NewFiles(filepath.Join(t.TempDir(), "home")) }
	acts := func(store stores.Backend) bool {
		return RequireUnmoved(ctx, store) == nil && open(store).Connections.HasRegistry(ctx)
	}
	login := connection.LoginRequest{Name: "shop", HubURL: server.URL, App: "shop", Workspace: "orders", Device: "test"}
	login.Ask = func(ctx context.Context, url string, _ func(string) error) error {
		_, err := sandbox.Control{URL: server.URL, HTTP: http.DefaultClient}.Consent(ctx, url, sandbox.ConsentOptions{Account: "alice"})
		return err
	}

	for round, finished := 0, false; !finished; round++ {
		source, target, other := newHome(), newHome(), newHome()
		loggedIn, err := open(source).Connections.Login(ctx, login, nil)
		check(errors.Join(err, source.Write(ctx, "some/text", []byte("kept"))))
		var changesLeft atomic.Int32
		changesLeft.Store(int32(round / 2))
		_, err = open(dying{source, &changesLeft}).Move(ctx, dying{target, &changesLeft}, true)
		finished = err == nil && round%2 == 1
		if acts(source) && acts(target) {
			t.Fatalf("round %d: both act", round)
		}
		// Every other round changes its mind, which only works before the commit point.
		if round%2 == 1 {
			if _, err := open(source).Move(ctx, other, true); err == nil {
				target, other = other, target
			}
			if _, err := open(source).Move(ctx, other, true); !fault.Is(err, fault.StoreMoved) {
				t.Fatalf("round %d: a second target gave %v", round, err)
			}
		}
		_, err = open(source).Move(ctx, target, true)
		if check(err); acts(source) || acts(other) || !acts(target) {
			t.Fatalf("round %d: the target is not alone in acting", round)
		}
		if _, err := keyring.Load(ctx, loggedIn.Connection.Key); !errors.Is(err, stores.ErrAbsent) {
			t.Fatalf("round %d: the source kept its tokens", round)
		}
		_, err = open(target).Connections.Prove(ctx, loggedIn.Connection.Binding)
		_, readErr := target.Read(ctx, "some/text", 4)
		check(errors.Join(err, readErr))
	}
}
