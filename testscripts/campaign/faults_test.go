package campaign

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"

	"bailinghub/commands"
	"bailinghub/stores"
	"bailinghub/stores/credentials"
)

// mishap is what goes wrong at one store operation or request.
type mishap string

const (
	dieBefore    mishap = "death before"
	dieAfter     mishap = "death after"
	failBefore   mishap = "I/O error before"
	failAfter    mishap = "I/O error after"
	diskFull     mishap = "disk full from"
	requestLost  mishap = "request lost"
	requestLate  mishap = "request late"
	responseLost mishap = "response lost"
	unavailable  mishap = "503 instead of"
	badGateway   mishap = "502 after"
	garbage      mishap = "garbage after"
	// A signal is no fault: it must not cost a login, or change a known outcome.
	interrupt mishap = "Ctrl-C during"
	// With these two, something else happens meanwhile, and nothing fails.
	holdRequest  mishap = "request held"
	holdResponse mishap = "response held"
)

// mishapsAt lists what can go wrong at an operation, given its label.
func mishapsAt(label string) []mishap {
	switch verb, _, _ := strings.Cut(label, " "); verb {
	case "read", "list", "lock":
		return []mishap{failBefore, dieBefore, interrupt}
	case "write", "remove":
		return []mishap{failBefore, failAfter, diskFull, dieBefore, dieAfter, interrupt}
	}
	return []mishap{responseLost, dieAfter, requestLate, requestLost, badGateway, garbage, unavailable, dieBefore, interrupt}
}

// fault strikes the operation whose label starts with at, after skipping some.
type fault struct {
	mishap
	at   string
	skip int
	// meanwhile runs while a request or response is held.
	meanwhile func()
}

// process runs one command in this process, as its store and its network.
type process struct {
	*run
	world *world
	fault fault
	// pause, if set, is called around each operation, so that others can go first.
	pause func(label string)

	mu      sync.Mutex
	trace   []string
	fired   bool
	full    bool
	unlocks []func()
	stop    context.CancelFunc
}

func (w *world) run(cmd command) *run { return w.runWith(cmd, fault{}, nil).run }

func (w *world) runWith(cmd command, f fault, pause func(string)) *process {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	p := &process{run: w.begin(cmd), world: w, fault: f, pause: pause, stop: stop}
	var stdin, stdout, stderr sharedBuffer
	p.keyboard = &stdin
	variables := w.variables()
	p.exit = commands.Run(ctx, &commands.Env{
		Stdin: &stdin, Stdout: &stdout, Stderr: &stderr, Getenv: func(name string) string { return variables[name] },
		Store: p, Keyring: credentials.Files{Backend: p}, RoundTripper: p,
	}, cmd.args)
	p.stdout, p.stderr = must(io.ReadAll(&stdout)), must(io.ReadAll(&stderr))
	w.end(p.run)
	return p
}

func (w *world) variables() map[string]string {
	variables := map[string]string{"BAILINGHUB_BASE_URL": w.control.URL, "BAILINGHUB_CLIENT_TOKEN": w.hub.ClientToken(), "BAILINGHUB_ROUTE": alice.workspace}
	if w.home != "" {
		variables["BAILINGHUB_HOME"], variables["BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE"] = w.home, "true"
	}
	return variables
}

// sharedBuffer is for a login, which prompts and reads from a goroutine of its own.
type sharedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Read(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Read(data)
}

