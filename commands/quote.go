package commands

import (
	"fmt"
	"strings"
	"unicode"
)

// quote makes any text one word of a POSIX shell. What a terminal would hide or
// a log line would fold, such as a direction mark or a run of spaces, is spelled
// so that it survives being printed and pasted.
func quote(word string) string {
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
