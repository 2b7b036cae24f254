package campaign

import "strings"

// mishap is what goes wrong at one store operation or request.
type mishap string

const (
	dieBefore    mishap = "death before"
	dieAfter     mishap = "death after"
	failBefore   mishap = "I/O error before"
	failAfter    mishap = "I/O error after"
	diskFull     mishap = "disk full from"
	requestLost  mishap = "request lost"
	requestLate  mishap = "request late"
	responseLost mishap = "response lost"
	unavailable  mishap = "503 instead of"
	badGateway   mishap = "502 after"
	garbage      mishap = "garbage after"
	// Nothing else is writing, so the command has all of the fault's freeBlocks.
	nearlyFull     mishap = "disk nearly full from"
	powerCutBefore mishap = "power cut before"
	powerCutAfter  mishap = "power cut after"
	// A proxy loses the answer and sends the request again, perhaps to a Hub that has changed.
	sentTwice        mishap = "second copy of"
	sentTwicePaused  mishap = "pause before the second copy of"
	sentTwiceExpired mishap = "expiry before the second copy of"
	sentTwiceRevised mishap = "new revision before the second copy of"
	// A signal is no fault: it must not cost a login, or change a known outcome.
	interrupt mishap = "Ctrl-C during"
	// With these two, something else happens meanwhile, and nothing fails.
	holdRequest  mishap = "request held"
	holdResponse mishap = "response held"
)

var (
	powerCuts    = []mishap{powerCutBefore, powerCutAfter}
	secondCopies = []mishap{sentTwice, sentTwicePaused, sentTwiceExpired, sentTwiceRevised}
)

// mishapsAt lists what can go wrong at an operation, given its label.
func mishapsAt(label string) []mishap {
	switch verb, _, _ := strings.Cut(label, " "); verb {
	case "read", "list", "lock":
		return []mishap{failBefore, dieBefore, interrupt}
	case "write", "remove":
		return []mishap{failBefore, failAfter, diskFull, dieBefore, dieAfter, interrupt, powerCutBefore, powerCutAfter}
	}
	return append([]mishap{responseLost, dieAfter, requestLate, requestLost, badGateway, garbage, unavailable, dieBefore, interrupt, powerCutAfter}, secondCopies...)
}

// fault strikes the operation whose label starts with at, after skipping some.
type fault struct {
	mishap
	at         string
	skip       int
	freeBlocks int
	// meanwhile runs while a request or response is held.
	meanwhile func()
}

// labelOf names an operation alike in every harness, by leaving out hashes and keys.
func labelOf(verb, key string) string {
	words := strings.FieldsFunc(key, func(r rune) bool { return r == '/' || r == '-' || r == '_' })
	for i, word := range words {
		if len(word) >= 16 {
			words[i] = "*"
		}
	}
	return verb + " " + strings.Join(words, "/") + "."
}
