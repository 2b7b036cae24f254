package text

import (
	"regexp"
	"sync"
)

// Pattern compiles a regular expression at its first use, so that commands
// which never use it start no slower.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
