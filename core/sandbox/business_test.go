package sandbox_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bailinghub/core/sandbox"
)

// forwardingTo has the demo's tools sent to handler.
func forwardingTo(t *testing.T, handler http.HandlerFunc) *agent {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newHarness(t, sandbox.Options{Tools: []byte(strings.ReplaceAll(`{"apps":[{"id":"shop","workspaces":[{"route":"orders",
		"forward":{"url":"SERVER/api/{tool}","secret":"s3"},
		"tools":[{"name":"order_get","forward":{"url":"SERVER/orders/{order_id}","method":"GET","secret":"s3"}},
			{"name":"search","forward":{"url":"SERVER/search?v=2","method":"GET","secret":"s3"}}]}]}]}`, "SERVER", server.URL))}).shopper()
}

func TestCallsAreForwardedAsCoreSendsThem(t *testing.T) {
	a := forwardingTo(t, func(w http.ResponseWriter, r *http.Request) {
		body, header := must(io.ReadAll(r.Body)), func(name string) string { return r.Header.Get("X-Bailing-" + name) }
		mac := hmac.New(sha256.New, []byte("s3"))
		fmt.Fprintf(mac, "%s.%s.%s.%x.%s.%s", header("Timestamp"), r.Method, r.RequestURI, sha256.Sum256(body), header("On-Behalf-Of"), header("Job-Id"))
		if header("Signature") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, "%s %s %s as %s, key %d", r.Method, r.RequestURI, body, header("On-Behalf-Of"), len(header("Idempotency-Key")))
	})
	for got, want := range map[string]string{
		a.invoke(1, "order_get", object{"order_id": "A/1 ?"}).get("text"):                 "GET /orders/A%2F1%20%3F  as alice, key 0",
		a.invoke(2, "search", object{"query": "a&b"}).get("text"):                         "GET /search?v=2&query=a%26b  as alice, key 0",
		a.invoke(3, "order_note_add", object{"order_id": "A-1", "note": "n"}).get("text"): `POST /api/order_note_add {"note":"n","order_id":"A-1"} as alice, key 64`,
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	a.wantEffects(1)
}

func TestAForwardedCallIsLockedAndCanBeLost(t *testing.T) {
	arrived, die := make(chan struct{}), make(chan struct{})
	a := forwardingTo(t, func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-die
		panic(http.ErrAbortHandler)
	})
	first := inBackground(func() answer { return a.note(1) })
	<-arrived
	a.note(1).want(200, "state=in_progress")
	a.receipt(1).want(200, "journal_state=dispatching")
	close(die)
	(<-first).want(200, "state=reconciliation_required")
	a.resume(1).want(200, "state=reconciliation_required")
}

func TestMistakesInAUsersSystemAreNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(server.Close)
	warnings := make(chan string, 3)
	a := newHarness(t, sandbox.Options{Warn: func(warning string) { warnings <- warning }, Tools: []byte(`{"apps":[{"id":"shop","workspaces":[{"route":"orders",
		"tools":[{"name":"order_note_add","responses":[{"when":{"orderid":"A-1"}},{"when":{"note":"other"}}],"forward":{"url":"` + server.URL + `/{tool}/{order_id}/{typo}"}}]}]}]}`)}).shopper()
	a.note(1).want(200, "state=reconciliation_required")
	close(warnings)
	for _, want := range []string{`is for the argument "orderid"`, "has no argument for {typo}", "gave order_note_add no answer: "} {
		if got := <-warnings; !strings.Contains(got, want) {
			t.Errorf("the warning is %q, want %q", got, want)
		}
	}
}

func TestAForwardedCallFollowsNoRedirect(t *testing.T) {
	a := forwardingTo(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) })
	a.note(1).want(200, "state=business_rejected", "business_status=302")
}

func TestACrashedHubHoldsTheCallAndNeverRunsItAgain(t *testing.T) {
	a := newHarness(t, sandbox.Options{AccessTTL: time.Hour}).shopper()
	a.fault(sandbox.Fault{Kind: "crash"})
	a.note(1).want(0)
	a.resume(1).want(200, "state=in_progress")
	a.set(sandbox.Settings{AdvanceSeconds: 900})
	a.resume(1).want(200, "state=reconciliation_required")
	a.wantEffects(1)
}

type neverAnswers struct{}

func (neverAnswers) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestAwaitEndsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		control := sandbox.Control{URL: "http://127.0.0.1:1", HTTP: &http.Client{Transport: neverAnswers{}}}
		if _, err := control.Await(t.Context(), sandbox.Await{Held: 1}); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
	})
}
