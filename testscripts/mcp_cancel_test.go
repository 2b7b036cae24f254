package testscripts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"bailinghub/core/digests"
)

// poll is for the effects of a cancellation, since nothing answers one.
func (o *harness) poll(what string, done func() bool) {
	o.Helper()
	for giveUp := time.Now().Add(time.Minute); !done(); {
		if time.Now().After(giveUp) {
			o.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (h *mcpHost) awaitCalls(path, want string) {
	h.Helper()
	h.poll(path+" to be "+want, func() bool { return h.exits(0, "invocation", "list", "--all").Get(path).String() == want })
}

func (h *mcpHost) awaitNoOpenCalls() { h.awaitCalls("invocations.#(open==true)", "") }

func TestMCPDoesNotRunACancelledCall(t *testing.T) {
	const refund, awaiting = refundInput + `,"request_id":"refund"`, "Waiting for a person to approve order_refund (approval 1)"
	for name, cancelARefund := range map[string]func(*mcpHost){
		"while it waits": func(h *mcpHost) {
			defer h.begin(mcpInvoke, refund)()
			h.wantProgress(awaiting)
			h.wantProgress(awaiting)
		},
		"while it is resumed": func(h *mcpHost) {
			earlier := h.serveMCP("--connection shop --wait 0s")
			defer h.begin(mcpResume, invocationIn(earlier.call(mcpInvoke, refund)))()
			h.wantProgress(awaiting)
		},
		"before the Hub has answered": func(h *mcpHost) {
			h.exits(0, "sandbox", "fault", "hold-response")
			defer h.begin(mcpInvoke, refund)()
			h.exits(0, "sandbox", "await", "--held", "1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t).serveMCP("--connection shop")
			cancelARefund(h)
			h.awaitNoOpenCalls()
			h.exits(0, "sandbox", "approve", "--all")
			h.exits(0, "invocation", "resume", "--all")
			repeat := h.call(mcpInvoke, refund, "settled", "cancelled", "earlier_calls", "")
			h.call(mcpInspect, invocationIn(repeat), "note", "This was cancelled, and will not run.", "text", "")
			h.quit()
			h.wantEffects(0)
		})
	}
}

func TestMCPRemembersACancellationThatTheHubCouldNotConfirm(t *testing.T) {
	const refund = refundInput + `,"request_id":"refund"`
	for name, later := range map[string]func(*harness){
		"resumed":  func(o *harness) { o.exits(0, "invocation", "resume", "--all") },
		"repeated": func(o *harness) { o.serveMCP("--connection shop").call(mcpInvoke, refund, "settled", "cancelled") },
	} {
		t.Run(name, func(t *testing.T) {
			o := newHarness(t)
			h := o.serveMCP("--connection shop")
			o.exits(0, "sandbox", "fault", "hold-response")
			cancel := h.begin(mcpInvoke, refund)
			o.exits(0, "sandbox", "await", "--held", "1")
			o.exits(0, "sandbox", "fault", "hold", "--on", "receipt")
			cancel()
			o.exits(0, "sandbox", "await", "--held", "2")
			o.check(h.server.Process.Kill())
			o.exits(0, "sandbox", "release")
			o.exits(0, "sandbox", "approve", "--all")
			later(o)
			o.want(o.exits(0, "invocation", "list", "--all"), "invocations.#(open==true)", "")
			o.wantEffects(0)
		})
	}
}

func TestMCPTakesACancellationWhileItAsksAboutEarlierCalls(t *testing.T) {
	h := newHarness(t).serveMCP("--connection shop --wait 0s")
	h.call(mcpInvoke, refundInput+`,"request_id":"first"`, "state", "awaiting_approval")
	h.exits(0, "sandbox", "fault", "hold", "--on", "receipt")
	cancel := h.begin(mcpInvoke, strings.Replace(refundInput, "12.5", "1", 1)+`,"request_id":"second"`)
	h.awaitCalls(`invocations.#(state=="awaiting_approval")#|#`, "2")
	cancel()
	h.awaitCalls(`invocations.#(open==true)#|#`, "1")
}

func TestMCPTellsOfAWriteThatWasCancelledTooLate(t *testing.T) {
	h := newHarness(t).serveMCP("--connection shop")
	h.exits(0, "sandbox", "fault", "hold-response")
	cancel := h.begin(mcpInvoke, noteInput+`,"request_id":"note"`)
	h.exits(0, "sandbox", "await", "--held", "1")
	cancel()
	h.awaitNoOpenCalls()
	h.call(mcpLookUp, orderInput, "earlier_calls.#.[request_id,state]", `[["note","executed"]]`)
	h.call(mcpLookUp, orderInput, "earlier_calls", "")
	h.wantEffects(1)
}

func TestMCPDoesNotCallAWriteCancelledWhileItsResumeIsOnItsWay(t *testing.T) {
	const refund = refundInput + `,"request_id":"refund"`
	o := newHarness(t)
	h := o.serveMCP("--connection shop")
	o.exits(0, "sandbox", "fault", "hold", "--on", "resume")
	cancel := h.begin(mcpInvoke, refund)
	h.wantProgress("Waiting for a person to approve order_refund (approval 1)")
	o.exits(0, "sandbox", "approve", "--all")
	o.exits(0, "sandbox", "await", "--held", "1")
	o.exits(0, "sandbox", "fault", "hold-response", "--on", "receipt")
	cancel()
	o.exits(0, "sandbox", "await", "--held", "2")
	h.quit()

	h = o.serveMCP("--connection shop --wait 0s")
	h.call(mcpInvoke, refund, "state", "unknown", "settled", "", "error.retryable", "false")
	h.call(mcpInvoke, refundInput+`,"request_id":"again"`, "error.code", "duplicate_write")
	h.quit()
	o.exits(0, "sandbox", "release")
	o.poll("the refund", func() bool { return len(o.exits(0, "sandbox", "state").Get("effects").Array()) > 0 })
	o.serveMCP("--connection shop").call(mcpLookUp, orderInput, "earlier_calls.#.[request_id,state]", `[["refund","executed"]]`)
	o.wantEffects(1)
}

func TestMCPsCancellationStopsTheProcessThatHasTheCall(t *testing.T) {
	o := newHarness(t)
	h := o.serveMCP("--connection shop")
	cancel := h.begin(mcpInvoke, refundInput+`,"request_id":"refund"`)
	h.wantProgress("Waiting for a person to approve order_refund (approval 1)")
	// The server's polls read only the receipt, so this holds the other process alone.
	o.exits(0, "sandbox", "fault", "hold", "--on", "session")
	other := o.command("invocation", "resume", "--all")
	o.check(other.Start())
	o.exits(0, "sandbox", "await", "--held", "1")
	cancel()
	o.poll("the stored cancellation", func() bool {
		head, _ := os.ReadFile(filepath.Join(o.home, "conversations", digests.Of("mcp/1/shop"), "head"))
		return gjson.GetBytes(head, "data.open_calls.0.withdrawn").Bool()
	})
	o.exits(0, "sandbox", "approve", "--all")
	o.exits(0, "sandbox", "release")
	o.check(other.Wait())
	h.awaitNoOpenCalls()
	o.wantEffects(0)
}

func TestCancelRefusesACallWhoseResumeGotNoAnswer(t *testing.T) {
	o := newHarness(t)
	o.exits(8, "call", "order_refund", "order_id=A-1001", "amount=5", "--connection", "shop", "--id", "refund")
	o.exits(0, "sandbox", "approve", "--all")
	o.exits(0, "sandbox", "fault", "hold", "--on", "resume")
	killed := o.command("invocation", "resume", "refund")
	o.check(killed.Start())
	o.exits(0, "sandbox", "await", "--held", "1")
	o.check(killed.Process.Kill())
	_ = killed.Wait()
	for range 2 {
		o.want(o.exits(10, "invocation", "cancel", "refund"), "error.code", "not_cancellable", "error.dispatch", "unknown")
	}
	o.exits(0, "sandbox", "release")
	o.exits(0, "invocation", "resume", "refund", "--wait", "1m")
	o.wantEffects(1)
}

func TestACancelThatCannotBeConfirmedStillStopsTheCall(t *testing.T) {
	o := newHarness(t)
	o.exits(0, "sandbox", "fault", "hold")
	killed := o.command("call", "order_refund", "order_id=A-1001", "amount=5", "--connection", "shop", "--id", "refund")
	o.check(killed.Start())
	o.exits(0, "sandbox", "await", "--held", "1")
	o.check(killed.Process.Kill())
	_ = killed.Wait()
	o.want(o.exits(10, "invocation", "cancel", "refund"), "state", "unknown")
	o.exits(0, "sandbox", "release")
	o.exits(0, "sandbox", "await", "--approvals", "1")
	o.exits(0, "sandbox", "approve", "--all")
	o.exits(0, "invocation", "resume", "--all")
	o.want(o.exits(0, "invocation", "inspect", "refund"), "settled", "cancelled")
	o.wantEffects(0)
}
