package operator

import (
	"strings"

	"bailinghub/core/fault"
)

// commandLine writes a command that can be pasted into a POSIX shell, whatever
// the host put in its ids.
func commandLine(words string, conversationID string, args ...string) string {
	line := "bailinghub " + words
	for _, arg := range args {
		line += " " + Quote(arg)
	}
	if conversationID != "" {
		line += " --conversation=" + Quote(conversationID)
	}
	return line
}

// Quote makes any text one word of a POSIX shell.
func Quote(word string) string {
	if word != "" && strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// withRemedy turns advice meant for a host into the operator's own commands.
func withRemedy(id string, err error) error {
	failure := fault.From(err)
	abandon := commandLine("conversation abandon", id)
	switch {
	case failure.Code.Class == fault.Storage && failure.Code != fault.StorageNewer:
		return failure.Next("Run `bailinghub doctor`, which names the file and its fix.")
	case failure.Code == fault.BindingChanged, failure.Code == fault.Undeliverable, failure.Code == fault.ScopeLost:
		return failure.Next("Run `%s`, which keeps the text.", abandon)
	case fault.Is(err, fault.LoginRequired, fault.LoginLost, fault.Unauthorized, fault.AccessWithdrawn):
		return failure.Next("If access was only switched off, run `%s`; if the login was revoked, `%s`, which keeps the text.", commandLine("scope restore", id), abandon)
	}
	return err
}
