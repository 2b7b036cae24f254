package commands

import (
	"embed"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// The scripts hold no list of their own. At each Tab they ask `completion
// suggest`, so they follow the tree of whichever version is installed.
//
//go:embed completions
var completionScripts embed.FS

func completionCommand() *command {
	script := func(shell, example string) *command {
		return &command{
			name: shell, summary: "Print the completion script for " + shell, example: example,
			run: func(s *step) (result, error) {
				source, err := completionScripts.ReadFile("completions/bailinghub." + shell)
				if err == nil {
					_, err = s.Stdout.Write(source)
				}
				return silence, err
			},
		}
	}
	return &command{
		name: "completion", standalone: true, summary: "Complete commands and flags in your shell",
		about:   "Each shell's example is the line for its start-up file. The deb and rpm packages need none.",
		example: `eval "$(bailinghub completion bash)"`,
		children: []*command{
			script("bash", `eval "$(bailinghub completion bash)"`),
			script("zsh", `autoload -U compinit && compinit && eval "$(bailinghub completion zsh)"`),
			script("fish", "bailinghub completion fish | source"),
			script("powershell", "bailinghub completion powershell | Out-String | Invoke-Expression"),
			{
				name: "suggest", args: "[WORD]...", summary: "List what can follow some words; the scripts call this",
				example: "bailinghub completion suggest --word=--mess -- turn start",
				flags:   []cli.Flag{stringFlag("word", "the `TEXT` typed so far of the next word")}, run: runSuggest,
			},
		},
	}
}

type candidate struct {
	Value       string `json:"value"`
	Description string `json:"description,omitempty"`
}

// suggestions is what can come next: a file name, or one of the candidates.
type suggestions struct {
	Files      bool        `json:"files"`
	Candidates []candidate `json:"candidates"`
}

func runSuggest(s *step) (result, error) {
	next := suggestNext(tree(), s.args, s.flags.String("word"))
	return result{document: next, text: func(out *screen) {
		if next.Files {
			out.line("files")
			return
		}
		out.line("words")
		for _, c := range next.Candidates {
			out.line("%s", strings.TrimSpace(c.Value+"\t"+c.Description))
		}
	}}, nil
}

func suggestNext(root *command, words []string, partial string) (next suggestions) {
	// An unfinished line is seldom valid, and what was understood is enough.
	l, _ := parseLine(root, words)
	c, flagsEnded := l.command(), slices.Contains(words, "--")
	var awaiting cli.Flag
	if len(words) > 0 && strings.HasPrefix(words[len(words)-1], "--") && !flagsEnded {
		awaiting = c.findFlag(words[len(words)-1][2:])
	}
	isFlag := strings.HasPrefix(partial, "-") && !flagsEnded
	switch name, _, attached := strings.Cut(partial, "="); {
	case takesValue(awaiting):
		next = suggestValues(awaiting, "")
	case isFlag && attached:
		next = suggestValues(c.findFlag(strings.TrimLeft(name, "-")), name+"=")
	case isFlag:
		for _, flag := range c.allFlags() {
			_, usage := describeFlag(flag)
			next.Candidates = append(next.Candidates, candidate{"--" + nameOf(flag), usage})
		}
	default:
		args := strings.Fields(c.args)
		next.Files = len(l.positional) < len(args) && args[len(l.positional)] == "FILE"
		for _, child := range c.children {
			next.Candidates = append(next.Candidates, candidate{child.name, child.summary})
		}
	}
	next.Candidates = slices.DeleteFunc(next.Candidates, func(c candidate) bool { return !strings.HasPrefix(c.Value, partial) })
	return next
}

// suggestValues reads a flag's usage text, where `FILE` is a file name, and
// both "`a|b`" and "`NAME`: a (default), b or c" list the fixed values.
func suggestValues(flag cli.Flag, prefix string) (next suggestions) {
	if !takesValue(flag) {
		return next
	}
	spelling, usage := describeFlag(flag)
	_, placeholder, _ := strings.Cut(spelling, " ")
	var values []string
	if strings.Contains(placeholder, "|") {
		values = strings.Split(placeholder, "|")
	} else if _, list, listed := strings.Cut(usage, placeholder+": "); listed {
		values = strings.Split(strings.NewReplacer(" (default)", "", " or ", ", ").Replace(list), ", ")
	}
	for _, value := range values {
		next.Candidates = append(next.Candidates, candidate{Value: prefix + value})
	}
	next.Files = placeholder == "FILE"
	return next
}
