package operator

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestOwnEntriesHaveAllThatTheManualLists(t *testing.T) {
	page, err := os.ReadFile("../../docs/storage.md")
	rows := regexp.MustCompile("(?m)^\\| `([a-z][a-z0-9-]*)[/`]").FindAllSubmatch(page, -1)
	if len(rows) == 0 {
		t.Fatalf("no files are listed: %v", err)
	}
	for _, row := range rows {
		if name := string(row[1]); !slices.Contains(ownEntries(), name) {
			t.Errorf("add %q to ownEntries, or its modes cannot be repaired", name)
		}
	}
}