func (b *sharedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (p *process) yield(label string) {
	if p.pause != nil {
		p.pause(label)
	}
}

// reach says what happens at an operation. The caller holds p.mu.
func (p *process) reach(label string) mishap {
	if p.dead {
		return dieBefore
	}
	p.trace = append(p.trace, label)
	if p.fired || p.fault.mishap == "" || !strings.HasPrefix(label, p.fault.at) {
		return ""
	}
	if p.fault.skip--; p.fault.skip >= 0 {
		return ""
	}
	p.world.note("%d: %s: %s", p.number, p.fault.mishap, label)
	p.fired, p.struck = true, p.fault.meanwhile == nil && p.fault.mishap != interrupt
	switch p.fault.mishap {
	case dieBefore:
		p.die()
	case interrupt:
		p.stop()
	}
	return p.fault.mishap
}

// die frees the locks, as the kernel would. From here on nothing that the
// command does has any effect. The caller holds p.mu.
func (p *process) die() {
	p.dead = true
	for _, unlock := range p.unlocks {
		unlock()
	}
	p.stop()
}

// labelOf names an operation alike in every world, by leaving out hashes and keys.
func labelOf(verb, key string) string {
	words := strings.FieldsFunc(key, func(r rune) bool { return r == '/' || r == '-' || r == '_' })
	for i, word := range words {
		if len(word) >= 16 {
			words[i] = "*"
		}
	}
	return verb + " " + strings.Join(words, "/") + "."
}

func (p *process) operate(verb, key string, operation func() error) error {
	label := labelOf(verb, key)
	p.yield(label)
	p.mu.Lock()
	defer p.mu.Unlock()
	cause := syscall.EIO
	switch m := p.reach(label); {
	case m == diskFull || p.full && verb == "write":
		p.full, cause = true, syscall.ENOSPC
	case m == "" || m == interrupt:
		return operation()
	case m == failAfter:
		_ = operation()
	case m == dieAfter:
		_ = operation()
		p.die()
	}
	p.storeFailed = true
	return &stores.Error{Kind: stores.ErrIO, Where: key, Cause: cause}
}

func (p *process) Read(key string, limit int) (data []byte, err error) {
	err = p.operate("read", key, func() error { data, err = p.world.store.Read(key, limit); return err })
	return data, err
}

func (p *process) Peek(key string, n int) (data []byte, err error) {
	err = p.operate("read", key, func() error { data, err = p.world.store.Peek(key, n); return err })
	return data, err
}

func (p *process) List(dir string) (names []string, err error) {
	err = p.operate("list", dir, func() error { names, err = p.world.store.List(dir); return err })
	return names, err
}

func (p *process) Write(key string, data []byte) error {
	p.world.checkStored(key, data)
	return p.operate("write", key, func() error { return p.world.store.Write(key, data) })
}

func (p *process) Remove(key string) error {
	return p.operate("remove", key, func() error { return p.world.store.Remove(key) })
}

func (p *process) RemoveAll(dir string) error {
	return p.operate("remove", dir, func() error { return p.world.store.RemoveAll(dir) })
}

func (p *process) Lock(ctx context.Context, name string) (func(), error) {
	if err := p.operate("lock", name, func() error { return nil }); err != nil {
		return nil, err
	}
	unlock, err := p.world.store.Lock(ctx, name)
	if err != nil {
		return nil, err
	}
	unlock = sync.OnceFunc(unlock)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unlocks = append(p.unlocks, unlock); p.dead {
		unlock()
	}
	return unlock, nil
}

var errReset = errors.New("connection reset")

func (p *process) RoundTrip(request *http.Request) (*http.Response, error) {
	w := p.world
	x := w.newExchange(p.run, request, must(io.ReadAll(request.Body)))
	label := x.endpoint + " as " + x.account + "."
	p.mu.Lock()
	m := p.reach(label)
	if !p.dead {
		w.checkSending(x)
	}
	p.mu.Unlock()

	// The request has left, and may arrive even if its sender dies meanwhile.
	p.yield(label)
	switch m {
	case requestLate:
		w.delay(x)
		return nil, errReset
	case dieBefore, requestLost:
		return nil, errReset
	case unavailable:
		return proxyPage(http.StatusServiceUnavailable), nil
	case holdRequest:
		p.fault.meanwhile()
	}
	answer := w.deliver(x)
	p.yield("answer to " + label)
	switch m {
	case dieAfter:
		p.mu.Lock()
		defer p.mu.Unlock()
		p.die()
		return nil, errReset
	case responseLost:
		return nil, errReset
	case badGateway:
		return proxyPage(http.StatusBadGateway), nil
	case garbage:
		answer.Body.Truncate(answer.Body.Len() / 2)
		return answer.Result(), nil
	case holdResponse:
		p.fault.meanwhile()
	}
	if err := request.Context().Err(); err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		// An answer that was held past the request's deadline is a lost one.
		p.struck = p.struck || errors.Is(err, context.DeadlineExceeded)
		return nil, err
	}
	w.answered(x, answer.Code)
	return answer.Result(), nil
}

func proxyPage(status int) *http.Response {
	page := httptest.NewRecorder()
	http.Error(page, "<html>"+http.StatusText(status)+"</html>", status)
	return page.Result()
}
