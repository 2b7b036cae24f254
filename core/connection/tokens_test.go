package connection

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"bailinghub/core/fault"
	"bailinghub/core/sandbox"
)

var expire = sandbox.Settings{ExpireTokens: true}

func TestProofIsOneRequestAndOneSecretRead(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c, m := r.login("shop", "alice"), r.process()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if proof, err := m.Prove(t.Context(), c.Binding); err != nil || proof.Subject.Name != "alice" {
				t.Errorf("%+v, %v", proof, err)
			}
		})
	}
	group.Wait()
	r.equal("requests", r.count("send"), 8)
	r.equal("keyring use", r.count("keyring"), 1)
	r.equal("writes", r.count("write"), 0)
	r.equal("tokens outside the keyring", tokensIn(r.home, "."), 0)
}

func TestGoroutinesAndProcessesShareOneRefresh(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c := r.login("shop", "alice")
	managers := []*Manager{r.process(), r.process(), r.process(), r.process()}
	for wave := 1; wave <= 5; wave++ {
		r.set(expire)
		var group sync.WaitGroup
		for i := range 32 {
			group.Go(func() {
				if _, err := managers[i%4].Prove(t.Context(), c.Binding); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		r.equal("refreshes", r.hub.State().Sessions[0].Refreshes, wave)
	}
}

func TestLongLivedProcessFollowsOthers(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c, server := r.login("shop", "alice"), r.process()
	prove := func(code *fault.Code) {
		t.Helper()
		_, err := server.Prove(t.Context(), c.Binding)
		r.want(err, code)
	}
	prove(nil)
	r.set(expire)
	r.prove(c, nil)
	prove(nil)
	r.equal("refreshes", r.count("send /token"), 1)

	_, err := r.process().Logout(t.Context(), "shop", RetireOptions{}, nothingOpen)
	r.want(err, nil)
	r.log = nil
	prove(fault.BindingChanged)
	r.equal("requests after the logout", r.count("send"), 0)
}

func TestAnAdoptedTokenThatExpiredTooIsRefreshed(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c, server := r.login("shop", "alice"), r.process()
	_, err := server.Prove(t.Context(), c.Binding)
	r.want(err, nil)
	r.set(expire)
	r.prove(c, nil)
	r.set(expire)
	_, err = server.Prove(t.Context(), c.Binding)
	r.want(err, nil)
	r.equal("refreshes", r.count("send /token"), 2)
}

func TestLosingEveryRaceForATokenRejectsNobody(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c := r.login("shop", "alice")
	overtaking := false
	r.before = func(operation string) error {
		if operation == "send /session" && !overtaking {
			overtaking = true
			r.set(expire)
			r.prove(c, nil)
			overtaking = false
		}
		return nil
	}
	r.prove(c, fault.HubUnavailable)
}

func TestBindingIsCheckedBeforeARefreshAndAfterAProof(t *testing.T) {
	for _, expired := range []bool{true, false} {
		r := newHarness(t, sandbox.Options{})
		c := r.login("shop", "alice")
		r.set(sandbox.Settings{ExpireTokens: expired})
		r.before = func(operation string) error {
			if operation == "answer /session" {
				_, err := r.process().Remove(t.Context(), "shop", RetireOptions{Forget: true}, nil)
				r.want(err, nil)
			}
			return nil
		}
		r.prove(c, fault.BindingChanged)
		r.equal("requests", r.count("send"), 1)
	}
}

func TestAnotherBindingSendsNothing(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c, other := r.login("shop", "alice"), r.login("other", "bob")
	for _, change := range []func(*Binding){
		func(b *Binding) { b.Key = other.Key },
		func(b *Binding) { b.HubURL += "/elsewhere" },
		func(b *Binding) { b.App = "warehouse" },
		func(b *Binding) { b.Workspace = "stock" },
		func(b *Binding) { b.SessionID = other.SessionID },
	} {
		changed := c
		change(&changed.Binding)
		r.prove(changed, fault.BindingChanged)
	}
	bobs, err := r.keyring.Read(t.Context(), "credentials/"+other.Key, 1<<20)
	r.want(err, nil)
	r.want(r.keyring.Write(t.Context(), "credentials/"+c.Key, bobs), nil)
	r.prove(c, fault.BindingChanged)
	r.equal("requests", r.count("send"), 0)
}

func TestOnlyACompleteAnswerBlocksForGood(t *testing.T) {
	const otherID = "00000000-0000-4000-8000-000000000000"
	r := newHarness(t, sandbox.Options{})
	c := r.login("shop", "alice")
	for _, test := range []struct {
		pattern, replacement string
		want                 *fault.Code
	}{
		{c.SessionID, otherID, fault.BindingChanged},
		{`"shop"`, `"warehouse"`, fault.BindingChanged},
		{`"orders"`, ``, fault.BindingChanged},
		{`(?s)^.*$`, ``, fault.HubBadResponse},
		{`(?s)^.*$`, `{}`, fault.HubBadResponse},
		{`(?s)^.*$`, `{"session_id":"` + otherID + `","client_app_id":"shop"}`, fault.HubBadResponse},
		{`"allowed_routes"`, `"routes"`, fault.HubBadResponse},
	} {
		r.rewrite = func(_, body string) string {
			return regexp.MustCompile(test.pattern).ReplaceAllString(body, test.replacement)
		}
		r.prove(c, test.want)
	}
}

func TestWrongLocalClock(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, skew := range []time.Duration{year, -year} {
		// Wrong from the start, it costs nothing.
		r := newHarness(t, sandbox.Options{Now: func() time.Time { return time.Now().Add(skew) }})
		c := r.login("shop", "alice")
		r.prove(c, nil)
		r.equal("requests", r.count("send"), 1)
		r.equal("days left", time.Until(c.ExpiresAt).Round(24*time.Hour), 30*24*time.Hour)

		// After a jump, it costs one refresh.
		r.set(expire)
		for range 3 {
			m := r.process()
			m.now = func() time.Time { return time.Now().Add(skew) }
			status, err := m.Status(t.Context(), c)
			r.want(err, nil)
			r.equal("days left", status.ExpiresAt.Sub(m.now()).Round(24*time.Hour), 30*24*time.Hour)
		}
		r.equal("refreshes", r.count("send /token"), 1)
	}
}

func TestTokenIsRenewedBeforeItIsRejected(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c, m := r.login("shop", "alice"), r.process()
	m.now = func() time.Time { return time.Now().Add(14*time.Minute + 31*time.Second) }
	_, err := m.Prove(t.Context(), c.Binding)
	r.want(err, nil)
	r.equal("refreshes", r.count("send /token"), 1)
	r.equal("proofs", r.count("send /session"), 1)
}

func TestNoLifetimeCostsAGrant(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c := r.login("shop", "alice")
	r.rewrite = func(_, body string) string {
		return regexp.MustCompile(`expires_in":\d+`).ReplaceAllString(body, `expires_in":0`)
	}
	r.set(expire)
	r.prove(c, nil)
	r.rewrite = nil
	r.prove(c, nil)
}

func TestNoRefreshUnlessTheStoreCanBeWritten(t *testing.T) {
	for _, broken := range []string{"keyring write", "write"} {
		r := newHarness(t, sandbox.Options{})
		c := r.login("shop", "alice")
		r.set(expire)
		r.before = failing(broken)
		r.prove(c, fault.StorageError)
		r.equal("refreshes", r.count("send /token"), 0)
		r.before = nil
		r.prove(c, nil)
	}
}

func TestCancellationWaitsForTheSave(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c := r.login("shop", "alice")
	r.set(expire)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.before = func(operation string) error {
		if operation == "send /token" {
			cancel()
		}
		return nil
	}
	_, err := r.process().Prove(ctx, c.Binding)
	r.want(err, fault.Interrupted)
	r.prove(c, nil)
	r.equal("refreshes", r.count("send /token"), 1)
}

func TestUnansweredRefreshIsNotRepeatedAtOnce(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c, m, now := r.login("shop", "alice"), r.process(), time.Now()
	m.now = func() time.Time { return now }
	r.set(expire)
	r.before = failing("send /token")
	for range 3 {
		_, err := m.Prove(t.Context(), c.Binding)
		r.want(err, fault.HubUnreachable)
	}
	r.equal("refreshes", r.count("send /token"), 1)

	r.before, now = nil, now.Add(retryPause)
	_, err := m.Prove(t.Context(), c.Binding)
	r.want(err, nil)
}

func TestTokenKnownToBeSpentIsNeverSentAgain(t *testing.T) {
	for want, spoil := range map[*fault.Code]func(*harness){
		fault.StorageError: func(r *harness) { r.before = failing("keyring write") },
		fault.BindingChanged: func(r *harness) {
			r.rewrite = func(_, body string) string { return strings.Replace(body, `"shop"`, `"warehouse"`, 1) }
		},
	} {
		r := newHarness(t, sandbox.Options{})
		c := r.login("shop", "alice")
		r.set(expire)
		r.before = func(operation string) error {
			if operation == "answer /token" {
				spoil(r)
			}
			return nil
		}
		r.prove(c, want)
		r.before, r.rewrite = nil, nil
		r.prove(c, fault.LoginLost)
		r.equal("refreshes", r.count("send /token"), 1)

		_, err := r.process().Logout(t.Context(), "shop", RetireOptions{}, nothingOpen)
		r.want(err, nil)
		r.equal("active Sessions", r.activeSessions(), 0)
	}
}

func TestDisplayNames(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	c := r.login("shop", "alice")
	provided := func(display string) string {
		return `"subject_display_status":"provided","subject_display":` + display + `,`
	}
	longest, unavailable := strings.Repeat("😀", 60), Subject{Status: "unavailable"}
	for fields, want := range map[string]Subject{
		provided(`{"name":" 海港 Shop\ufeff"}`):                        {Name: "海港 Shop", Status: "provided"},
		provided(`{"name":"  ` + longest + `"}`):                     {Name: longest, Status: "provided"},
		`"subject_display_status":"missing","subject_display":null,`: {Status: "missing"},
		``:                                    {Status: "unsupported"},
		`"subject_display_status":"missing",`: unavailable,
		`"subject_display":{"name":"A"},`:     unavailable,
		`"subject_display_status":7,"subject_display":{"name":"A"},`: unavailable,
		provided(`{"name":"a` + longest + `"}`):                      unavailable,
		provided(`{"name":" "}`):                                     unavailable,
		provided(`{"name":"A\n"}`):                                   unavailable,
		provided(`{"name":"A\u2028B"}`):                              unavailable,
		provided(`{"name":"\u001b[2J"}`):                             unavailable,
		provided(`{"name":"A\ud83d"}`):                               unavailable,
		provided(`{"name":"A","phone":"1"}`):                         unavailable,
		provided(`"A"`):                                              unavailable,
		provided(`null`):                                             unavailable,
	} {
		r.rewrite = func(_, body string) string {
			return "{" + fields + strings.ReplaceAll(body[1:], "subject_display", "ignored")
		}
		proof, err := r.process().Prove(t.Context(), c.Binding)
		r.want(err, nil)
		r.equal(fields, proof.Subject, want)
	}
}

func TestNameCacheMasksNothing(t *testing.T) {
	r := newHarness(t, sandbox.Options{})
	r.before = failing("write logins/")
	c := r.login("shop", "alice")
	status, err := r.process().Status(t.Context(), c)
	r.want(err, nil)
	r.equal("fresh name", status.Subject.Name, "alice")
	r.equal("cached", r.process().CachedSubject(t.Context(), c.Binding).Status, "unavailable")

	r.before = nil
	r.want(r.home.Write(t.Context(), subjectKey(c.Key), []byte("{")), nil)
	_, err = r.process().Status(t.Context(), c)
	r.want(err, nil)
	r.equal("repaired", r.process().CachedSubject(t.Context(), c.Binding).Name, "alice")

	_, err = r.control().Revoke(t.Context(), "alice")
	r.want(err, nil)
	_, err = r.process().Status(t.Context(), c)
	r.want(err, fault.LoginRequired)
	for _, private := range []string{c.Name, c.Key, c.SessionID, c.HubURL} {
		shown := fault.ForModel(err)
		r.equal("a model sees "+private, strings.Contains(shown.Message+shown.NextAction.String(), private), false)
	}
}
