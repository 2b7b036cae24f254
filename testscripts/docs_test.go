package testscripts

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode"
)

func TestLinksInTheManualResolve(t *testing.T) {
	project := os.DirFS("..")
	pages := []string{"README.md", "testscripts/README.md"}
	err := fs.WalkDir(project, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			pages = append(pages, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		for _, problem := range brokenLinks(t, project, page) {
			t.Errorf("%s: %s", page, problem)
		}
	}
}

func TestEachKindOfBrokenLinkIsFound(t *testing.T) {
	file := func(lines ...string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(strings.Join(lines, "\n"))} }
	project := fstest.MapFS{
		"a_test.go": file("func TestThere(t *testing.T) {}"),
		"docs/b.md": file("# `done` isn't success", "## Twice", "## Twice", "```sh", "# Comment", "```"),
		"docs/a.md": file(
			"# Top", "[ok](#top) [ok](b.md#done-isnt-success) [ok](b.md#twice-1) [ok](../docs) [ok](https://example.com/gone#x)",
			"[`TestThere`](../a_test.go) `[code](gone.md)`", "```", "[code](gone.md)", "```",
			"[a link on", "two lines](gone.md) [x](b.md#comment) [x](#twice) [x](../../out.md) [`TestThe`](../a_test.go)", "[label]: lost.md",
		),
	}
	want := []string{
		"gone.md: no such file", "b.md#comment: no such heading", "#twice: no such heading",
		"../../out.md: no such file", "../a_test.go: no TestThe", "lost.md: no such file",
	}
	if got := brokenLinks(t, project, "docs/a.md"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	// A code span is matched too, so that a link inside one is passed over.
	linkOrCode = regexp.MustCompile("(?m)`[^`]*`|" + `\[([^\[\]]*)\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)`)
	heading    = regexp.MustCompile(`(?m)^#{1,6} +(.+)`)
	testName   = regexp.MustCompile("^`(Test\\w+)`$")
)

// brokenLinks checks a page's relative links. One whose text is the name of a
// Go test must lead to the file that has that test.
func brokenLinks(t *testing.T, project fs.FS, page string) (problems []string) {
	for _, match := range linkOrCode.FindAllStringSubmatch(prose(t, project, page), -1) {
		label, target := match[1], match[2]+match[3]
		report := func(problem string) { problems = append(problems, target+": "+problem) }
		link, err := url.Parse(target)
		if err != nil {
			report("not a URL")
			continue
		}
		if target == "" || link.IsAbs() {
			continue
		}
		name := page
		if link.Path != "" {
			name = path.Join(path.Dir(page), link.Path)
		}
		_, err = fs.Stat(project, name)
		switch test := testName.FindStringSubmatch(label); {
		case err != nil:
			report("no such file")
		case link.Fragment != "" && !slices.Contains(anchors(prose(t, project, name)), link.Fragment):
			report("no such heading")
		case test != nil && !strings.Contains(prose(t, project, name), "func "+test[1]+"("):
			report("no " + test[1])
		}
	}
	return problems
}

func prose(t *testing.T, project fs.FS, name string) string {
	t.Helper()
	content, err := fs.ReadFile(project, name)
	if err != nil {
		t.Fatal(err)
	}
	return fencedCode.ReplaceAllString(string(content), "")
}

// anchors names a page's headings as GitHub does.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		name := strings.Map(func(r rune) rune {
			switch {
			case r == ' ':
				return '-'
			case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
				return unicode.ToLower(r)
			}
			return -1
		}, strings.TrimSpace(match[1]))
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}
