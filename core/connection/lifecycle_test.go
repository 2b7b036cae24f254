package connection

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"bailinghub/core/fault"
	"bailinghub/core/sandbox"
	"bailinghub/stores/credentials"
)

func (r *harness) states() string {
	var states []string
	for _, c := range r.registry().Connections {
		states = append(states, strings.Join(c.Names(), "+")+":"+c.State())
	}
	return strings.Join(states, " ")
}

func somethingOpen(context.Context, string) ([]fault.Advice, error) {
	return []fault.Advice{fault.Advise("An approval is open.")}, nil
}

func TestRemovalDeliversWhileRetiringAndThenRevokes(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c, m := r.login("shop", "alice"), r.process()
	r.set(expire)
	drained := false
	done, err := m.Remove(t.Context(), "shop", RetireOptions{}, func(ctx context.Context, key string) ([]fault.Advice, error) {
		r.equal("key", key, c.Key)
		r.equal("states", r.states(), "shop:retiring")
		_, err := m.Prove(ctx, c.Binding)
		drained = true
		return nil, err
	})
	r.want(err, nil)
	r.equal("drained and revoked", drained && done.Revoked, true)
	r.equal("active Sessions", r.activeSessions(), 0)
}

func TestOpenWorkRefusesUnlessForced(t *testing.T) {
	unreadable := func(context.Context, string) ([]fault.Advice, error) { return nil, errInjected }
	for want, drain := range map[*fault.Code]Drain{fault.ConnectionBusy: somethingOpen, fault.StorageError: unreadable} {
		r := newHarness(t, sandbox.Options{})
		c := r.login("shop", "alice")
		_, err := r.process().Logout(t.Context(), "shop", RetireOptions{}, drain)
		r.want(err, want)
		r.equal("states", r.states(), "shop:logged_in")
		r.prove(c, nil)

		done, err := r.process().Logout(t.Context(), "shop", RetireOptions{Force: true}, drain)
		r.want(err, nil)
		r.equal("stranded items", len(done.Open), 1)
		r.equal("states", r.states(), "shop:logged_out")
	}
}

func TestReplacementKeepsALoginWithOpenWork(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	old := r.login("shop", "alice")
	result, err := r.process().Login(t.Context(), r.request("shop", "alice"), somethingOpen)
	r.want(err, nil)
	r.want(result.Leftover[0].Cause, fault.ConnectionBusy)
	r.equal("states", r.states(), "shop-old:cleanup_required shop:logged_in")
	r.prove(old, nil)

	r.login("shop", "alice")
	r.equal("states", r.states(), "shop:logged_in")
	r.equal("active Sessions", r.activeSessions(), 1)
}

func TestDeadLoginGivesUpItsNameButNotItsWork(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	r.login("shop", "alice")
	_, err := r.control().Revoke(t.Context(), "alice")
	r.want(err, nil)
	_, err = r.process().Login(t.Context(), r.request("shop", "bob"), somethingOpen)
	r.want(err, nil)
	r.equal("states", r.states(), "shop-old:cleanup_required shop:logged_in")
}

func TestFreeNameFitsTheLimit(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	longest := strings.Repeat("😀", 64)
	r.login(longest, "alice")
	r.login(longest, "bob")
	r.equal("name", r.login(longest, "carol").Name, strings.Repeat("😀", 63)+"-3")
}

func TestSecretSizeDoesNotDependOnWhatAPersonChooses(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c := r.login(strings.Repeat("名", 128), strings.Repeat("名", 120))
	stored, err := r.keyring.Read(t.Context(), "credentials/"+c.Key, credentials.MaxBytes)
	r.want(err, nil)
	r.equal("small", len(stored) < 300, true)
}

func TestStoreIsCheckedBeforeConsent(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	r.before = failing("keyring write")
	_, err := r.process().Add(t.Context(), r.request("shop", "alice"), nothingOpen)
	r.want(err, fault.StorageError)
	r.equal("requests", r.count("send"), 0)
}

func TestOversizedTokensAreRevoked(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	r.rewrite = func(_, body string) string {
		return strings.Replace(body, "bha_", strings.Repeat("a", credentials.MaxBytes), 1)
	}
	_, err := r.process().Add(t.Context(), r.request("shop", "alice"), nothingOpen)
	r.want(err, fault.StorageError)
	r.equal("active Sessions", r.activeSessions(), 0)
}

