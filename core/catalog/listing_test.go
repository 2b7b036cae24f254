package catalog

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/hub"
)

func hitsOf(ref, revision, noun string) Found {
	found := Found{Ref: ref, System: ref, Revision: revision}
	for i := range hub.MaxSearchResults {
		found.Tools = append(found.Tools, hub.Tool{Name: fmt.Sprint(noun, i), InputSchema: jsontext.Value(`{"type":"object"}`)})
	}
	return found
}

func isListed(w *Window, name string) bool {
	return slices.ContainsFunc(w.Listed(), func(e Entry) bool { return e.Name == name })
}

func TestEveryMembersBestHitIsListed(t *testing.T) {
	for _, members := range []int{2, 5, 20} {
		var w Window
		var best []string
		for i := range members {
			best = append(best, w.Merge(hitsOf(fmt.Sprint("ref", i), "r", "order"))[0])
		}
		if got := len(w.Listed()); got != max(MaxShown, members) || slices.ContainsFunc(best, func(name string) bool { return !isListed(&w, name) }) {
			t.Errorf("%d members have %d tools listed, or not the best", members, got)
		}
	}
}

func TestAKeptToolLastsAsLongAsItsCatalog(t *testing.T) {
	for revision, lasts := range map[string]bool{"r": true, "changed": false} {
		first := &Window{}
		used := first.Merge(hitsOf("a", "r", "order"))[5:6]
		later := first.NextTurn(used).NextTurn(used)
		if _, err := later.Find(used[0], "a"); err == nil || !isListed(later, used[0]) {
			t.Errorf("before its run, a kept tool must be listed and not callable: %v", err)
		}
		later.Merge(hitsOf("a", revision, "coupon"))
		if _, err := later.Find(used[0], "a"); (err == nil) != lasts || isListed(later, used[0]) != lasts {
			t.Errorf("under revision %s: %v", revision, err)
		}
	}
}

func TestArgumentsThatLookLikeAWrapperKeepTheirs(t *testing.T) {
	audience := Audience{Refs: []string{"a", "b"}, AloneInSystem: []string{"a", "b"}, CrossSystem: true}
	for name, want := range map[string]bool{"id": false, "arguments": true, "authorization_ref": true} {
		entry := Entry{Refs: []string{"a"}, Tool: Tool{InputSchema: jsontext.Value(`{"properties":{"` + name + `":{}}}`)}}
		if audience.Wraps(entry) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
