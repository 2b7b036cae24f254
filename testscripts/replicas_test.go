//go:build unix

package testscripts

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"bailinghub/core/sandbox"
	"bailinghub/stores/postgres/pgtest"
)

// fleet is four replicas of `serve` with one store, one login and no disk in common.
type fleet struct {
	*testing.T
	hub     *sandbox.Hub
	control sandbox.Control
	url     string
	// onRefresh, if set, runs once, after the Hub has rotated the tokens and before it answers.
	onRefresh atomic.Pointer[func()]
	steps     atomic.Int64

	mu       sync.Mutex
	replicas [4]*replica
	counts   map[string]int
}

type replica struct {
	*served
	cmd *exec.Cmd
}

func (f *fleet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := httptest.NewRecorder()
	f.hub.ServeHTTP(answer, r)
	if strings.HasSuffix(r.URL.Path, "/token") {
		if strike := f.onRefresh.Swap(nil); strike != nil {
			(*strike)()
		}
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = io.Copy(w, answer.Body)
}

func (f *fleet) check(err error) {
	if err != nil {
		f.Error(err)
	}
}

func (f *fleet) count(what string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts[what]++
}

// replace starts a replica on a new disk, and kills the one that had its place.
func (f *fleet) replace(i int) {
	cmd := exec.Command(binary(), "serve")
	cmd.Env = []string{
		"HOME=" + f.TempDir(), "BAILINGHUB_STORE=" + f.url, "BAILINGHUB_STORE_KEY=" + pgtest.Key, "BAILINGHUB_HUB_URL=" + f.control.URL,
		"DBUS_SESSION_BUS_ADDRESS=unix:path=" + filepath.Join(f.TempDir(), "no-bus"),
	}
	server, err := startServed(cmd)
	f.check(err)
	f.mu.Lock()
	old := f.replicas[i]
	f.replicas[i] = &replica{server, cmd}
	f.mu.Unlock()
	old.kill()
}

func (r *replica) kill() {
	if r != nil {
		_ = r.cmd.Process.Kill()
		_ = r.cmd.Wait()
	}
}

// persist repeats a command on any replica, as a host would, until it succeeds.
func (f *fleet) persist(args ...string) gjson.Result {
	for deadline := time.Now().Add(hangLimit); !f.Failed(); time.Sleep(20 * time.Millisecond) {
		// A replica in this list has not been killed yet, so its end closes the channel.
		f.mu.Lock()
		_, answer := f.replicas[rand.N(len(f.replicas))].send("run", map[string]any{"args": args})
		f.mu.Unlock()
		result := (<-answer).Get("result")
		failure := result.Get("document.error")
		switch {
		case !result.Exists():
			f.count("answers: none, from a killed replica")
		case result.Get("exit").Int() == 0:
			return result.Get("document")
		case !failure.Get("retryable").Bool() || time.Now().After(deadline):
			f.Errorf("%q: %s", args, result.Raw)
		default:
			f.count(fmt.Sprint("answers: exit ", result.Get("exit"), " ", failure.Get("code")))
		}
	}
	return gjson.Result{}
}

// race sends one step twice at once.
func (f *fleet) race(args ...string) {
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() { f.persist(args...) })
	}
	both.Wait()
	f.steps.Add(1)
}

// converse returns the notes that it had written, and the text of each conversation.
func (f *fleet) converse(worker int, key string, until func() bool) (notes, transcripts []string) {
	for n := 0; !until(); n++ {
		conversation, text := fmt.Sprint("chat-", worker, "-", n), ""
		f.persist("scope", "set", key, "--lock", "--conversation", conversation)
		for turn := range 5 {
			id := fmt.Sprint(conversation, "-", turn)
			in := []string{"--conversation", conversation, "--turn", fmt.Sprint(turn)}
			f.race(append(in, "turn", "start", "--message", "QUESTION-"+id)...)
			f.race(append(in, "invoke", "order_note_add", "order_id=A-1001", "note=invoke-"+id, "--call-id", "note")...)
			f.race("call", "order_note_add", "order_id=A-1001", "note=call-"+id, "--connection", "shop", "--id", id)
			f.race(append(in, "turn", "complete", "--message", "ANSWER-"+id)...)
			notes, text = append(notes, "invoke-"+id, "call-"+id), text+"QUESTION-"+id+"ANSWER-"+id
		}
		transcripts = append(transcripts, text)
	}
	return notes, transcripts
}

func (f *fleet) cut() { f.check(pgtest.Cut(f.url)) }

func (f *fleet) crash() {
	f.check(exec.Command("sh", "-c", os.Getenv("BAILINGHUB_TEST_POSTGRES_CRASH")+" >/dev/null 2>&1").Run())
}

