package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"bailinghub/stores"
)

// guardKey returns the key of the index of open writes. Without one, the store is
// new or the index was deleted, and either way the index is built from the records.
func (l Ledger) guardKey(ctx context.Context) (string, error) {
	key, revision, err := guardKeyKind.Load(ctx, l.Store, guardKeyKey)
	if err != nil || revision > 0 {
		return key, err
	}
	err = l.whileRebuilding(ctx, func(ctx context.Context) error {
		if _, revision, err := guardKeyKind.Load(ctx, l.Store, guardKeyKey); err != nil || revision > 0 {
			return err
		}
		_, _, err := l.rebuild(ctx)
		return err
	})
	if err == nil {
		key, _, err = guardKeyKind.Load(ctx, l.Store, guardKeyKey)
	}
	return key, err
}

// Prepare builds the indexes if they are not there. Find needs them.
func (l Ledger) Prepare(ctx context.Context) error {
	_, err := l.guardKey(ctx)
	return err
}

// Reindex makes the indexes agree with the records, and reports whether they
// lacked anything. It also returns why records could not be read. Beside one of
// those it fails, since a damaged part of the index may be all that names that call.
func (l Ledger) Reindex(ctx context.Context) (repaired bool, unreadable []error, err error) {
	err = l.whileRebuilding(ctx, func(ctx context.Context) (err error) {
		repaired, unreadable, err = l.rebuild(ctx)
		return err
	})
	return repaired, unreadable, err
}

func (l Ledger) whileRebuilding(ctx context.Context, work func(context.Context) error) error {
	return stores.LockedWithin(ctx, l.Store, stores.LockName("ledger", "rebuild"), stores.Forever, work)
}

func (l Ledger) rebuild(ctx context.Context) (repaired bool, unreadable []error, err error) {
	key, revision, err := guardKeyKind.Load(ctx, l.Store, guardKeyKey)
	if err != nil && !errors.Is(err, stores.ErrCorrupt) {
		return false, nil, err
	}
	hadKey := revision > 0
	if !hadKey {
		key = rand.Text()
	}
	entries, aliases := map[string][]guarded{}, map[string][]string{}
	for call, err := range l.All(ctx) {
		if err != nil {
			unreadable = append(unreadable, err)
			continue
		}
		if call.Key != call.Name() {
			aliases[call.Key] = append(aliases[call.Key], call.Name())
		}
		if call.Open() && !call.ReadOnly {
			entry, write := indexed(call, key)
			entries[entry] = append(entries[entry], write)
		}
	}
	if unreadable != nil {
		return false, unreadable, unreadable[0]
	}
	aliasesLacked, err := l.mendAliases(ctx, aliases)
	if err != nil {
		return false, nil, err
	}
	guardLacked, err := l.mendGuard(ctx, entries)
	if err == nil && !hadKey {
		err = guardKeyKind.Replace(ctx, l.Store, guardKeyKey, key)
	}
	return guardLacked || aliasesLacked && (hadKey || len(aliases) > 0), nil, err
}

// indexed says where in the index a stored write belongs.
func indexed(call *Call, key string) (entry string, write guarded) {
	write = guarded{Record: call.Name(), Stored: true}
	if strings.HasPrefix(call.Guard, keyTag(key)) {
		return call.Guard, write
	}
	write.DigestKey, write.Ref, write.Fingerprint = call.DigestKey, call.Actor.Ref, call.Fingerprint
	return ownKeyEntry(call), write
}

// mendAliases only ever adds, since calls may have been stored since wanted was read.
func (l Ledger) mendAliases(ctx context.Context, wanted map[string][]string) (lacked bool, err error) {
	var mend func(ctx context.Context, prefix string, wanted map[string][]string) error
	mend = func(ctx context.Context, prefix string, wanted map[string][]string) error {
		page, revision, err := aliasKind.Load(ctx, l.Store, aliasPageKey(prefix))
		if err != nil && !errors.Is(err, stores.ErrCorrupt) {
			return err
		}
		if page.Split {
			for digit, part := range byNextDigit(prefix, wanted) {
				if err := mend(ctx, prefix+digit, part); err != nil {
					return err
				}
			}
			return nil
		}
		complete := revision > 0
		for key, names := range wanted {
			for _, name := range names {
				complete = page.add(key, name) && complete
			}
		}
		if complete {
			return nil
		}
		lacked = true
		return l.writeAliases(ctx, prefix, page.Records)
	}
	err = lockAliases(ctx, l.Store, func(ctx context.Context) error { return mend(ctx, "", wanted) })
	return lacked, err
}

// mendGuard adds what the index lacks, and replaces its damaged entries.
func (l Ledger) mendGuard(ctx context.Context, wanted map[string][]guarded) (lacked bool, err error) {
	present, err := l.entries(ctx)
	if err != nil {
		return false, err
	}
	for _, entry := range present {
		if wanted[entry] == nil {
			// It is visited all the same, in case it is damaged.
			wanted[entry] = []guarded{}
		}
	}
	for entry, writes := range wanted {
		err := l.WithGuard(ctx, entry, func(ctx context.Context) error {
			listed, _, err := guardKind.Load(ctx, l.Store, entryKey(entry))
			damaged, had := errors.Is(err, stores.ErrCorrupt), len(listed)
			if err != nil && !damaged {
				return err
			}
			for _, write := range writes {
				if !slices.ContainsFunc(listed, func(other guarded) bool { return other.Record == write.Record }) {
					listed = append(listed, write)
				}
			}
			if !damaged && len(listed) == had {
				return nil
			}
			lacked = true
			return guardKind.Replace(ctx, l.Store, entryKey(entry), listed)
		})
		if err != nil {
			return lacked, err
		}
	}
	return lacked, nil
}

func (l Ledger) entries(ctx context.Context) (entries []string, err error) {
	names, err := l.Store.List(ctx, guardDir)
	for _, name := range names {
		switch {
		case entryKey(name) == guardKeyKey:
		case strings.HasPrefix(name, ownKeyPrefix):
			below, err := l.Store.List(ctx, entryKey(name))
			if err != nil {
				return nil, err
			}
			for _, entry := range below {
				entries = append(entries, name+"/"+entry)
			}
		default:
			entries = append(entries, name)
		}
	}
	return entries, err
}

// DropStaleGuards clears what killed commands left in the index of open writes.
func (l Ledger) DropStaleGuards(ctx context.Context) error {
	entries, err := l.entries(ctx)
	for _, entry := range entries {
		err = errors.Join(err, l.WithGuard(ctx, entry, func(ctx context.Context) error {
			return l.editEntry(ctx, entry, func(writes []guarded) []guarded {
				return slices.DeleteFunc(writes, func(write guarded) bool {
					call, err := l.loadGuarded(ctx, write)
					return err == nil && !call.Open()
				})
			})
		}))
	}
	return err
}
