package testscripts

import (
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// The task topic's command: "in-an-hour VAR" sets VAR to that time, in UTC.
func init() {
	topicCommands["in-an-hour"] = plain(1, func(ts *testscript.TestScript, args []string) {
		ts.Setenv(args[0], time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	})
}
