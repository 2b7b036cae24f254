// Package catalog is what a model sees of tools: which are callable, under
// which names and in which provider's form, and how a call maps back. It is
// pure: no files and no network.
package catalog

import (
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"bailinghub/core/digests"
	"bailinghub/core/fault"
	"bailinghub/core/hub"
)

// The window keeps this many names callable, and lists this many of its hits.
const (
	MaxCallable = 64
	MaxShown    = 12
	// maxSchemaBytes keeps outsized schemas from making the window unstorable.
	maxSchemaBytes = 8 << 20
)

// Window is the tools loaded in one turn.
type Window struct {
	// Entries has the most recently found or used first.
	Entries []Entry           `json:"entries"`
	Members map[string]Loaded `json:"members"`
	Kept    Kept              `json:"kept,omitzero"`
}

// Entry is one declaration and the members that offer exactly it.
type Entry struct {
	// Name is the model's name for it: the tool's own, or a scoped alias.
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Refs is sorted.
	Refs []string `json:"refs"`
	Tool Tool     `json:"tool"`
	// A Pinned entry is always listed, and a Best one before its member's others.
	Pinned bool `json:"pinned,omitzero"`
	Best   bool `json:"best,omitzero"`
}

// Tool is a declaration as it is stored. It has been checked, and so is read back plainly.
type Tool struct {
	Name              string         `json:"name"`
	Description       string         `json:"description"`
	InputSchema       jsontext.Value `json:"input_schema"`
	Scope             string         `json:"scope"`
	Risk              string         `json:"risk"`
	ApprovalRequired  bool           `json:"approval_required"`
	ReadOnly          bool           `json:"readonly"`
	Idempotent        bool           `json:"idempotent"`
	GuidanceAvailable bool           `json:"usage_guidance_available,omitzero"`
}

// Loaded is what the window knows of one member's catalog.
type Loaded struct {
	Revision string `json:"revision"`
	// Quarantined names were declared in two ways under this one revision.
	Quarantined []string `json:"quarantined,omitempty"`
}

// Found is one member's answer with declarations in it.
type Found struct {
	Ref string
	// System is set across systems, where tools get scoped aliases.
	System   string
	Revision string
	Tools    []hub.Tool
}

// Merge loads declarations and returns their names. A new revision first
// drops what that member had; an empty answer changes nothing.
func (w *Window) Merge(found Found) (names []string) {
	if len(found.Tools) == 0 {
		return nil
	}
	w.Confirm(found.Ref, found.Revision)
	if w.Members[found.Ref].Revision != found.Revision {
		w.Forget(found.Ref)
	}
	loaded := w.Members[found.Ref]
	loaded.Revision = found.Revision
	// Even equal declarations of one name are two operations, and only Core knows which would run.
	for _, name := range hub.DuplicateNames(found.Tools) {
		if !slices.Contains(loaded.Quarantined, name) {
			w.withdraw(found.Ref, func(e Entry) bool { return e.Tool.Name == name })
			loaded.Quarantined = append(loaded.Quarantined, name)
		}
	}
	for _, tool := range found.Tools {
		if IsReserved(tool.Name) || slices.Contains(loaded.Quarantined, tool.Name) {
			continue
		}
		entry := w.newEntry(tool, found.System)
		contradicts := func(e Entry) bool { return e.Tool.Name == tool.Name && e.Digest != entry.Digest }
		if w.withdraw(found.Ref, contradicts) {
			loaded.Quarantined = append(loaded.Quarantined, tool.Name)
			continue
		}
		w.offer(found.Ref, entry)
		names = append(names, entry.Name)
	}
	w.setLoaded(found.Ref, loaded)
	w.Promote(names)
	w.favorBest(found.Ref, names)
	w.evict()
	return names
}

func (w *Window) setLoaded(ref string, loaded Loaded) {
	if w.Members == nil {
		w.Members = map[string]Loaded{}
	}
	w.Members[ref] = loaded
}

func (w *Window) newEntry(tool hub.Tool, system string) Entry {
	entry := Entry{Name: tool.Name, Tool: Tool(tool)}
	// Members of one system mostly send the very same bytes.
	if i := slices.IndexFunc(w.Entries, func(e Entry) bool { return e.Tool.Name == tool.Name && reflect.DeepEqual(e.Tool, entry.Tool) }); i >= 0 {
		entry.Digest = w.Entries[i].Digest
	} else {
		entry.Digest = Digest(tool)
	}
	if system != "" {
		entry.Name = "bh_" + digests.Of(system, entry.Digest)[:20] + "_" + tool.Name[:min(len(tool.Name), 40)]
	}
	return entry
}

