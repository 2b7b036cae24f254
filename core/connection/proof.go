package connection

import (
	"context"
	"slices"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/stores"
)

// Subject is a display name. It never says who someone is.
type Subject = hub.Subject

// Proof is the Hub's word that a Session is valid now.
type Proof struct{ Subject Subject }

// Prove asks the Hub, every time, whether b is still the Session it was.
func (m *Manager) Prove(ctx context.Context, b Binding) (Proof, error) {
	_, session, err := m.inspect(ctx, b)
	if err != nil {
		return Proof{}, err
	}
	return Proof{session.Subject()}, nil
}

// Check is Prove with the tokens as they are stored now, and not as this process last
// read them. It is for a health check, which must say what a new process would find.
func (m *Manager) Check(ctx context.Context, b Binding) error {
	m.forgetTokens(ctx, b)
	_, err := m.Prove(ctx, b)
	return err
}

func (m *Manager) inspect(ctx context.Context, b Binding) (Connection, hub.Session, error) {
	session, err := m.Client(b).Session(ctx)
	if err == nil {
		err = checkSession(b, session)
	}
	if err != nil {
		return Connection{}, session, err
	}
	// A logout during the request outranks its answer.
	c, err := m.bound(ctx, b)
	if err == nil {
		m.noteRejection(ctx, c, "")
	}
	return c, session, err
}

func checkSession(b Binding, session hub.Session) error {
	if session.ID != b.SessionID || session.App != b.App || !slices.Contains(session.Workspaces, b.Workspace) {
		return fault.BindingChanged.New("the Hub takes the login for another Session, app or workspace").Detailed("%s", b.Key)
	}
	return nil
}

// Status is what the Hub says about a connection.
type Status struct {
	Connection
	Subject            Subject
	OnBehalfOf, Device string
}

// Status proves a connection for a person, and caches its display name. With
// an error, it returns what is known offline.
func (m *Manager) Status(ctx context.Context, c Connection) (Status, error) {
	if err := c.RequireLogin(); err != nil {
		return Status{Connection: c, Subject: m.CachedSubject(ctx, c.Binding)}, err
	}
	m.forgetTokens(ctx, c.Binding)
	proven, session, err := m.inspect(ctx, c.Binding)
	if err != nil {
		if latest, err := m.bound(ctx, c.Binding); err == nil {
			c = latest
		}
		return Status{Connection: c, Subject: m.CachedSubject(ctx, c.Binding)}, err
	}
	proven.Rejected = ""
	m.cacheSubject(ctx, c.Binding, session.Subject())
	return Status{proven, session.Subject(), session.OnBehalfOf, session.Device}, nil
}

// RequireLogin gives fault.LoginRequired for a connection that is logged out.
func (c Connection) RequireLogin() error {
	if !c.LoggedIn() {
		return fault.LoginRequired.New("the connection is logged out").Detailed("%s", c.Name)
	}
	return nil
}

type cachedSubject struct {
	Binding string        `json:"binding"`
	Subject storedSubject `json:"subject"`
}

type storedSubject struct {
	Name   string `json:"name,omitempty"`
	Status string `json:"status"`
}

var subjectKind = stores.Kind[cachedSubject]{Schema: "bailinghub.subject", Version: 1, Limit: 4 << 10}

func subjectKey(key string) string { return loginDir(key) + "/subject" }

// CachedSubject is the name that the last login or status saw. Any trouble
// with the cache only makes it unavailable.
func (m *Manager) CachedSubject(ctx context.Context, b Binding) Subject {
	cached, _, err := subjectKind.Load(ctx, m.Store, subjectKey(b.Key))
	if err != nil || cached.Binding != b.digest() {
		return Subject{Status: hub.SubjectUnavailable}
	}
	return Subject{Name: cached.Subject.Name, Status: cached.Subject.Status}
}

// cacheSubject cannot fail: a name is never worth an error.
func (m *Manager) cacheSubject(ctx context.Context, b Binding, subject Subject) {
	if subject.Status == hub.SubjectUnavailable || subject == m.CachedSubject(ctx, b) {
		return
	}
	// The registry's lock keeps a name from being written back after a removal.
	_ = stores.Locked(ctx, m.Store, registryKey, func(ctx context.Context) error {
		if _, err := m.bound(ctx, b); err != nil {
			return err
		}
		if err := m.Store.Remove(ctx, subjectKey(b.Key)); err != nil {
			return err
		}
		return subjectKind.Put(ctx, m.Store, subjectKey(b.Key), cachedSubject{b.digest(), storedSubject{subject.Name, subject.Status}})
	})
}
