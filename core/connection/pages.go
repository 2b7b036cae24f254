package connection

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"bailinghub/core/digests"
	"bailinghub/stores"
)

// A large registry keeps its connections in pages, so that a step reads only those
// of its own members. A page is named by its content and never changes. The
// registry's record lists the current ones, and stays the only commit point.

const (
	maxUnpaged = 32
	pageCount  = 256
	pagesDir   = "connection-pages"
)

// page holds the keys and the names that hash to its number.
type page struct {
	Connections []Connection `json:"connections,omitempty"`
	// Names gives the key of each.
	Names map[string]string `json:"names,omitempty"`
}

var pageKind = stores.Kind[page]{Schema: "bailinghub.connection-page", Version: 1, Limit: 16 << 20}

// pageCache has the last page that was read under each number.
type pageCache [pageCount]atomic.Pointer[cachedPage]

type cachedPage struct {
	digest string
	page
}

func pageOf(keyOrName string) int { return int(sha256.Sum256([]byte(keyOrName))[0]) }

func pageName(number int, digest string) string { return fmt.Sprintf("%02x-%s", number, digest) }

var errPageGone = errors.New("a page of it is missing")

func (m *Manager) page(ctx context.Context, root Registry, number int) (page, error) {
	if len(root.Pages) != pageCount {
		return page{}, stores.Corrupt(registryKey, "it lists %d pages", len(root.Pages))
	}
	digest := root.Pages[number]
	if digest == "" {
		return page{}, nil
	}
	if cached := m.pages[number].Load(); cached != nil && cached.digest == digest {
		return cached.page, nil
	}
	key := pagesDir + "/" + pageName(number, digest)
	p, revision, err := pageKind.Load(ctx, m.Store, key)
	if err == nil && revision == 0 {
		err = &stores.Error{Kind: stores.ErrCorrupt, Where: registryKey, Cause: errPageGone}
	}
	if err == nil {
		m.pages[number].Store(&cachedPage{digest, p})
	}
	return p, err
}

// Registry reads every connection.
func (m *Manager) Registry(ctx context.Context) (Registry, error) {
	return m.readRegistry(ctx, m.allConnections)
}

// Lookup is Registry with at least the connections that have these keys or names,
// and their successors. "" is the current one. It costs the same however many there are.
func (m *Manager) Lookup(ctx context.Context, keysOrNames ...string) (Registry, error) {
	return m.readRegistry(ctx, func(ctx context.Context, root Registry) (found []Connection, _ error) {
		for wanted := slices.Clone(keysOrNames); len(wanted) > 0; wanted = wanted[1:] {
			c, err := m.findInPages(ctx, root, cmp.Or(wanted[0], root.Current))
			if err != nil {
				return nil, err
			}
			if c.Key != "" && !slices.ContainsFunc(found, func(other Connection) bool { return other.Key == c.Key }) {
				if found = append(found, c); c.ReplacedBy != "" {
					wanted = append(wanted, c.ReplacedBy)
				}
			}
		}
		return found, nil
	})
}

func (m *Manager) findInPages(ctx context.Context, root Registry, keyOrName string) (Connection, error) {
	p, err := m.page(ctx, root, pageOf(keyOrName))
	key, isName := p.Names[keyOrName]
	if isName {
		p, err = m.page(ctx, root, pageOf(key))
	}
	c, _ := Registry{Connections: p.Connections}.ByKey(cmp.Or(key, keyOrName))
	return c, err
}

func (m *Manager) allConnections(ctx context.Context, root Registry) (all []Connection, _ error) {
	for number := range pageCount {
		p, err := m.page(ctx, root, number)
		if err != nil {
			return nil, err
		}
		all = append(all, p.Connections...)
	}
	slices.SortFunc(all, func(a, b Connection) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// readRegistry starts again if a writer has replaced a page that it needs.
func (m *Manager) readRegistry(ctx context.Context, fromPages func(context.Context, Registry) ([]Connection, error)) (Registry, error) {
	for tried := int64(0); ; {
		registry, revision, err := m.registry.Glance(ctx, m.Store)
		registry.absent = revision == 0
		if err == nil && registry.Pages != nil {
			registry.Connections, err = fromPages(ctx, registry)
		}
		if !errors.Is(err, errPageGone) || revision == tried {
			return registry, err
		}
		tried = revision
	}
}

// rewrite changes the registry in one commit. The caller keeps other writers out.
func (m *Manager) rewrite(ctx context.Context, change func(*Registry) error) error {
	registry, revision, err := registryKind.Load(ctx, m.Store, registryKey)
	before := registry
	if err == nil && registry.Pages != nil {
		registry.Connections, err = m.allConnections(ctx, registry)
	}
	if err == nil {
		err = change(&registry)
	}
	if registry.Pages = nil; err == nil && len(registry.Connections) > maxUnpaged {
		registry.Pages, err = m.writePages(ctx, before, registry.Connections)
		registry.Connections = nil
	}
	if err == nil {
		err = registryKind.Save(ctx, m.Store, registryKey, revision, registry)
	}
	if err == nil && before.Pages != nil {
		m.removeOtherPages(ctx, registry.Pages)
	}
	return err
}

// writePages stores the pages that differ from those of before, and returns the digests of all.
func (m *Manager) writePages(ctx context.Context, before Registry, connections []Connection) ([]string, error) {
	var pages [pageCount]page
	for _, c := range connections {
		own := &pages[pageOf(c.Key)]
		own.Connections = append(own.Connections, c)
		for _, name := range c.Names() {
			p := &pages[pageOf(name)]
			if p.Names == nil {
				p.Names = map[string]string{}
			}
			p.Names[name] = c.Key
		}
	}
	written := make([]string, pageCount)
	for number, p := range pages {
		slices.SortFunc(p.Connections, func(a, b Connection) int { return cmp.Compare(a.Key, b.Key) })
		if p.Connections == nil && p.Names == nil {
			continue
		}
		if before.Pages != nil {
			if old, err := m.page(ctx, before, number); err == nil && reflect.DeepEqual(old, p) {
				written[number] = before.Pages[number]
				continue
			}
		}
		content, err := json.Marshal(p, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		written[number] = digests.Of(string(content))[:12]
		if err := pageKind.Replace(ctx, m.Store, pagesDir+"/"+pageName(number, written[number]), p); err != nil {
			return nil, err
		}
	}
	return written, nil
}

// removeOtherPages may fail: a page that stays is never read, and goes with the next change.
func (m *Manager) removeOtherPages(ctx context.Context, current []string) {
	keep := map[string]bool{}
	for number, digest := range current {
		keep[pageName(number, digest)] = true
	}
	names, _ := m.Store.List(ctx, pagesDir)
	for _, name := range names {
		if !keep[name] {
			_ = m.Store.Remove(ctx, pagesDir+"/"+name)
		}
	}
}
