package operator

import (
	"fmt"
	"strings"
	"unicode"

	"bailinghub/core/fault"
	"bailinghub/core/scope"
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

// Quote makes any text one word of a POSIX shell. What a terminal would hide or
// a log line would fold, such as a direction mark or a run of spaces, is spelled
// so that it survives being printed and pasted.
func Quote(word string) string {
	if word != "" && word[0] != '=' && strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@") == "" {
		return word
	}
	var quoted strings.Builder
	for i, r := range word {
		switch {
		case r == '\'':
			quoted.WriteString(`'\''`)
		case r == ' ' && i > 0 && word[i-1] == ' ':
			quoted.WriteString(`'' `)
		case r > unicode.MaxASCII && !unicode.IsPrint(r):
			quoted.WriteString(`'"$(printf '`)
			for _, b := range []byte(string(r)) {
				fmt.Fprintf(&quoted, `\%03o`, b)
			}
			quoted.WriteString(`')"'`)
		default:
			quoted.WriteRune(r)
		}
	}
	return "'" + quoted.String() + "'"
}

// writeOffLine names a damaged conversation by its folder if its id is lost too.
func writeOffLine(id, folder string) string {
	if id == "" {
		return commandLine("conversation abandon --force --folder", "", folder)
	}
	return commandLine("conversation abandon --force", id)
}

// withRemedy turns advice meant for a host into the operator's own commands.
func withRemedy(id, folder string, err error) error {
	failure := fault.From(err)
	abandon := commandLine("conversation abandon", id)
	switch {
	case failure.Code == fault.StorageCorrupt:
		return failure.Next("Restore the file that `bailinghub doctor` names. Without a backup, check the Hub's audit and run `%s`.", writeOffLine(id, folder))
	case fault.Is(err, fault.StorageUnsafe, fault.StorageError):
		return failure.Next("Run `bailinghub doctor`, which names the file and its fix.")
	case fault.Is(err, fault.BindingChanged, fault.Undeliverable, fault.ScopeLost):
		return failure.Next("Run `%s`, which keeps the text.", abandon)
	case failure.Code == fault.Undelivered:
		return failure.Next("Repeat the same command later.")
	case scope.IsRejection(err):
		return failure.Next("If access was only switched off, run `%s`. If the login was revoked, run `%s`, which keeps the text.", commandLine("scope restore", id), abandon)
	}
	return err
}
