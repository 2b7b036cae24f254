// Package sandbox is an in-memory BailingHub for trying the client and for testing hosts.
//
// It is as strict as the real Hub and imports nothing from the client, so a wrong field on either
// side fails a test. Besides the Hub's API it serves a consent page, an approval page and, under
// /sandbox/, a control API that plays the other parties and reports what really happened.
package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// The Core releases that the sandbox can play.
const (
	CoreOld     = "0.7"
	CoreCurrent = "0.10"
)

// DefaultAccessTTL is how long an access token lasts unless Options says otherwise.
const DefaultAccessTTL = 15 * time.Minute

// Options configures a Hub. The zero value is the current Core with the demo apps.
type Options struct {
	Core      string           // CoreCurrent (default) or CoreOld
	Latency   time.Duration    // added to every request of the Hub's API
	AccessTTL time.Duration    // lifetime of an access token; default 15 minutes
	Catalogs  [][]byte         // listings of real workspaces' tools, which take the place of the demo
	Tools     []byte           // a tools file, see ToolsFile
	Now       func() time.Time // default time.Now
	Warn      func(string)     // is told of what goes wrong between the Hub and the user's own system
}

// Hub is the server. It is safe for concurrent use.
type Hub struct {
	options     Options
	clientToken string
	endpoints   []endpoint
	site        http.Handler
	closed      chan struct{}
	closeOnce   sync.Once

	// mu guards all that follows. Handlers run under it; only waiting releases it.
	mu       sync.Mutex
	changed  chan struct{} // closed and replaced when something that Await watches changes
	switches switches
	world    *world
	faults   []*fault
	held     map[*exchange]struct{}
	log      requestLog
	windows  map[string][]time.Time
	backup   backup

	authorizations map[string]*authorization // by id
	codes          map[string]*authorization
	tokens         map[string]*session // every access and refresh token ever issued
	sessions       table[string, *session]

	threads     map[scoped]*thread
	turns       map[scoped]*run
	messages    map[scoped]*run
	runs        table[string, *run]
	invocations table[scoped, *invocation]
	approvals   []*Approval // an approval's id is its index plus one
	pending     map[int]*Approval
	effects     []Effect
	books       map[scoped]*book

	archives    table[string, *archive]
	archiveKeys map[scoped]*archive
	tasks       table[string, *task]
	references  map[string]*reference
	artifacts   table[scoped, *artifact]
	files       map[string]*artifact
	jobs        table[string, *job]
	jobKeys     map[string]*job
}

// New makes a Hub.
func New(options Options) (*Hub, error) {
	options.Core = cmp.Or(options.Core, CoreCurrent)
	options.AccessTTL = cmp.Or(options.AccessTTL, DefaultAccessTTL)
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	switch {
	case options.Core != CoreOld && options.Core != CoreCurrent:
		return nil, fmt.Errorf("unknown Core %q: choose %s or %s", options.Core, CoreOld, CoreCurrent)
	case options.Latency < 0:
		return nil, errors.New("the latency cannot be negative")
	case options.AccessTTL < time.Second:
		return nil, errors.New("an access token must live for at least one second")
	}
	world, err := loadWorld(options.Catalogs, options.Tools)
	if err != nil {
		return nil, err
	}
	h := &Hub{
		options:        options,
		clientToken:    newSecret("sbx_"),
		closed:         make(chan struct{}),
		changed:        make(chan struct{}),
		switches:       defaultSwitches(),
		world:          world,
		held:           map[*exchange]struct{}{},
		windows:        map[string][]time.Time{},
		authorizations: map[string]*authorization{},
		codes:          map[string]*authorization{},
		tokens:         map[string]*session{},
		threads:        map[scoped]*thread{},
		turns:          map[scoped]*run{},
		messages:       map[scoped]*run{},
		books:          map[scoped]*book{},
		pending:        map[int]*Approval{},
		archiveKeys:    map[scoped]*archive{},
		references:     map[string]*reference{},
		files:          map[string]*artifact{},
		jobKeys:        map[string]*job{},
	}
	h.endpoints = h.routes()
	h.site = h.newSite()
	return h, nil
}

// ClientToken returns the token that the job API accepts.
func (h *Hub) ClientToken() string { return h.clientToken }

// Close lets go of every waiting request, so that a server around the Hub can stop.
func (h *Hub) Close() { h.closeOnce.Do(func() { close(h.closed) }) }

func (h *Hub) now() time.Time { return h.options.Now().Add(h.switches.clockOffset) }

func (h *Hub) oldCore() bool { return h.options.Core == CoreOld }

func (h *Hub) notify() {
	close(h.changed)
	h.changed = make(chan struct{})
}

// admit charges one use to a sliding window. If it is full, admit says how long until it has room.
func (h *Hub) admit(key string, limit int, span time.Duration) (wait time.Duration, ok bool) {
	now, uses := h.now(), h.windows[key]
	for len(uses) > 0 && now.Sub(uses[0]) >= span {
		uses = uses[1:]
	}
	if len(uses) >= limit {
		return uses[0].Add(span).Sub(now), false
	}
	h.windows[key] = append(uses, now)
	return 0, true
}

// scoped is a name that is unique only for its owner, and for some kinds only on one route.
type scoped struct{ owner, route, name string }

// table is a map that remembers the order of insertion.
type table[K comparable, V any] struct {
	byKey map[K]V
	all   []V
}

func (t *table[K, V]) get(key K) V { return t.byKey[key] }

func (t *table[K, V]) add(key K, value V) {
	if t.byKey == nil {
		t.byKey = map[K]V{}
	}
	t.byKey[key] = value
	t.all = append(t.all, value)
}
