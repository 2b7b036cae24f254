package commands

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mattn/go-shellwords"
)

var update = flag.Bool("update", false, "rewrite the generated pages in docs")

const regenerate = "go test ./commands -run Reference -update"

func TestReferenceIsCurrent(t *testing.T) {
	for name, want := range map[string]string{"commands.md": commandsPage(), "bailinghub.1": manPage(), "errors.md": errorsPage(t)} {
		path := filepath.Join("..", "docs", name)
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
			t.Errorf("docs/%s is stale; run: %s", name, regenerate)
		}
	}
}

// everyCommand lists the tree from the root down, each parent before its children.
func everyCommand() (all []line) {
	var visit func(path ...*command)
	visit = func(path ...*command) {
		all = append(all, line{path: path})
		for _, child := range path[len(path)-1].children {
			visit(append(slices.Clone(path), child)...)
		}
	}
	visit(tree())
	return all
}

func TestEveryCommandIsDocumented(t *testing.T) {
	for _, l := range everyCommand() {
		c, name := l.command(), strings.Join(l.names(), " ")
		if c.summary == "" || strings.HasSuffix(c.summary, ".") {
			t.Errorf("%s needs a summary without a full stop", name)
		}
		seen := map[string]bool{}
		for _, flag := range c.allFlags() {
			spelling, usage := describeFlag(flag)
			if usage == "" || takesValue(flag) != strings.Contains(spelling, " ") || seen[flag.Names()[0]] {
				t.Errorf("%s %s needs one definition, with a usage text that names its value", name, spelling)
			}
			seen[flag.Names()[0]] = true
		}
		shown := false
		for _, args := range commandLinesIn(t, c.example) {
			example, err := parseLine(tree(), args)
			least, most := example.command().arity()
			switch given := len(example.positional); {
			case err != nil:
				t.Errorf("the example of %s: %v", name, err)
			case example.command().run == nil || given < least || most >= 0 && given > most:
				t.Errorf("the example of %s cannot run: %q", name, args)
			}
			shown = shown || strings.HasPrefix(strings.Join(example.names(), " ")+" ", name+" ")
		}
		if !shown {
			t.Errorf("%s needs an example of itself", name)
		}
	}
}

// commandLinesIn finds the arguments of each bailinghub in a script, also in
// pipelines, substitutions and quoted command lines.
func commandLinesIn(t *testing.T, script string) (found [][]string) {
	for rest := range strings.SplitSeq(script, "\n") {
		for {
			parser := shellwords.NewParser()
			words, err := parser.Parse(rest)
			if err != nil {
				t.Fatalf("%s: %v", script, err)
			}
			for i, word := range words {
				if word == "bailinghub" {
					found = append(found, words[i+1:])
				} else if browser, ok := strings.CutPrefix(word, "BROWSER="); ok {
					found = append(found, commandLinesIn(t, browser+" URL")...)
				} else if at := strings.Index(word, "bailinghub "); at >= 0 {
					found = append(found, commandLinesIn(t, strings.TrimSuffix(word[at:], ")"))...)
				}
			}
			if parser.Position < 0 {
				break
			}
			rest = string([]rune(rest)[parser.Position+1:])
		}
	}
	return found
}
