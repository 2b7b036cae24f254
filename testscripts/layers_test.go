package testscripts

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The order of the packages in the architecture page is the rule.
func TestImportsRunOneWay(t *testing.T) {
	page, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var order []string
	for _, row := range regexp.MustCompile("(?m)^\\| `[^|]+").FindAllString(string(page), -1) {
		order = append(order, regexp.MustCompile(`[a-z/]+`).FindAllString(row, -1)...)
	}
	listing, err := exec.Command("go", "list", "-deps", "-f", `{{if and .Module .Module.Main}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "../cmd/bailinghub").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := strings.Split(strings.TrimSpace(string(listing)), "\n")
	if len(packages) != len(order) {
		t.Errorf("the binary has %d packages, and the page lists %d", len(packages), len(order))
	}
	for _, line := range packages {
		words := strings.Fields(line)
		importer := strings.TrimPrefix(words[0], "bailinghub/")
		for _, imported := range words[1:] {
			name, ours := strings.CutPrefix(imported, "bailinghub/")
			if ours && (slices.Index(order, name) <= slices.Index(order, importer) || importer == "core/sandbox") {
				t.Errorf("%s imports %s", importer, name)
			}
			if !strings.HasPrefix(importer, "commands") && (strings.Contains(imported, "urfave") || strings.Contains(imported, "modelcontextprotocol")) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}

// sourcesIn reads the product's Go files below dir, without their comments.
func sourcesIn(t *testing.T, dir string) map[string]string {
	sources, comment := map[string]string{}, regexp.MustCompile(`(?m)^\s*//.*$`)
	err := filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := os.ReadFile(name)
		sources[filepath.ToSlash(name)] = comment.ReplaceAllString(string(source), "")
		return err
	})
	if err != nil || len(sources) == 0 {
		t.Fatalf("%d files, %v", len(sources), err)
	}
	return sources
}

func TestFrontEndsReachTheDomainOnlyThroughTheClient(t *testing.T) {
	handles := regexp.MustCompile(`connection\.(New)?Manager|scope\.(Group|Open)|operator\.Home|conversation\.Open|ledger\.Ledger|hub\.(Transport|Client)`)
	for name, source := range sourcesIn(t, "../commands") {
		if found := handles.FindString(source); found != "" {
			t.Errorf("%s uses %s", name, found)
		}
	}
}

func TestCoreNamesNoCommandOrFlag(t *testing.T) {
	commandLine := regexp.MustCompile("[`\"]bailinghub [a-z]|[ `\"]--[a-z]+")
	for name, source := range sourcesIn(t, "../core") {
		if found := commandLine.FindString(source); found != "" && !strings.Contains(name, "/sandbox/") {
			t.Errorf("%s says %s; such words belong in commands/advice.go", name, found)
		}
	}
}
