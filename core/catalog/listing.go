package catalog

import (
	"maps"
	"slices"
	"strings"
)

const (
	// bestOfSearch hits of each search stay listed through later ones, up to
	// bestOfMember for a member.
	bestOfSearch = 2
	bestOfMember = 6
	// MaxKept is how many used tools a conversation lists in its later turns.
	MaxKept      = 6
	maxKeptBytes = 2 << 20
)

// Kept is the tools that earlier turns used. They are listed, and become callable
// when their member's run finds its catalog at the same revision.
type Kept struct {
	Entries   []Entry           `json:"entries,omitempty"`
	Revisions map[string]string `json:"revisions,omitempty"`
}

// NextTurn returns the window with which a later turn starts.
func (w *Window) NextTurn(used []string) *Window {
	kept, size := Kept{Revisions: map[string]string{}}, 0
	for _, entry := range slices.Concat(w.Callable(), w.waiting()) {
		if !slices.Contains(used, entry.Name) || size+len(entry.Tool.InputSchema) > maxKeptBytes {
			continue
		}
		size += len(entry.Tool.InputSchema)
		entry.Best, entry.Pinned = false, true
		kept.Entries = append(kept.Entries, entry)
		for _, ref := range entry.Refs {
			if kept.Revisions[ref] = w.Kept.Revisions[ref]; kept.Revisions[ref] == "" {
				kept.Revisions[ref] = w.Members[ref].Revision
			}
		}
	}
	return &Window{Kept: kept}
}

// waiting lists the kept tools that nothing in this turn has replaced.
func (w *Window) waiting() []Entry {
	return slices.DeleteFunc(slices.Clone(w.Kept.Entries), func(kept Entry) bool {
		return slices.ContainsFunc(w.Entries, func(e Entry) bool { return e.Name == kept.Name })
	})
}

// Confirm makes a member's kept tools callable if its catalog is as it was, and
// otherwise drops them. It reports whether the member had any.
func (w *Window) Confirm(ref, revision string) bool {
	earlier, has := w.Kept.Revisions[ref]
	if !has {
		return false
	}
	delete(w.Kept.Revisions, ref)
	for i, entry := range w.Kept.Entries {
		if !slices.Contains(entry.Refs, ref) {
			continue
		}
		w.Kept.Entries[i].Refs = slices.DeleteFunc(slices.Clone(entry.Refs), func(other string) bool { return other == ref })
		if entry.Refs = nil; earlier == revision {
			w.offer(ref, entry)
			w.setLoaded(ref, Loaded{Revision: revision})
		}
	}
	w.Kept.Entries = slices.DeleteFunc(w.Kept.Entries, func(e Entry) bool { return len(e.Refs) == 0 })
	return true
}

// Named finds what a model knows under this name, whether it is callable or only kept.
func (w *Window) Named(name string) (Entry, bool) {
	for _, entry := range slices.Concat(w.Entries, w.Kept.Entries) {
		if entry.Name == name {
			return entry, true
		}
	}
	return Entry{}, false
}

// Pin keeps tools listed for the rest of the turn.
func (w *Window) Pin(names []string) {
	for i, entry := range w.Entries {
		w.Entries[i].Pinned = entry.Pinned || slices.Contains(names, entry.Name)
	}
}

// Favor lists tools ahead of their member's other hits.
func (w *Window) Favor(names []string) {
	for i, entry := range w.Entries {
		w.Entries[i].Best = entry.Best || slices.Contains(names, entry.Name)
	}
}

// favorBest favors the first of a member's hits, in place of its oldest favorites.
func (w *Window) favorBest(ref string, hits []string) {
	w.Favor(hits[:min(len(hits), bestOfSearch)])
	count := 0
	for i, entry := range w.Entries {
		if entry.Best && slices.Contains(entry.Refs, ref) {
			count++
			w.Entries[i].Best = count <= bestOfMember
		}
	}
}

// Listed is what a model is offered: the pinned and kept tools, and MaxShown
// more. The members take turns at those, so that none can crowd out another.
func (w *Window) Listed() []Entry {
	callable, listed := w.Callable(), w.waiting()
	queues := map[string][]Entry{}
	for _, best := range []bool{true, false} {
		for _, entry := range callable {
			switch {
			case entry.Best != best:
			case entry.Pinned:
				listed = append(listed, entry)
			default:
				for _, ref := range entry.Refs {
					queues[ref] = append(queues[ref], entry)
				}
			}
		}
	}
	refs, taken := slices.Sorted(maps.Keys(queues)), map[string]bool{}
	for place := range MaxShown {
		for _, ref := range refs {
			if queue := queues[ref]; place < len(queue) && !taken[queue[place].Name] && (place == 0 || len(taken) < MaxShown) {
				listed, taken[queue[place].Name] = append(listed, queue[place]), true
			}
		}
	}
	// A steady order keeps a provider's prompt cache warm while use reorders the window.
	slices.SortFunc(listed, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return listed
}
