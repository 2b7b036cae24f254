package invocation

import (
	"strings"
	"testing"
	"time"

	"bailinghub/core/fault"
	"bailinghub/core/hub"
	"bailinghub/core/ledger"
)

func TestNoCauseHidesWhatIsKnownOfACall(t *testing.T) {
	causes := []error{nil}
	for _, code := range fault.Codes() {
		causes = append(causes, code.New("cause"))
	}
	for _, cause := range causes {
		for want, calls := range map[fault.Class][]ledger.Call{
			0: {{State: ledger.Executed}, {State: ledger.Unknown, Settled: ledger.Applied}},
			fault.Unknown: {
				{State: ledger.Unknown}, {State: ledger.ReconciliationRequired}, {State: ledger.BusinessRejected, BusinessStatus: 502},
			},
			fault.Refused: {
				{State: ledger.Denied}, {State: ledger.RejectedBeforeDispatch}, {State: ledger.BusinessRejected, BusinessStatus: 409},
				{State: ledger.AwaitingApproval, Settled: ledger.Abandoned},
			},
		} {
			for _, call := range calls {
				if _, err := (&report{call: &call}).conclude(cause); fault.ClassOf(err) != want {
					t.Errorf("%+v after %+v: got %v, want class %d", call, cause, err, want)
				}
			}
		}
		// Exits 3 and 6 tell a host that nothing is open.
		for _, call := range []ledger.Call{{State: ledger.InProgress}, {State: ledger.AwaitingApproval}, {State: ledger.RejectedBeforeDispatch, RetryAt: time.Now()}} {
			_, err := (&report{call: &call}).conclude(cause)
			if class := fault.ClassOf(err); class == 0 || class == fault.Invalid || class == fault.Unavailable {
				t.Errorf("%+v after %+v: got class %d", call, cause, class)
			}
		}
	}
}

func TestResultsThatLookCut(t *testing.T) {
	for _, c := range []struct {
		state  ledger.State
		result string
		want   bool
	}{
		{ledger.Executed, strings.Repeat("😀", 4096), true},
		{ledger.Executed, `{"a":"` + strings.Repeat("x", 8170) + `",`, true},
		{ledger.Executed, `{"a":"` + strings.Repeat("x", 8170) + `"}`, false},
		{ledger.Executed, strings.Repeat("x", 2048), false},
		{ledger.BusinessRejected, "HTTP 409：" + strings.Repeat("x", 2048), true},
		{ledger.Executed, `{"a":"` + strings.Repeat("单", 2728), true},
		{ledger.Executed, `{"a":"` + strings.Repeat("单", 2727) + `"}`, false},
		{ledger.Executed, strings.Repeat("单", 4000), false},
		{ledger.BusinessRejected, "HTTP 409：" + strings.Repeat("单", 682), true},
		{ledger.BusinessRejected, "HTTP 409：" + strings.Repeat("单", 500), false},
	} {
		if looksCut(c.state, c.result) != c.want {
			t.Errorf("%s of %d bytes: want %v", c.state, len(c.result), c.want)
		}
	}
}

func TestWhatAReceiptTeaches(t *testing.T) {
	receipt := func(state hub.State, dispatch fault.Dispatch, journal string) hub.Receipt {
		r := hub.Receipt{Dispatch: dispatch, Journal: journal}
		if state != "" {
			r.Result = &hub.Result{State: state}
		}
		return r
	}
	const unknown, doubt, waiting = hub.State(ledger.Unknown), hub.ReconciliationRequired, hub.AwaitingApproval
	for name, c := range map[string]struct {
		stored  hub.State
		age     time.Duration
		receipt hub.Receipt
		want    hub.State
	}{
		"executed never goes back":         {hub.Executed, 0, receipt(waiting, fault.NotDispatched, "absent"), hub.Executed},
		"nor to another result":            {hub.Executed, 0, receipt(hub.Denied, fault.NotDispatched, "absent"), hub.Executed},
		"in flight is no verdict":          {unknown, 0, receipt(doubt, fault.Attempted, "dispatching"), unknown},
		"in flight for too long":           {unknown, time.Hour, receipt(doubt, fault.Attempted, "dispatching"), doubt},
		"unjournalled for too long":        {hub.InProgress, time.Hour, receipt(hub.InProgress, fault.Attempted, "absent"), doubt},
		"the Hub cannot say":               {unknown, 0, receipt("", fault.DispatchUnknown, "unknown"), unknown},
		"an approval is being dispatched":  {waiting, 0, receipt(waiting, fault.Attempted, "absent"), hub.InProgress},
		"an old approval is still pending": {waiting, time.Hour, receipt(waiting, fault.NotDispatched, "absent"), waiting},
		"a doubt is resolved":              {doubt, time.Hour, receipt(hub.Executed, fault.Attempted, "completed"), hub.Executed},
		"a doubt is not reopened":          {doubt, 0, receipt(waiting, fault.NotDispatched, "absent"), doubt},
	} {
		d := &report{call: &ledger.Call{State: ledger.State(c.stored), SentAt: time.Now().Add(-c.age)}}
		d.learnReceipt(c.receipt)
		if d.call.State != ledger.State(c.want) {
			t.Errorf("%s: got %s, want %s", name, d.call.State, c.want)
		}
	}
}
