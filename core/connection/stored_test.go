package connection

import (
	"context"
	"errors"
	"flag"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"bailinghub/core/sandbox"
	"bailinghub/stores"
	"bailinghub/stores/storetest"
)

var firstRegistryKind = stores.Kind[jsontext.Value]{Schema: "bailinghub.connections", Version: 1, Limit: 1 << 20}

const firstRegistry = `{"current":"k1","connections":[
{"connection_key":"k1","hub_url":"h","client_app_id":"a","workspace":"w","session_id":"s1","name":"shop","credential_store":"file",
 "identity":"alice","created_at":"2027-01-01T00:00:00Z","expires_at":"2999-01-01T00:00:00Z","cleanup_required":true,"replaced_by":"k3"},
{"connection_key":"k2","hub_url":"h","client_app_id":"a","workspace":"w","session_id":"","name":"work","credential_store":"file",
 "identity":"alice","retiring":true,"cleanup_required":true},
{"connection_key":"k3","hub_url":"h","client_app_id":"a","workspace":"w","session_id":"s3","name":"shop-2","credential_store":"file",
 "identity":"alice","expires_at":"2999-01-01T00:00:00Z"},
{"connection_key":"k4","hub_url":"h","client_app_id":"a","workspace":"w","session_id":"s4","name":"shop-3","credential_store":"keyring",
 "identity":"bob","rejected":"login_required","cleanup_required":true,"replaced_by":"k3"}]}`

func TestUpgradeHandsEachNameToItsPersonsNewestLogin(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	r.want(r.process().UpgradeRegistry(t.Context()), nil)
	r.equal("writes to a new home", r.count("write"), 0)

	r.want(firstRegistryKind.Put(t.Context(), r.home, registryKey, jsontext.Value(firstRegistry)), nil)
	for range 3 {
		r.equal("states", r.states(), "shop-old:cleanup_required work-old:cleanup_required shop+shop-2+work:logged_in shop-3:cleanup_required")
		r.equal("current", r.registry().Current, "k3")
		r.want(r.process().UpgradeRegistry(t.Context()), nil)
	}
	_, _, err := firstRegistryKind.Load(t.Context(), r.home, registryKey)
	r.equal("the first release refuses it", errors.Is(err, stores.ErrNewer), true)
}

func storedShape[T any](r *harness, kind stores.Kind[T], value T) string {
	r.want(kind.Put(context.Background(), r.home, kind.Schema, value), nil)
	raw, err := r.home.Read(context.Background(), kind.Schema, kind.Limit)
	r.want(err, nil)
	return gjson.GetBytes(raw, "[version,data]").Raw
}

var _ = flag.Bool("update", false, "describe the stored shapes of new versions")

// A change here needs a higher version and an upgrade.
func TestStoredShapes(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	day := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	full := Connection{Binding{"k", "h", "a", "w", "s"}, "n", []string{"o"}, InFile, "i", day, day, true, true, "k2", "login_lost"}
	r.equal("registry", storedShape(r, registryKind, Registry{Current: "k", Connections: []Connection{full}, Staged: []Connection{{}}}),
		`[2,{"current":"k","connections":[{"connection_key":"k","hub_url":"h","client_app_id":"a","workspace":"w","session_id":"s",`+
			`"name":"n","other_names":["o"],"credential_store":"file","identity":"i","created_at":"2027-01-01T00:00:00Z",`+
			`"expires_at":"2027-01-01T00:00:00Z","retiring":true,"cleanup_required":true,"replaced_by":"k2","rejected":"login_lost"}],`+
			`"staged":[{"connection_key":"","hub_url":"","client_app_id":"","workspace":"","session_id":"","name":"","credential_store":""}]}]`)
	r.equal("subject", storedShape(r, subjectKind, cachedSubject{"b", storedSubject{"n", "provided"}}),
		`[1,{"binding":"b","subject":{"name":"n","status":"provided"}}]`)
	r.equal("refresh", storedShape(r, attemptKind, attempt{"d", true, day}), `[2,{"token_digest":"d","spent":true,"awaited_until":"2027-01-01T00:00:00Z"}]`)
	storetest.Shape(t, registryKind)
	storetest.Shape(t, pageKind)
	storetest.Shape(t, begunKind)
}
