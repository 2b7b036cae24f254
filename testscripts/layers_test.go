package testscripts

import (
	"os"
	"os/exec"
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
			if importer != "commands" && (strings.Contains(imported, "urfave") || strings.Contains(imported, "modelcontextprotocol")) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}
