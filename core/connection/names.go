package connection

import (
	"slices"
	"strconv"
	"strings"

	"bailinghub/core/text"
)

// A name always stands for its person's newest login. A new login takes over
// every name of the ones it replaces, and those get a name ending in oldSuffix.
const oldSuffix = "-old"

// Names are Name and OtherNames.
func (c Connection) Names() []string { return append([]string{c.Name}, c.OtherNames...) }

func (c Connection) hasName(name string) bool {
	return c.Name == name || slices.Contains(c.OtherNames, name)
}

func (c *Connection) setNames(names []string) {
	c.Name, c.OtherNames = names[0], nil
	for _, name := range names {
		if !c.hasName(name) {
			c.OtherNames = append(c.OtherNames, name)
		}
	}
}

func (c Connection) samePerson(other Connection) bool {
	return c.sameSystem(other.Binding) && c.Identity == other.Identity
}

// newest finds the login with which c's person starts new work.
func (r Registry) newest(c Connection) (Connection, bool) {
	return r.find(func(other Connection) bool { return other.samePerson(c) && other.LoggedIn() && !other.CleanupRequired })
}

// CurrentLogin finds the login that now stands for the person of an earlier one.
func (r Registry) CurrentLogin(earlier Binding, identity string) (Connection, bool) {
	return r.newest(Connection{Binding: earlier, Identity: identity})
}

// enrolment is what a new login changed in the registry.
type enrolment struct {
	fresh    Connection
	replaced []replacedLogin
}

type replacedLogin struct {
	Connection
	formerName string
}

// enrol adds fresh and marks the logins that it replaces: its person's older
// ones, and the dead one, if any, that has the name it asks for.
func (r *Registry) enrol(fresh Connection, deadKey string) (done enrolment) {
	var names []string
	for i := range r.Connections {
		old := &r.Connections[i]
		dead, own := old.Key == deadKey, old.samePerson(fresh)
		if dead && !own && len(old.OtherNames) > 0 {
			// Only the name that was asked for may pass to another person.
			old.setNames(slices.DeleteFunc(old.Names(), func(name string) bool { return name == fresh.Name }))
			continue
		}
		// A name that was logged out on purpose stays so.
		if loggedOut := !old.LoggedIn() && !old.CleanupRequired; !dead && (!own || loggedOut) {
			continue
		}
		formerName := old.Name
		if !old.CleanupRequired || old.hasName(fresh.Name) {
			names = append(names, r.takeNames(old, append(names, fresh.Name))...)
		}
		old.CleanupRequired, old.ReplacedBy = true, fresh.Key
		done.replaced = append(done.replaced, replacedLogin{*old, formerName})
	}
	// Another person's live login keeps its name.
	if _, taken := r.ByName(fresh.Name); !taken || len(names) == 0 {
		names = slices.Insert(names, 0, r.freeName(fresh.Name, "", nil))
	}
	fresh.setNames(names)
	r.Connections, r.Staged, r.Current = append(r.Connections, fresh), without(r.Staged, fresh.Key), fresh.Key
	done.fresh = fresh
	return done
}

// takeNames returns a replaced login's names, and gives it one that is neither
// in use nor wanted.
func (r *Registry) takeNames(old *Connection, wanted []string) []string {
	names := old.Names()
	old.setNames([]string{r.freeName(old.Name, oldSuffix, wanted)})
	return names
}

// freeName is name and suffix, numbered from 2 on if that is in use or reserved.
func (r Registry) freeName(name, suffix string, reserved []string) string {
	for n, end := 2, suffix; ; n++ {
		stem, _ := text.Cut(name, maxNameUnits-len(end))
		if _, taken := r.ByName(stem + end); !taken && !slices.Contains(reserved, stem+end) {
			return stem + end
		}
		end = suffix + "-" + strconv.Itoa(n)
	}
}

// withNamesOnNewestLogins upgrades version 1, in which a replaced login kept
// its name "shop", and the newest one was "shop-2". Both now stand for the newest.
func withNamesOnNewestLogins(r Registry) (Registry, error) {
	for i := range r.Connections {
		old := &r.Connections[i]
		newest, found := r.newest(*old)
		if !old.CleanupRequired || !found {
			continue
		}
		names := append(newest.Names(), old.Name)
		if strings.HasPrefix(newest.Name, old.Name+"-") {
			names = slices.Insert(names, 0, old.Name)
		}
		r.takeNames(old, nil)
		r.edit(newest.Key, func(c *Connection) { c.setNames(names) })
		if r.Current == old.Key {
			r.Current = newest.Key
		}
	}
	return r, nil
}
