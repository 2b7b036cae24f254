package testscripts

import (
	"bytes"
	"context"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/testscript"

	"bailinghub/stores"
)

// The systems topic's command: "edit-registry OLD NEW" replaces text in the
// registry and keeps it a sound record, for a state that no command produces.
func init() {
	topicCommands["edit-registry"] = plain(2, func(ts *testscript.TestScript, args []string) {
		kind := stores.Kind[jsontext.Value]{Schema: "bailinghub.connections", Version: 2, Limit: 1 << 20}
		home := storeOf(ts)
		registry, revision, err := kind.Load(context.Background(), home, "connections")
		ts.Check(err)
		ts.Check(kind.Save(context.Background(), home, "connections", revision, bytes.ReplaceAll(registry, []byte(args[0]), []byte(args[1]))))
	})
}
