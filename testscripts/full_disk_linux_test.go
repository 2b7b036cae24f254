package testscripts

import (
	"path/filepath"
	"strings"
	"testing"

	"bailinghub/stores/storetest"
)

func TestPruneFreesSpaceOnAFullDisk(t *testing.T) {
	o := newHarness(t)
	disk, fill := storetest.SmallDisk(t)
	o.home = filepath.Join(disk, "home")
	o.env = append(o.env, "BAILINGHUB_HOME="+o.home)
	o.logIn("alice", "add", "shop", "--app", "shop", "--workspace", "orders")
	key := o.exits(0, "connection", "status", "shop").Get("key").Str
	o.exits(0, "scope", "set", key, "--lock", "--conversation", "ticket")
	o.exits(0, "turn", "start", "--conversation", "ticket", "--turn", "1", "--message", strings.Repeat("long ", 12000))
	o.exits(0, "turn", "complete", "--conversation", "ticket", "--turn", "1")
	note := []string{"call", "order_note_add", "order_id=A-1001", "note=same", "--connection", "shop", "--id"}
	o.exits(0, append(note, "before")...)

	fill(0)
	o.exits(9, append(note, "after")...)
	o.exits(0, "sandbox", "set", `{"expire_tokens":true}`)
	o.exits(0, "conversation", "prune", "--older-than", "0s")
	o.want(o.exits(0, "conversation", "list"), "conversations.#.state", `["pruned"]`)
	o.exits(0, append(note, "after")...)
	o.exits(0, append(note, "before")...)
	o.wantEffects(2)
}
