package testscripts

import (
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// blocks LANGUAGE PAGE HEADING FILE writes to FILE the code blocks of that
// language which follow a heading of one of the manual's pages. With the
// heading of a section, it stops at that section's end.
func init() {
	topicCommands["blocks"] = plain(4, func(ts *testscript.TestScript, args []string) {
		_, section, found := strings.Cut(ts.ReadFile(args[1]), args[2]+"\n")
		if strings.HasPrefix(args[2], "## ") {
			section, _, _ = strings.Cut(section, "\n## ")
		}
		var code strings.Builder
		for _, block := range regexp.MustCompile("(?s)```"+args[0]+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
			code.WriteString(block[1])
		}
		if !found || code.Len() == 0 {
			ts.Fatalf("there is no such block")
		}
		ts.Check(os.WriteFile(ts.MkAbs(args[3]), []byte(code.String()), 0o600))
	})
}
