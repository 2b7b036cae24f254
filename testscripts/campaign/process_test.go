package campaign

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"bailinghub/commands"
	"bailinghub/stores/credentials"
	"bailinghub/stores/postgres/pgtest"
)

// process runs the program in this process, as its store and its network.
// harness.operating guards it.
type process struct {
	harness *harness
	// run is what the process is doing. An MCP server has one after another.
	run     *run
	ctx     context.Context
	stop    context.CancelFunc
	dead    bool
	unlocks []func()
	// reserved holds the blocks set aside for the next write of a key.
	reserved map[string]int
}

func (h *harness) run(cmd command) *run { return h.runWith(cmd, fault{}, nil) }

func (h *harness) runWith(cmd command, f fault, pause func(string)) *run {
	r := h.begin(cmd)
	r.fault, r.pause = f, pause
	if cmd.server != nil {
		cmd.server.handle(r)
	} else {
		var stdin, stdout, stderr sharedBuffer
		r.keyboard = &stdin
		r.exit = h.newProcess(r).execute(cmd.args, &stdin, &stdout, &stderr)
		r.stdout, r.stderr = must(io.ReadAll(&stdout)), must(io.ReadAll(&stderr))
	}
	h.end(r)
	return r
}

func (h *harness) newProcess(r *run) *process {
	p := &process{harness: h, run: r, reserved: map[string]int{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	h.operating.Lock()
	defer h.operating.Unlock()
	h.processes[p] = true
	return p
}

func (p *process) execute(args []string, stdin io.Reader, stdout, stderr io.Writer) (exit int) {
	h := p.harness
	exit = commands.Run(p.ctx, &commands.Env{
		Stdin: stdin, Stdout: stdout, Stderr: stderr, Getenv: h.getenv, Store: p, Keyring: credentials.Files{Backend: p}, RoundTripper: p,
	}, args)
	p.stop()
	h.operating.Lock()
	defer h.operating.Unlock()
	delete(h.processes, p)
	return exit
}

// look runs a command that only reads the home, unwatched and with no Hub. It is how
// the checks learn what is stored without knowing the records.
func (h *harness) look(args ...string) gjson.Result {
	var stdout bytes.Buffer
	commands.Run(context.Background(), &commands.Env{
		Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: io.Discard, Getenv: h.getenv,
		Store: h.store, Keyring: credentials.Files{Backend: h.store}, RoundTripper: noNetwork{},
	}, args)
	return gjson.ParseBytes(stdout.Bytes())
}

func (h *harness) getenv(name string) string { return h.variables()[name] }

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) { return nil, errReset }

func (h *harness) variables() map[string]string {
	variables := map[string]string{"BAILINGHUB_BASE_URL": h.control.URL, "BAILINGHUB_CLIENT_TOKEN": h.hub.ClientToken(), "BAILINGHUB_ROUTE": alice.workspace}
	if h.home != "" {
		variables["BAILINGHUB_HOME"], variables["BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE"] = h.home, "true"
	}
	if h.database != "" {
		variables["BAILINGHUB_STORE"], variables["BAILINGHUB_STORE_KEY"] = h.database, pgtest.Key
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

func (p *process) current() *run {
	p.harness.operating.Lock()
	defer p.harness.operating.Unlock()
	return p.run
}

func (p *process) yield(label string) {
	if pause := p.current().pause; pause != nil {
		pause(label)
	}
}

// reach says what happens at an operation. The caller holds harness.operating.
func (p *process) reach(label string) mishap {
	r := p.run
	if p.dead {
		return dieBefore
	}
	r.trace = append(r.trace, label)
	if r.fired || r.fault.mishap == "" || !strings.HasPrefix(label, r.fault.at) {
		return ""
	}
	if r.fault.skip--; r.fault.skip >= 0 {
		return ""
	}
	p.harness.note("%d: %s: %s", r.number, r.fault.mishap, label)
	r.fired, r.struck = true, r.fault.meanwhile == nil && r.fault.mishap != interrupt
	p.harness.doubtStarts(r)
	switch r.fault.mishap {
	case nearlyFull:
		p.harness.note("%d: %d blocks are free", r.number, r.fault.freeBlocks)
		return ""
	case interrupt:
		p.stop()
	case dieBefore, powerCutBefore:
		p.succumb(r.fault.mishap)
		return dieBefore
	}
	return r.fault.mishap
}

// succumb ends the process, and in a power cut all the others too. The caller holds harness.operating.
func (p *process) succumb(m mishap) {
	if m == powerCutBefore || m == powerCutAfter {
		p.harness.losePower()
	}
	p.die()
}

// die frees the locks, as the kernel would. From here on nothing that the
// process does has any effect. The caller holds harness.operating.
func (p *process) die() {
	p.dead, p.run.dead, p.run.struck = true, true, true
	p.harness.doubtStarts(p.run)
	for _, unlock := range p.unlocks {
		unlock()
	}
	p.stop()
}
