package commands

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
)

func TestQuotedWordsSurvivePrintingAndAShell(t *testing.T) {
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("there is no POSIX shell")
	}
	for _, word := range []string{
		"", "plain-1", "it's", "''", "a b", "a   b ", "$HOME", "$(exit 1)", "`id`", `\`, `"`, "*", "~", "#", "!1", "=ls", "%s", "a;b|c&d",
		"工单\u3000八", "\u202egnp.exe", "a\u00a0b", "\u2028", "👩\u200d💻",
	} {
		// Errors are printed with their spaces folded, and without direction marks.
		printed := strings.Join(strings.Fields(quote(word)), " ")
		if strings.ContainsFunc(printed, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q is quoted with an invisible character", word)
		}
		got, err := exec.CommandContext(t.Context(), shell, "-c", "printf '[%s]' "+printed).Output()
		if err != nil || string(got) != "["+word+"]" {
			t.Errorf("%q, quoted as %s, came back as %q, %v", word, printed, got, err)
		}
	}
}
