package testscripts

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"bailinghub/commands"
	"bailinghub/stores"
)

// failingHead fails one commit of a conversation, before or after it reaches the disk.
type failingHead struct {
	stores.Backend
	countdown int
	stored    bool
}

func (f *failingHead) Write(ctx context.Context, key string, data []byte) error {
	if strings.HasSuffix(key, "/head") {
		f.countdown--
		if f.countdown == 0 {
			var cause error
			if f.stored {
				cause = f.Backend.Write(ctx, key, data)
			}
			return &stores.Error{Kind: stores.ErrIO, Where: key, Cause: cause}
		}
	}
	return f.Backend.Write(ctx, key, data)
}

func (f *failingHead) Swap(ctx context.Context, key string, old, data []byte) error {
	if err := stores.Expect(ctx, f.Backend, key, old); err != nil {
		return err
	}
	return f.Write(ctx, key, data)
}

func TestInvokeWhenACommitFails(t *testing.T) {
	for name, c := range map[string]struct {
		store           failingHead
		state, dispatch string
		effects         int
	}{
		"reservation":                {failingHead{countdown: 1}, "not_dispatched", "not_dispatched", 0},
		"reservation unacknowledged": {failingHead{countdown: 1, stored: true}, "not_dispatched", "not_dispatched", 0},
		"outcome":                    {failingHead{countdown: 2}, "executed", "attempted", 1},
		"outcome unacknowledged":     {failingHead{countdown: 2, stored: true}, "executed", "attempted", 1},
	} {
		t.Run(name, func(t *testing.T) {
			o := newHarness(t)
			o.exits(0, "scope", "set", o.exits(0, "connection", "status", "shop").Get("key").Str, "--lock", "--conversation", "c")
			o.exits(0, "turn", "start", "--message", "Add a note to the order", "--conversation", "c", "--turn", "1")
			invoke := strings.Fields("invoke order_note_add order_id=A-1001 note=x --conversation c --turn 1 --call-id note")

			var stdout bytes.Buffer
			c.store.Backend = stores.NewFiles(o.home)
			env := &commands.Env{Stdout: &stdout, Stderr: io.Discard, Store: &c.store, Getenv: func(string) string { return "" }}
			if code := commands.Run(t.Context(), env, invoke); code != 9 {
				t.Fatalf("exit %d: %s", code, &stdout)
			}
			o.want(gjson.Parse(stdout.String()), "error.code", "storage_error", "state", c.state, "error.dispatch", c.dispatch)
			o.wantEffects(c.effects)

			o.want(o.exits(0, invoke...), "data.added", "true")
			o.wantEffects(1)
		})
	}
}
