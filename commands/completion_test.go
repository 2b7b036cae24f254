package commands

import (
	"strings"
	"testing"
)

func TestSuggestions(t *testing.T) {
	// The last word is the one being typed.
	for typed, want := range map[string]string{
		"inv":                               "invoke invocation",
		"turn st":                           "start",
		"--output json turn st":             "start",
		"turn start --mess":                 "--message --message-file",
		"invoke order_get id=1 --call":      "--call-id",
		"scope set --lock --out":            "--output",
		"version --output ":                 "json text",
		"version --output=t":                "--output=text",
		"turn complete --status c":          "completed cancelled",
		"tools list --format ":              "native openai openai-strict openai-responses anthropic gemini",
		"archive export --format ":          "jsonl markdown",
		"turn start --message-file ":        "(files)",
		"turn start --message-file=no":      "(files)",
		"artifact upload --ref r ":          "(files)",
		"artifact upload mug.png ":          "",
		"turn start --message ":             "",
		"invoke -- --":                      "",
		"version --no-such-flag=":           "",
		"version --no-such-flag --ascii=tr": "",
	} {
		words := strings.Split(typed, " ")
		next := suggestNext(tree(), words[:len(words)-1], words[len(words)-1])
		var got []string
		if next.Files {
			got = append(got, "(files)")
		}
		for _, c := range next.Candidates {
			got = append(got, c.Value)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q suggests %q, want %q", typed, got, want)
		}
	}
}
