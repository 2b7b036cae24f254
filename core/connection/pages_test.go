package connection

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"bailinghub/core/fault"
	"bailinghub/core/sandbox"
)

// crowd adds n connections that only stand in the registry.
func (r *harness) crowd(n int) {
	r.want(r.process().update(r.Context(), func(registry *Registry) error {
		for i := range n {
			c := Connection{Binding: Binding{newKey(), hubURL, "shop", "orders", "s"}, Name: fmt.Sprint("user-", i), Identity: fmt.Sprint(i), Backend: InFile}
			registry.Connections = append(registry.Connections, c)
		}
		return nil
	}), nil)
}

func TestAStepReadsTwoPagesOfTenThousandConnections(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	r.crowd(10_000)
	old := r.login("shop", "alice")
	renewed, err := r.process().Login(t.Context(), r.request("work", "alice"), somethingOpen)
	r.want(err, nil)
	r.equal("connections", len(r.registry().Connections), 10_002)

	r.log = nil
	m := r.process()
	c, err := m.Resolve(t.Context(), "shop")
	r.want(err, nil)
	r.equal("the name's login", c.Key, renewed.Connection.Key)
	_, err = m.Prove(t.Context(), c.Binding)
	r.want(err, nil)
	r.equal("at most two pages were read", r.count("read "+pagesDir) <= 2, true)

	part, err := m.Lookup(t.Context(), old.Key)
	r.want(err, nil)
	replaced, _ := part.ByKey(old.Key)
	r.equal("successor", part.Successor(replaced).Key, c.Key)
	current, _ := m.Resolve(t.Context(), "")
	r.equal("current", current.Key, c.Key)
	_, err = m.Resolve(t.Context(), "nobody")
	r.want(err, fault.ConnectionNotFound)

	_, err = r.process().Logout(t.Context(), "shop", RetireOptions{}, nothingOpen)
	r.want(err, nil)
	_, err = m.Prove(t.Context(), c.Binding)
	r.want(err, fault.BindingChanged)
	pages, _ := r.home.List(t.Context(), pagesDir)
	r.equal("stored pages", len(pages), pageCount)
}

func TestPagesChangeTogetherOrNotAtAll(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	r.crowd(maxUnpaged)
	c := r.login("shop", "alice")
	rename := func() error { return r.process().edit(t.Context(), c.Key, func(c *Connection) { c.Name = "renamed" }) }
	r.before = failing("write " + registryKey)
	r.want(rename(), fault.StorageError)
	r.before = nil
	_, err := r.process().Resolve(t.Context(), "renamed")
	r.want(err, fault.ConnectionNotFound)

	// A writer replaces the pages between a reader's two reads.
	r.before = func(operation string) error {
		if strings.HasPrefix(operation, "read "+pagesDir) {
			r.before = nil
			return rename()
		}
		return nil
	}
	found, err := r.process().Resolve(t.Context(), c.Key)
	r.want(err, nil)
	r.equal("name", found.Name, "renamed")

	_, err = r.process().Remove(t.Context(), "renamed", RetireOptions{}, nothingOpen)
	r.want(err, nil)
	pages, _ := r.home.List(t.Context(), pagesDir)
	r.equal("pages of a small registry", len(pages), 0)
	r.equal("connections", len(r.registry().Connections), maxUnpaged)
}

func TestAMissingPageIsDamageAndNoLogout(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	r.crowd(maxUnpaged)
	c := r.login("shop", "alice")
	pages, _ := r.home.List(t.Context(), pagesDir)
	own := slices.IndexFunc(pages, func(name string) bool { return strings.HasPrefix(name, pageName(pageOf(c.Key), "")) })
	r.want(r.home.Remove(t.Context(), pagesDir+"/"+pages[own]), nil)
	r.prove(c, fault.StorageCorrupt)
}