// Digest identifies a whole declaration, governance included.
func Digest(tool hub.Tool) string {
	// Stored calls and aliases have digests without it.
	tool.GuidanceAvailable = false
	encoded, _ := json.Marshal(tool)
	canonical := jsontext.Value(encoded)
	_ = canonical.Canonicalize()
	return digests.Of(string(canonical))[:32]
}

func (w *Window) offer(ref string, entry Entry) {
	i := slices.IndexFunc(w.Entries, func(e Entry) bool { return e.Name == entry.Name && e.Digest == entry.Digest })
	if i < 0 {
		i, w.Entries = len(w.Entries), append(w.Entries, entry)
	}
	if at, known := slices.BinarySearch(w.Entries[i].Refs, ref); !known {
		w.Entries[i].Refs = slices.Insert(w.Entries[i].Refs, at, ref)
	}
}

// Forget drops everything that one member offered.
func (w *Window) Forget(ref string) {
	w.withdraw(ref, func(Entry) bool { return true })
	delete(w.Members, ref)
}

func (w *Window) withdraw(ref string, matches func(Entry) bool) (withdrawn bool) {
	for i, entry := range w.Entries {
		if at, offered := slices.BinarySearch(entry.Refs, ref); offered && matches(entry) {
			w.Entries[i].Refs, withdrawn = slices.Delete(entry.Refs, at, at+1), true
		}
	}
	w.Entries = slices.DeleteFunc(w.Entries, func(e Entry) bool { return len(e.Refs) == 0 })
	return withdrawn
}

// Promote moves names to the front, in the order given.
func (w *Window) Promote(names []string) {
	rank := func(e Entry) int {
		if i := slices.Index(names, e.Name); i >= 0 {
			return i
		}
		return len(names)
	}
	slices.SortStableFunc(w.Entries, func(a, b Entry) int { return rank(a) - rank(b) })
}

// evict drops whole names, so one side of a conflict never outlives the other.
func (w *Window) evict() {
	sizes := map[string]int{}
	for _, e := range w.Entries {
		sizes[e.Name] += len(e.Tool.InputSchema)
	}
	kept, total := map[string]bool{}, 0
	// The latest search comes first, so that what it found can always be called.
	favored := slices.DeleteFunc(slices.Clone(w.Entries), func(e Entry) bool { return !e.Pinned && !e.Best })
	for _, e := range slices.Concat(w.Entries[:min(len(w.Entries), hub.MaxSearchResults)], favored, w.Entries) {
		if !kept[e.Name] && len(kept) < MaxCallable && total+sizes[e.Name] <= maxSchemaBytes {
			kept[e.Name], total = true, total+sizes[e.Name]
		}
	}
	w.Entries = slices.DeleteFunc(w.Entries, func(e Entry) bool { return !kept[e.Name] })
}

// Callable lists the entries that nothing contradicts, most recent first.
func (w *Window) Callable() []Entry {
	return slices.DeleteFunc(slices.Clone(w.Entries), w.contested)
}

// Withheld lists the names that cannot be called because declarations differ.
func (w *Window) Withheld() []string {
	var names []string
	for _, e := range w.Entries {
		if w.contested(e) {
			names = append(names, e.Name)
		}
	}
	for _, loaded := range w.Members {
		names = append(names, loaded.Quarantined...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (w *Window) contested(entry Entry) bool {
	for _, loaded := range w.Members {
		if slices.Contains(loaded.Quarantined, entry.Name) {
			return true
		}
	}
	return slices.ContainsFunc(w.Entries, func(e Entry) bool { return e.Name == entry.Name && e.Digest != entry.Digest })
}

// Find resolves an alias or a tool's own name, for one member or, with no ref,
// for any. It fails with ToolNotFound if that member has not loaded the name.
func (w *Window) Find(name, ref string) (Entry, error) {
	i := slices.IndexFunc(w.Entries, func(e Entry) bool {
		return (e.Name == name || e.Tool.Name == name) && (ref == "" || slices.Contains(e.Refs, ref))
	})
	switch {
	case i >= 0 && !w.contested(w.Entries[i]):
		return w.Entries[i], nil
	case i >= 0 || slices.Contains(w.Members[ref].Quarantined, name) || ref == "" && slices.Contains(w.Withheld(), name):
		return Entry{}, fault.ToolConflict.New("%s is declared in more than one way", name)
	case slices.ContainsFunc(w.Entries, func(e Entry) bool { return e.Name == name && e.Tool.Name != name }):
		return Entry{}, fault.AuthorizationUnknown.New("%s does not belong to %s", name, ref)
	}
	return Entry{}, fault.ToolNotFound.New("there is no tool %s", name)
}