func TestOnlyAWebAddressReachesTheBrowser(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	request := r.request("shop", "alice")
	request.Ask = func(_ context.Context, url string, _ func(string) error) error { return fmt.Errorf("opened %s", url) }
	for _, url := range []string{
		"file:///tmp/page", "javascript:alert(1)", "--incognito", "http://shop.example.test/", "https://me@shop.example.test/",
		"https://shop.example.test/a b", `https://shop.example.test/\u001b[2J`, "https://shop.example.test/" + strings.Repeat("a", 4096),
	} {
		r.rewrite = func(string, string) string { return `{"expires_in":600,"authorization_url":"` + url + `"}` }
		_, err := r.process().Add(t.Context(), request, nothingOpen)
		r.want(err, fault.HubBadResponse)
	}
}

// atEveryStep runs act once per operation that it performs. That operation
// fails, and with kill so does every later one. Then check gets a sound harness,
// and the operations that had gone through.
func atEveryStep(t *testing.T, prepare func(*harness), act func(*harness) error, check func(r *harness, err error, killed bool, passed []string)) {
	for _, kill := range []bool{false, true} {
		for step, hit := 0, true; hit; step++ {
			t.Run(fmt.Sprintf("kill=%t/%d", kill, step), func(t *testing.T) {
				r := newHarness(t, sandbox.Options{})
				hit = false
				prepare(r)
				r.log = nil
				r.before = func(string) error {
					if n := len(r.log) - 1; n == step || kill && n > step {
						return errInjected
					}
					return nil
				}
				err := act(r)
				hit, r.before = len(r.log) > step, nil
				t.Log(r.log[:min(step+1, len(r.log))])
				check(r, err, kill, slices.Clone(r.log[:min(step, len(r.log))]))
			})
		}
	}
}

// lostInFlight reports whether the Hub had issued tokens that never reached
// the store. The protocol has no way back from that.
func lostInFlight(passed []string, killed bool) bool {
	sent := slices.Index(passed, "send /token")
	saved := sent >= 0 && slices.ContainsFunc(passed[sent:], func(op string) bool { return strings.HasPrefix(op, "keyring write") })
	return sent >= 0 && (sent == len(passed)-1 || killed && !saved)
}

func TestRefreshFailingAtEveryStep(t *testing.T) {
	var c Connection
	atEveryStep(t, func(r *harness) {
		c = r.login("shop", "alice")
		r.set(expire)
	}, func(r *harness) error {
		_, err := r.process().Prove(r.Context(), c.Binding)
		return err
	}, func(r *harness, err error, killed bool, passed []string) {
		r.equal("blocked by a passing failure", fault.ClassOf(err) == fault.Blocked, false)
		if lostInFlight(passed, killed) {
			r.prove(c, fault.LoginLost)
			return
		}
		r.prove(c, nil)
		r.equal("refreshes", r.hub.State().Sessions[0].Refreshes, 1)
	})
}

func TestRemovalFailingAtEveryStep(t *testing.T) {
	remove := func(r *harness) error {
		_, err := r.process().Remove(r.Context(), "shop", RetireOptions{}, nothingOpen)
		return err
	}
	atEveryStep(t, func(r *harness) { r.login("shop", "alice") }, remove, func(r *harness, err error, _ bool, _ []string) {
		if err != nil && r.states() != "" {
			r.want(remove(r), nil)
		}
		r.equal("states", r.states(), "")
		r.equal("active Sessions", r.activeSessions(), 0)
		r.equal("tokens", tokensIn(r.keyring, "."), 0)
	})
}

func TestReplacementFailingAtEveryStep(t *testing.T) {
	atEveryStep(t, func(r *harness) { r.login("shop", "alice") }, func(r *harness) error {
		_, err := r.process().Login(r.Context(), r.request("shop", "alice"), nothingOpen)
		return err
	}, func(r *harness, err error, killed bool, passed []string) {
		unreachable := 0
		if lostInFlight(passed, killed) {
			unreachable = 1
		}
		if err != nil && !killed {
			r.equal("active Sessions after a failed login", r.activeSessions(), 1+unreachable)
		}
		if _, err := r.process().Resolve(t.Context(), "shop"); err != nil {
			r.Fatal(err)
		}
		r.prove(r.login("shop", "alice"), nil)
		r.equal("states", r.states(), "shop:logged_in")
		r.equal("staged", len(r.registry().Staged), 0)
		r.equal("active Sessions", r.activeSessions(), 1+unreachable)
		r.equal("stored secrets", tokensIn(r.keyring, "."), 1)
	})
}
