package text

import (
	"regexp"
	"strings"
	"sync"
)

var tokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bbh[acr]_[\w-]{16,}|\b[Bb]earer +[\w.~+/=-]{16,}|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`)
})

// Redact hides the Hub's tokens, bearer credentials and JWTs.
func Redact(s string) string {
	// Most text has no such marker, and then never pays for the pattern.
	for _, marker := range []string{"bha_", "bhr_", "bhc_", "earer ", "eyJ"} {
		if strings.Contains(s, marker) {
			return tokenPattern().ReplaceAllString(s, "[redacted]")
		}
	}
	return s
}

// Excerpt is as much of another party's words as an error should quote.
func Excerpt(s string) string {
	excerpt, _ := Cut(Redact(s), 300)
	return excerpt
}

// HidePassword hides the user and password in what may be a database's address.
func HidePassword(s string) string {
	return regexp.MustCompile(`(://).*(@)|(password=)[^&]*|(:)[^/\\\s]*(@)`).ReplaceAllString(s, "$1$3$4[redacted]$2$5")
}
