package testscripts

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"bailinghub/commands"
	"bailinghub/core/digests"
	"bailinghub/core/sandbox"
	"bailinghub/stores"
)

// deskOfMany is a home with many conversations. It runs commands in this
// process, which keeps building them quick.
type deskOfMany struct {
	*testHub
	variables map[string]string
	// store, if set, replaces the home.
	store stores.Backend
}

func newDeskOfMany(t *testing.T) *deskOfMany {
	needCredentialFiles(t)
	s := newTestHub(t)
	return &deskOfMany{testHub: s, variables: map[string]string{
		"BAILINGHUB_HOME": filepath.Join(t.TempDir(), "home"), "BAILINGHUB_HUB_URL": s.control.URL,
		"BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE": "true", "BAILINGHUB_TURN": "1",
	}}
}

// try runs a line whose words hold no spaces. A login is for the account named like its connection.
func (d *deskOfMany) try(format string, args ...any) (int, gjson.Result) {
	words := strings.Fields(fmt.Sprintf(format, args...))
	var stdout bytes.Buffer
	code := commands.Run(d.Context(), &commands.Env{
		Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &bytes.Buffer{}, Getenv: func(name string) string { return d.variables[name] },
		Store: d.store,
		Browse: func(ctx context.Context, url string) error {
			_, err := d.control.Consent(ctx, url, sandbox.ConsentOptions{Account: words[2]})
			return err
		},
	}, words)
	return code, gjson.ParseBytes(stdout.Bytes())
}

func (d *deskOfMany) exits(want int, format string, args ...any) gjson.Result {
	d.Helper()
	code, document := d.try(format, args...)
	if code != want {
		d.Fatalf("%s: exit %d, want %d: %s", fmt.Sprintf(format, args...), code, want, document.Raw)
	}
	return document
}

func (d *deskOfMany) login(account string) string {
	return d.exits(0, "connection add %s --app shop --workspace orders", account).Get("key").Str
}

func TestOneSyncDeliversAnOutagesBacklog(t *testing.T) {
	d := newDeskOfMany(t)
	total := sized(40, 300)
	const corrupt, revoked, approved = 7, 11, 13
	alice, bob := d.login("alice"), d.login("bob")
	for n := range total {
		members := alice
		if n == revoked {
			members += " " + bob
		}
		d.exits(0, "scope set %s --lock --conversation c%d", members, n)
		d.exits(0, "turn start --message question-%d --conversation c%[1]d", n)
	}
	// A sync that resumed anything would run this refund.
	d.exits(8, "invoke order_refund order_id=A-1001 amount=1 --call-id refund --conversation c%d", approved)
	d.exits(0, "sandbox approve --all")
	d.exits(0, "sandbox fault down")
	for n := range total {
		d.exits(8, "turn complete --message answer-%d --conversation c%[1]d", n)
	}
	head := filepath.Join(d.variables["BAILINGHUB_HOME"], "conversations", digests.Of(fmt.Sprint("c", corrupt)), "head")
	if err := os.Truncate(head, 100); err != nil {
		t.Fatal(err)
	}
	d.exits(0, "sandbox fault clear")
	d.exits(0, "sandbox revoke --account bob")
	d.exits(0, `sandbox set {"expire_tokens":true,"clear_requests":true}`)

	sweep := exec.CommandContext(t.Context(), binary(), "sync", "--all")
	for name, value := range d.variables {
		sweep.Env = append(sweep.Env, name+"="+value)
	}
	started := time.Now()
	stdout, _ := sweep.Output()
	t.Logf("sync --all took %s for %d conversations", time.Since(started).Round(time.Millisecond), total)
	report := gjson.ParseBytes(stdout)
	if code, delivered := sweep.ProcessState.ExitCode(), report.Get("conversations.#(delivered==true)#|#").Int(); code != 9 || int(delivered) != total-2 || report.Get("failed").Int() != 2 {
		t.Fatalf("exit %d with %d delivered: %s", code, delivered, report.Get("error"))
	}
	for n, remedy := range map[int]string{corrupt: "bailinghub doctor", revoked: "bailinghub conversation abandon --conversation=c11"} {
		if advice := report.Get(fmt.Sprintf(`conversations.#(conversation=="c%d").error.next_action`, n)).Str; !strings.Contains(advice, remedy) {
			t.Errorf("conversation %d has the advice %q", n, advice)
		}
	}

	// A second sweep adds nothing to what the first one sent.
	d.exits(9, "sync --all")
	state := d.hub.State()
	var want, archived, completed []string
	for n := range total {
		if n != corrupt && n != revoked {
			want = append(want, fmt.Sprintf("question-%d answer-%[1]d", n))
		}
	}
	for _, archive := range state.Archives {
		if len(archive.Events) != 5 {
			t.Fatalf("an archive holds %v", archive.Events)
		}
		archived = append(archived, archive.Events[1].Content+" "+archive.Events[3].Content)
	}
	for _, run := range state.Runs {
		if run.Status != "running" {
			completed = append(completed, run.UserInput+" "+run.Content)
		}
	}
	slices.Sort(want)
	if !slices.Equal(slices.Sorted(slices.Values(archived)), want) || !slices.Equal(slices.Sorted(slices.Values(completed)), want) {
		t.Errorf("archived %v, completed %v", archived, completed)
	}
	requests := map[string]int{}
	for _, request := range state.Requests {
		requests[request.Endpoint]++
	}
	if requests["complete"] != total-2 || requests["archive-create"] != total-2 || requests["archive-append"] != total-2 {
		t.Errorf("not delivered exactly once: %v", requests)
	}
	if requests["invoke"]+requests["resume"]+requests["turn"]+len(state.Effects) > 0 {
		t.Errorf("the sweep acted: %v, %v", requests, state.Effects)
	}
}

