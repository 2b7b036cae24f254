package testscripts

import (
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"
)

// The commands for large groups:
//
//	crowd N                logs in the shop accounts m1 to mN, and sets $m1 to $mN
//	with-crowd N CODE CMD  is exits, with the first N of their keys appended
func init() {
	topicCommands["crowd"] = plain(1, func(ts *testscript.TestScript, args []string) {
		numbered(ts, args[0], []string{"m{i}", "m{i}"}, func(line []string) { loginCommand(ts, line) })
	})
	topicCommands["with-crowd"] = plain(3, func(ts *testscript.TestScript, args []string) {
		n, err := strconv.Atoi(args[0])
		ts.Check(err)
		for i := range n {
			args = append(args, ts.Getenv("m"+strconv.Itoa(i+1)))
		}
		exitsCommand(ts, args[1:])
	})
}
