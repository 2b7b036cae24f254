package ledger

import (
	"context"
	"slices"

	"bailinghub/stores"
)

// Most records are named by their id's Key. The others, such as those of ids with
// leading zeros, are listed under that Key in pages. A full page hands its entries
// to 16 others by the Key's next digit, so a look-up stays short and an id gets no
// second file.

const (
	aliasesKey     = recordsDir + "/aliases"
	aliasesPerPage = 128
	hexDigits      = "0123456789abcdef"
)

var aliasKind = stores.Kind[aliasPage]{Schema: "bailinghub.aliases", Version: 1, Limit: 4 << 20}

type aliasPage struct {
	// Split means that the entries are in the 16 pages below this one.
	Split bool `json:"split,omitzero"`
	// Records lists record names by Key.
	Records map[string][]string `json:"records,omitempty"`
}

// add reports whether the page had the entry already.
func (p *aliasPage) add(key, name string) (had bool) {
	if slices.Contains(p.Records[key], name) {
		return true
	}
	if p.Records == nil {
		p.Records = map[string][]string{}
	}
	p.Records[key] = append(p.Records[key], name)
	return false
}

func aliasPageKey(prefix string) string {
	if prefix == "" {
		return aliasesKey
	}
	return aliasesKey + "-" + prefix
}

// pageOf finds the page that has key's entries.
func (l Ledger) pageOf(ctx context.Context, key string) (prefix string, page aliasPage, err error) {
	for depth := 0; ; depth++ {
		prefix = key[:depth]
		page, revision, err := aliasKind.Load(ctx, l.Store, aliasPageKey(prefix))
		if err == nil && revision == 0 {
			err = stores.Corrupt(aliasPageKey(prefix), "missing")
		}
		if err != nil || !page.Split {
			return prefix, page, err
		}
	}
}

func (l Ledger) aliasesOf(ctx context.Context, key string) ([]string, error) {
	_, page, err := l.pageOf(ctx, key)
	return page.Records[key], err
}

func lockAliases(ctx context.Context, store stores.Backend, work func(context.Context) error) error {
	return stores.Locked(ctx, store, stores.LockName("ledger", "aliases"), work)
}

// AddAlias makes Find reach a call that is about to be stored.
func (l Ledger) AddAlias(ctx context.Context, call *Call) error {
	if call.Key == call.Name() {
		return nil
	}
	return lockAliases(ctx, l.Store, func(ctx context.Context) error {
		prefix, page, err := l.pageOf(ctx, call.Key)
		if err != nil || page.add(call.Key, call.Name()) {
			return err
		}
		return l.writeAliases(ctx, prefix, page.Records)
	})
}

// writeAliases writes the pages below a full one first, so that a reader never
// meets a split without them.
func (l Ledger) writeAliases(ctx context.Context, prefix string, records map[string][]string) error {
	if len(records) <= aliasesPerPage {
		return aliasKind.Replace(ctx, l.Store, aliasPageKey(prefix), aliasPage{Records: records})
	}
	for digit, part := range byNextDigit(prefix, records) {
		if err := l.writeAliases(ctx, prefix+digit, part); err != nil {
			return err
		}
	}
	return aliasKind.Replace(ctx, l.Store, aliasPageKey(prefix), aliasPage{Split: true})
}

// byNextDigit always returns 16 parts, empty ones included.
func byNextDigit(prefix string, records map[string][]string) map[string]map[string][]string {
	parts := map[string]map[string][]string{}
	for _, digit := range hexDigits {
		parts[string(digit)] = map[string][]string{}
	}
	for key, names := range records {
		parts[key[len(prefix):][:1]][key] = names
	}
	return parts
}