// watchedStore calls before ahead of each operation, and says whether a lock is held.
type watchedStore struct {
	stores.Backend
	before func(locked bool)
	locked bool
}

func (s *watchedStore) Read(ctx context.Context, key string, limit int) ([]byte, error) {
	s.before(s.locked)
	return s.Backend.Read(ctx, key, limit)
}

func (s *watchedStore) RemoveAll(ctx context.Context, dir string) error {
	s.before(s.locked)
	return s.Backend.RemoveAll(ctx, dir)
}

func (s *watchedStore) Lock(ctx context.Context, name string, wait time.Duration) (context.Context, func(), error) {
	s.before(s.locked)
	held, unlock, err := s.Backend.Lock(ctx, name, wait)
	s.locked = err == nil
	return held, func() {
		s.locked = false
		unlock()
	}, err
}

// A turn starts at each point of a prune in turn. It is either refused, or kept with all earlier text.
func TestPruneBesideAStartingTurn(t *testing.T) {
	d := newDeskOfMany(t)
	outcomes := map[int]int{}
	for point := 1; ; point++ {
		d.variables["BAILINGHUB_HOME"], d.variables["BAILINGHUB_CONVERSATION"] = filepath.Join(t.TempDir(), "home"), fmt.Sprint("c", point)
		d.exits(0, "scope set %s --lock", d.login("alice"))
		d.exits(0, "turn start --message old")
		d.exits(0, "turn complete")

		var starting sync.WaitGroup
		var code, passed int
		pruner := *d
		pruner.store = &watchedStore{Backend: stores.NewFiles(d.variables["BAILINGHUB_HOME"]), before: func(locked bool) {
			passed++
			if passed == point {
				starting.Go(func() { code, _ = d.try("turn start --turn 2 --message new") })
				if !locked {
					starting.Wait()
				}
			}
		}}
		pruned := pruner.exits(0, "conversation prune --older-than 0s").Get("conversations.0.pruned").Bool()
		starting.Wait()
		if passed < point {
			break
		}
		outcomes[code]++
		if pruned && code != 10 || !pruned && code != 0 {
			t.Fatalf("at point %d the turn exited %d, and pruned is %t", point, code, pruned)
		}
		if !pruned && d.exits(0, "turn complete --turn 2").Get("archive.events").Int() != 8 {
			t.Fatalf("at point %d an event was lost", point)
		}
		// The doctor reads every event that is still counted.
		d.exits(0, "doctor")
	}
	if outcomes[0] == 0 || outcomes[10] == 0 {
		t.Errorf("one side always won: %v", outcomes)
	}
}