// freeze stops a replica while something else happens.
func (f *fleet) freeze(meanwhile func()) {
	f.mu.Lock()
	process := f.replicas[rand.N(len(f.replicas))].cmd.Process
	f.mu.Unlock()
	f.check(process.Signal(syscall.SIGSTOP))
	meanwhile()
	time.Sleep(rand.N(300 * time.Millisecond))
	f.check(process.Signal(syscall.SIGCONT))
}

// expire waits for the refresh, so that no kill takes its answer: that would lose the login.
func (f *fleet) expire(strike func()) {
	f.onRefresh.Store(&strike)
	_, err := f.control.Set(f.Context(), sandbox.Settings{ExpireTokens: true})
	f.check(err)
	f.persist("connection", "status", "shop")
}

func (f *fleet) faults() map[string]func() {
	frozenAndCut, kill := func() { f.freeze(f.cut) }, func() { f.replace(rand.N(len(f.replicas))) }
	return map[string]func(){
		"kill": kill, "kill again": kill, "freeze": func() { f.freeze(func() {}) }, "cut": f.cut, "freeze and cut": frozenAndCut, "crash": f.crash,
		"expiry":                      func() { f.expire(func() {}) },
		"cut in a refresh":            func() { f.expire(f.cut) },
		"freeze and cut in a refresh": func() { f.expire(frozenAndCut) },
		"crash in a refresh":          func() { f.expire(f.crash) },
	}
}

// It crashes the database, so it is not parallel.
func TestReplicasOnPostgres(t *testing.T) {
	pgtest.Require(t)
	hub, err := sandbox.New(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	f := &fleet{T: t, hub: hub, url: pgtest.NewURL(), counts: map[string]int{}}
	server := httptest.NewServer(f)
	defer server.Close()
	defer hub.Close()
	f.control.URL = server.URL
	for i := range f.replicas {
		f.replace(i)
		defer func() { f.replicas[i].kill() }()
	}
	begun := f.persist("connection", "begin", "shop", "--app", "shop", "--workspace", "orders")
	callback, err := f.control.Consent(t.Context(), begun.Get("url").Str, sandbox.ConsentOptions{Account: "alice", NoFollow: true})
	f.check(err)
	key := f.persist("connection", "finish", begun.Get("login_id").Str, "--callback", callback).Get("key").Str

	var over atomic.Bool
	var workers sync.WaitGroup
	var notes, transcripts [4][]string
	for i := range notes {
		workers.Go(func() { notes[i], transcripts[i] = f.converse(i, key, over.Load) })
	}
	for f.steps.Load() < int64(sized(100, 10_000)) && !t.Failed() {
		for name, strike := range f.faults() {
			for next := f.steps.Load() + int64(sized(10, 25)); f.steps.Load() < next && !t.Failed(); {
				time.Sleep(5 * time.Millisecond)
			}
			strike()
			f.count("faults: " + name)
		}
	}
	over.Store(true)
	if workers.Wait(); t.Failed() {
		return
	}
	f.persist("sync", "--all")
	f.audit(slices.Concat(notes[:]...), slices.Concat(transcripts[:]...))
	for _, name := range slices.Sorted(maps.Keys(f.counts)) {
		t.Logf("%6d %s", f.counts[name], name)
	}
}

func (f *fleet) audit(notes, transcripts []string) {
	state := f.hub.State()
	var written, archived []string
	for _, effect := range state.Effects {
		written = append(written, fmt.Sprint(effect.Arguments["note"]))
	}
	for _, archive := range state.Archives {
		text := ""
		for _, event := range archive.Events {
			text += event.Content
		}
		if strings.HasPrefix(text, "QUESTION-") {
			archived = append(archived, text)
		}
	}
	for what, pair := range map[string][2][]string{"effects": {written, notes}, "archives": {archived, transcripts}} {
		if !slices.Equal(slices.Sorted(slices.Values(pair[0])), slices.Sorted(slices.Values(pair[1]))) {
			f.Errorf("the Hub's %d %s are not the host's %d", len(pair[0]), what, len(pair[1]))
		}
	}
	if len(state.Sessions) != 1 || state.Sessions[0].State != "active" {
		f.Errorf("the login was not kept: %+v", state.Sessions)
	}
	f.persist("doctor")
	dump, err := exec.Command("pg_dump", pgtest.Server()+"?options=-cbytea_output%3Descape").Output()
	shown := regexp.MustCompile(`bh[ar]_[\w-]{16}|QUESTION-|ANSWER-|chat-\d|order_note_add`).Find(dump)
	if f.check(err); shown != nil || !bytes.Contains(dump, []byte("credentials/conn_")) {
		f.Errorf("a dump of %d bytes shows %q", len(dump), shown)
	}
	f.Logf("%d steps, %d effects, %d archives, %d refreshes", f.steps.Load(), len(written), len(archived), state.Sessions[0].Refreshes)
}
