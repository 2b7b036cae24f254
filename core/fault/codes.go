package fault

import (
	"cmp"
	"fmt"
	"slices"
)

// Code is one stable reason for failing. The error reference in the manual is
// generated from the codes defined in this package.
type Code struct {
	Name    string
	Class   Class
	Meaning string
	// Advice is the usual next action.
	Advice string
}

var codes []*Code

func define(name string, class Class, meaning, advice string) *Code {
	code := &Code{name, class, meaning, advice}
	codes = append(codes, code)
	return code
}

// Codes lists every code, by class and then by name.
func Codes() []*Code {
	return slices.SortedFunc(slices.Values(codes), func(a, b *Code) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Name, b.Name))
	})
}

// Named finds a code by its name, or returns nil.
func Named(name string) *Code {
	for _, code := range codes {
		if code.Name == name {
			return code
		}
	}
	return nil
}

// New makes an error of this code. The message is a lower-case clause.
func (c *Code) New(format string, args ...any) *Error {
	return &Error{
		Code:       c,
		Message:    fmt.Sprintf(format, args...),
		NextAction: Advice{Format: c.Advice},
		Retryable:  c.Class == Unavailable || c.Class == Pending || c == OutcomeUnknown,
		Dispatch:   NotDispatched,
	}
}

const (
	repeatLater = "Repeat the same command later."
	runDoctor   = "Stop. An operator must check the store."
)

// Failures that any command can meet.
var (
	Internal       = define("internal_error", Bug, "A bug in bailinghub.", "Treat the outcome as unknown, and report this.")
	Usage          = define("usage", Invalid, "The command line is wrong.", "See the help.")
	InvalidInput   = define("invalid_input", Invalid, "A value or file cannot be used.", "Correct the input and try again.")
	InvalidText    = define("invalid_encoding", Invalid, "Input is not UTF-8, nor UTF-16 with a byte order mark.", "Save the input as UTF-8.")
	InputTooLarge  = define("input_too_large", Invalid, "Input is past a documented limit.", "Send less.")
	IDConflict     = define("id_conflict", Conflict, "An id was used before with other content.", "Repeat the original content, or use a new id for something that really is new.")
	StaleRevision  = define("stale_revision", Conflict, "A record is no longer at the expected revision.", "Look at the current state before trying again.")
	LockConflict   = define("lock_conflict", Unavailable, "Another process held a lock for too long, or this one lost its lock.", repeatLater)
	TimedOut       = define("timed_out", Unavailable, "The timeout passed before any business action was sent.", repeatLater)
	Interrupted    = define("interrupted", Unavailable, "A signal arrived, or a lock was lost, before any business action was sent.", "Repeat the same command.")
	StorageUnsafe  = define("storage_unsafe", Storage, "A file in the home has the wrong mode or owner, or is a link.", runDoctor)
	StorageCorrupt = define("storage_corrupt", Storage, "A record is damaged or missing.", runDoctor)
	StorageNewer   = define("storage_newer", Storage, "A record has a newer format. It was left untouched.", "Upgrade bailinghub.")
	StorageError   = define("storage_error", Storage, "The disk is full or failing.", runDoctor)
)

// Failures on the way to the Hub, and its general refusals.
var (
	HubUnreachable  = define("hub_unreachable", Unavailable, "No answer: network, proxy or timeout.", repeatLater)
	HubUntrusted    = define("hub_untrusted", Unavailable, "The Hub's TLS certificate was not accepted.", "An operator must check the Hub's certificate; a private CA goes in BAILINGHUB_CA_FILE.")
	HubUnavailable  = define("hub_unavailable", Unavailable, "The Hub or a proxy answered that it cannot serve now.", repeatLater)
	HubPaused       = define("hub_paused", Unavailable, "An administrator paused the Hub.", repeatLater)
	HubBadResponse  = define("hub_bad_response", Unavailable, "The answer was malformed, too large, a redirect, or about something else.", "Try again; if it persists, an operator must check the connection to the Hub.")
	HubUnsupported  = define("hub_unsupported", Refused, "This Hub does not have the feature.", "The Hub must be upgraded for this.")
	HubRefused      = define("hub_refused", Refused, "The Hub refused the request for good.", "Report this; repeating it will not help.")
	Unauthorized    = define("unauthorized", Blocked, "The Hub does not accept the login or token.", "Stop. A person must log in again.")
	AccessWithdrawn = define("access_withdrawn", Blocked, "The login may no longer use its workspace.", "Stop. An administrator must restore access, and then the scope.")
)
