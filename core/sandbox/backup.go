package sandbox

import (
	"maps"
	"slices"
)

// backup holds the steps that put the Hub's runs, memory, invocations, approvals and archives
// back as they were. It can be restored any number of times.
type backup []func()

func (h *Hub) takeBackup() (b backup) {
	// A thread's messages are appended in place.
	saveRows(&b, slices.Collect(maps.Values(h.threads)), func(t *thread) { t.recent = slices.Clone(t.recent) })
	saveRows(&b, h.runs.all, func(*run) {})
	// No request that was under way survives a restore.
	saveRows(&b, h.invocations.all, func(inv *invocation) { inv.locked = false })
	saveRows(&b, h.approvals, func(*Approval) {})
	saveRows(&b, h.archives.all, func(a *archive) {
		a.members, a.events, a.eventIDs, a.turns = slices.Clone(a.members), slices.Clone(a.events), maps.Clone(a.eventIDs), maps.Clone(a.turns)
	})
	save(&b, &h.threads, maps.Clone)
	save(&b, &h.turns, maps.Clone)
	save(&b, &h.messages, maps.Clone)
	save(&b, &h.runs, cloneTable)
	save(&b, &h.invocations, cloneTable)
	save(&b, &h.approvals, slices.Clone)
	save(&b, &h.pending, maps.Clone)
	save(&b, &h.archives, cloneTable)
	save(&b, &h.archiveKeys, maps.Clone)
	return append(b, h.notify)
}

func (b backup) restore() {
	for _, step := range b {
		step()
	}
}

func save[T any](b *backup, place *T, clone func(T) T) {
	saved := clone(*place)
	*b = append(*b, func() { *place = clone(saved) })
}

// saveRows restores each row in place, since rows point to each other. detach gives a copy of a row
// its own slices and maps.
func saveRows[T any](b *backup, rows []*T, detach func(*T)) {
	for _, row := range rows {
		save(b, row, func(value T) T {
			detach(&value)
			return value
		})
	}
}

func cloneTable[K comparable, V any](t table[K, V]) table[K, V] {
	return table[K, V]{maps.Clone(t.byKey), slices.Clone(t.all)}
}
