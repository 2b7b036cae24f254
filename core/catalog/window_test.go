package catalog

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

// TestMain fixes the seed, which -rapid.seed still overrides.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func declared(name, description string) hub.Tool {
	return hub.Tool{Name: name, Description: description, Risk: "low", InputSchema: jsontext.Value(`{"type":"object","properties":{}}`)}
}

func offered(ref, revision string, tools ...hub.Tool) Found {
	return Found{Ref: ref, Revision: revision, Tools: tools}
}

func callableNames(w *Window) (names []string) {
	for _, entry := range w.Callable() {
		names = append(names, entry.Name)
	}
	return names
}

func wantCode(t *testing.T, err error, code *fault.Code) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Fatalf("got %v, want %s", err, code.Name)
	}
}

func TestAnyDifferenceWithholdsAName(t *testing.T) {
	for field, change := range map[string]func(*hub.Tool){
		"description": func(t *hub.Tool) { t.Description += "." },
		"schema":      func(t *hub.Tool) { t.InputSchema = jsontext.Value(`{"type":"object"}`) },
		"scope":       func(t *hub.Tool) { t.Scope = "other" },
		"risk":        func(t *hub.Tool) { t.Risk = "high" },
		"approval":    func(t *hub.Tool) { t.ApprovalRequired = true },
		"readonly":    func(t *hub.Tool) { t.ReadOnly = true },
		"idempotent":  func(t *hub.Tool) { t.Idempotent = true },
	} {
		t.Run(field, func(t *testing.T) {
			var w Window
			other := declared("refund", "")
			change(&other)
			w.Merge(offered("a", "1", declared("refund", ""), declared("get", "")))
			w.Merge(offered("b", "1", other, declared("get", "")))
			if !slices.Equal(callableNames(&w), []string{"get"}) || !slices.Equal(w.Withheld(), []string{"refund"}) {
				t.Fatalf("callable %v, withheld %v", callableNames(&w), w.Withheld())
			}
			for _, ref := range []string{"a", "b", ""} {
				_, err := w.Find("refund", ref)
				wantCode(t, err, fault.ToolConflict)
			}
		})
	}
}

func TestKeyOrderIsNoDifference(t *testing.T) {
	var w Window
	reordered := declared("get", "")
	reordered.InputSchema = jsontext.Value(`{ "properties": {}, "type": "object" }`)
	w.Merge(offered("b", "1", declared("get", "")))
	w.Merge(offered("a", "2", reordered))
	if entry, err := w.Find("get", ""); err != nil || !slices.Equal(entry.Refs, []string{"a", "b"}) {
		t.Fatal(entry.Refs, err)
	}
}

func TestQuarantineLastsUntilANewRevision(t *testing.T) {
	var w Window
	for _, description := range []string{"one", "two", "one"} {
		w.Merge(offered("a", "1", declared("refund", description)))
	}
	w.Merge(offered("b", "1", declared("refund", "one")))
	for _, ref := range []string{"a", "b"} {
		_, err := w.Find("refund", ref)
		wantCode(t, err, fault.ToolConflict)
	}
	w.Merge(offered("a", "2", declared("refund", "one")))
	if _, err := w.Find("refund", "a"); err != nil || len(w.Withheld()) > 0 {
		t.Fatal(err, w.Withheld())
	}
}

func TestReservedNamesAreNeverLoaded(t *testing.T) {
	var w Window
	for _, meta := range (Audience{Knowledge: true}).MetaTools() {
		w.Merge(offered("a", "1", declared(meta.Name, "")))
	}
	if len(w.Entries) > 0 {
		t.Fatal(callableNames(&w))
	}
}

func TestAliasesMapBackToOneSystem(t *testing.T) {
	var w Window
	long := strings.Repeat("n", 63)
	tools := []hub.Tool{declared(long+"1", ""), declared(long+"2", "")}
	shop := w.Merge(Found{"a", "shop", "1", tools})
	stock := w.Merge(Found{"b", "stock", "1", tools})
	if len(w.Callable()) != 4 {
		t.Fatal(callableNames(&w))
	}
	for i, alias := range shop {
		if entry, err := w.Find(alias, "a"); err != nil || entry.Tool.Name != tools[i].Name || !hub.IsToolName(alias) {
			t.Fatal(alias, entry, err)
		}
		_, err := w.Find(alias, "b")
		wantCode(t, err, fault.AuthorizationUnknown)
		if entry, err := w.Find(tools[i].Name, "b"); err != nil || entry.Name != stock[i] {
			t.Fatal(entry, err)
		}
	}
}

func TestTheLeastRecentlyUsedIsEvicted(t *testing.T) {
	var w Window
	for i := range MaxCallable + 1 {
		w.Merge(offered("a", "1", declared(fmt.Sprint("t", i), "")))
		w.Promote([]string{"t0"})
	}
	if names := callableNames(&w); len(names) != MaxCallable || names[0] != "t0" || slices.Contains(names, "t1") {
		t.Fatal(names)
	}
}

// Whatever the order of answers, a member can call only what it last declared
// under its current revision, and each name means one declaration.
func TestWindowOffersOnlyWhatWasDeclared(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var w Window
		cross, pool := rapid.Bool().Draw(t, "cross"), rapid.SampledFrom([]int{3, 150}).Draw(t, "pool")
		revisions, latest := map[string]string{}, map[string]map[string]string{}
		for range rapid.IntRange(1, 40).Draw(t, "answers") {
			found := offered(rapid.SampledFrom([]string{"a1", "a2", "b1"}).Draw(t, "ref"), rapid.SampledFrom(strings.Split("1111112", "")).Draw(t, "revision"))
			if cross {
				found.System = found.Ref[:1]
			}
			for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(0, pool), 0, MaxShown, rapid.ID).Draw(t, "tools") {
				found.Tools = append(found.Tools, declared(fmt.Sprint("t", n), rapid.SampledFrom(strings.Split("xxxxy", "")).Draw(t, "wording")))
			}
			before := callableNames(&w)
			w.Merge(found)
			if found.Tools == nil && !slices.Equal(before, callableNames(&w)) {
				t.Fatal("an empty answer changed the window")
			}
			if found.Tools != nil && revisions[found.Ref] != found.Revision {
				revisions[found.Ref], latest[found.Ref] = found.Revision, map[string]string{}
			}
			for _, tool := range found.Tools {
				latest[found.Ref][tool.Name] = tool.Description
				if _, err := w.Find(tool.Name, found.Ref); err != nil && !fault.Is(err, fault.ToolConflict) {
					t.Fatalf("%s was just found: %v", tool.Name, err)
				}
			}
			names := callableNames(&w)
			if len(names) > MaxCallable || len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(names) {
				t.Fatalf("callable: %v", names)
			}
			for _, entry := range w.Callable() {
				for _, ref := range entry.Refs {
					if latest[ref][entry.Tool.Name] != entry.Tool.Description || cross && ref[0] != entry.Refs[0][0] {
						t.Fatalf("%s is offered to %s", entry.Name, ref)
					}
				}
			}
		}
	})
}
